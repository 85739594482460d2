#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "infeed/host_work.h"
#include "profiler/json.h"

namespace systola::profiler {

// A row of a timeline. Its spans either all name kernels, or all have labels.
class Track {
 public:
  Track(std::string_view group, std::string name, std::string_view unit, int most_lanes)
      : group_(group), name_(std::move(name)), unit_(unit), most_lanes_(most_lanes) {}

  void AddKernel(Interval time, int id) { spans_.push_back({time, id}); }
  void AddLabel(Interval time, const std::string& label, std::string_view unit);
  // Stretches the last span instead, if it has this label and ends at `since` or later.
  void Continue(Interval time, double since, const std::string& label, std::string_view unit);

  // Appends a row for each lane, up to `end`. In a lane, no two spans overlap: what finds no free
  // lane starts late.
  void AppendTo(Json& tracks, double end);

 private:
  struct Span {
    Interval time;
    int name = 0;  // A kernel's id, or a place in `labels_`.
  };

  std::string_view group_;
  std::string name_;
  std::string_view unit_;
  size_t most_lanes_;
  std::vector<Span> spans_;
  Json labels_ = Json::array();
  absl::flat_hash_map<std::string, int> label_places_;
};

// Times in a timeline are whole nanoseconds, so that spans which touch never overlap.
int64_t Nanoseconds(double seconds);

}  // namespace systola::profiler
