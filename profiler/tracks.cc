#include "profiler/tracks.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace systola::profiler {

int64_t Nanoseconds(double seconds) {
  return std::llround(std::clamp(seconds * 1e9, 0.0, 0x1p53));  // JavaScript counts no further.
}

void Track::AddLabel(Interval time, const std::string& label, std::string_view unit) {
  const auto [place, is_new] = label_places_.try_emplace(label, labels_.size());
  if (is_new) labels_.push_back({{"name", label}, {"unit", unit}});
  spans_.push_back({time, place->second});
}

void Track::Continue(Interval time, double since, const std::string& label, std::string_view unit) {
  const auto known = label_places_.find(label);
  if (known == label_places_.end() || spans_.back().name != known->second ||
      spans_.back().time.end < since) {
    return AddLabel(time, label, unit);
  }
  spans_.back().time.end = time.end;
}

void Track::AppendTo(Json& tracks, double end) {
  struct Lane {
    int64_t free_at = 0;
    std::vector<int64_t> spans;  // Start, length and name of each.
  };
  std::vector<Lane> lanes;
  std::ranges::stable_sort(spans_, {}, [](const Span& span) { return span.time.start; });
  for (const Span& span : spans_) {
    int64_t start = Nanoseconds(span.time.start);
    const int64_t stop = Nanoseconds(std::min(span.time.end, end));
    if (stop <= start) continue;
    auto lane = std::ranges::find_if(lanes, [&](const Lane& one) { return one.free_at <= start; });
    if (lane == lanes.end()) {
      lane = lanes.size() < most_lanes_ ? lanes.emplace(lanes.end())
                                        : std::ranges::min_element(lanes, {}, &Lane::free_at);
    }
    start = std::max(start, lane->free_at);
    if (stop <= start) continue;
    lane->spans.insert(lane->spans.end(), {start, stop - start, span.name});
    lane->free_at = stop;
  }
  for (size_t i = 0; i < lanes.size(); ++i) {
    Json& track = tracks.emplace_back();
    track["group"] = group_;
    track["name"] = i == 0 ? name_ : absl::StrCat(name_, " (", i + 1, ")");
    track["unit"] = unit_;
    if (!labels_.empty()) track["labels"] = labels_;
    track["spans"] = lanes[i].spans;
  }
}

}  // namespace systola::profiler
