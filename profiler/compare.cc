#include "profiler/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "profiler/scopes.h"

namespace systola::profiler {
namespace {

// Less than this share is rounding.
constexpr double kLeastChange = 1e-6;

struct Row {
  double change() const {
    const double change = seconds[1] - seconds[0];
    return std::abs(change) > kLeastChange * std::abs(seconds[0]) ? change : 0;
  }

  std::string name;
  std::string kind;
  // Before and after.
  std::array<std::string, 2> kernel;
  std::array<int, 2> count = {};
  std::array<double, 2> seconds = {};
  std::array<double, 2> wall_seconds = {};
};

class Rows {
 public:
  Row& Add(int side, const std::string& name, const std::string& kind, double seconds) {
    Row& row = rows_.try_emplace({name, kind}, name, kind).first->second;
    ++row.count[side];
    row.seconds[side] += seconds;
    return row;
  }

  // A kernel that a profile does not list may be in its last row, so it is neither new nor gone.
  // One with 1% of a step stays: that is 40 times the share of any in that row.
  void FoldUnlisted(const SavedProfile& before, const SavedProfile& after,
                    const std::string& kind) {
    constexpr double kLeastKept = 0.01;
    const auto rest = rows_.find({Kernels::kUnlistedName, kind});
    if (rest == rows_.end()) return;
    for (auto each = rows_.begin(); each != rows_.end();) {
      const Row& row = each->second;
      const bool may_be_unlisted = (row.count[0] < row.count[1] && !before.lists_every_kernel) ||
                                   (row.count[1] < row.count[0] && !after.lists_every_kernel);
      const bool is_small = row.seconds[0] < kLeastKept * before.device_seconds &&
                            row.seconds[1] < kLeastKept * after.device_seconds;
      if (each == rest || !may_be_unlisted || !is_small) {
        ++each;
        continue;
      }
      for (int side = 0; side < 2; ++side) {
        Row& sum = rest->second;
        if (sum.count[side] == 0) sum.kernel[side] = row.kernel[side];
        sum.count[side] += row.count[side];
        sum.seconds[side] += row.seconds[side];
        sum.wall_seconds[side] += row.wall_seconds[side];
      }
      each = rows_.erase(each);
    }
  }

  // `finish` adds what is particular to the table.
  Json List(const std::function<void(const Row&, Json&)>& finish) const {
    std::vector<const Row*> sorted;
    for (const auto& [key, row] : rows_) sorted.push_back(&row);
    std::ranges::stable_sort(sorted, std::greater(), [](const Row* row) {
      return std::pair(std::abs(row->change()), row->seconds[1]);
    });
    Json list = Json::array();
    for (const Row* row : sorted) {
      Json& json = list.emplace_back();
      json["name"] = row->name;
      json["outcome"] = row->count[0] == 0   ? "new"
                        : row->count[1] == 0 ? "gone"
                        : row->change() > 0  ? "slower"
                        : row->change() < 0  ? "faster"
                                             : "same";
      json["before_device_seconds"] = row->seconds[0];
      json["after_device_seconds"] = row->seconds[1];
      json["change_device_seconds"] = row->change();
      json["change"] = row->seconds[0] > 0 ? Json(row->change() / row->seconds[0]) : Json();
      finish(*row, json);
    }
    return list;
  }

 private:
  std::map<std::pair<std::string, std::string>, Row> rows_;
};

Json MeasuresOf(const SavedProfile& before, const SavedProfile& after) {
  Json measures = Json::array();
  // `better` is the sign of a good change, or 0 if neither is.
  const auto add = [&](const char* key, const char* name, const char* unit, int better,
                       auto member) {
    const std::optional<double> a = before.*member;
    const std::optional<double> b = after.*member;
    if (!a || !b) return;
    const double change = *a > 0 && std::abs(*b / *a - 1) > kLeastChange ? *b / *a - 1 : 0;
    const double gain = *a > 0 ? change * better : *b * better;
    measures.push_back({{"key", key},
                        {"name", name},
                        {"unit", unit},
                        {"before", *a},
                        {"after", *b},
                        {"change", *a > 0 || *b == 0 ? Json(change) : Json()},
                        {"outcome", gain > 0   ? "better"
                                    : gain < 0 ? "worse"
                                               : "same"}});
  };
  using Saved = SavedProfile;
  add("device_seconds", "step, device time", "seconds", -1, &Saved::device_seconds);
  add("wall_seconds", "step, wall time", "seconds", -1, &Saved::wall_seconds);
  add("device_tokens_per_second", "tokens/s, device time", "rate", 1,
      &Saved::device_tokens_per_second);
  add("wall_tokens_per_second", "tokens/s, wall time", "rate", 1, &Saved::wall_tokens_per_second);
  add("mxu_utilisation", "MXU utilisation", "share", 1, &Saved::mxu_utilisation);
  add("hbm_bytes", "HBM traffic of a step", "bytes", -1, &Saved::hbm_bytes);
  add("peak_hbm_bytes", "peak HBM", "bytes", -1, &Saved::peak_hbm_bytes);
  return measures;
}

Json SideOf(const SavedProfile& profile) {
  Json side = {{"file", profile.path},
               {"title", profile.title},
               {"chip", profile.chip},
               {"verdict", profile.verdict},
               {"device_seconds", profile.device_seconds},
               {"diagnoses", Json::array()}};
  for (const SavedProfile::Diagnosis& found : profile.diagnoses) {
    side["diagnoses"].push_back({{"title", found.title},
                                 {"saving_seconds", found.saving_seconds},
                                 {"saving_share", found.saving_share},
                                 {"device_saving_seconds", found.device_saving_seconds},
                                 {"is_outside_step", found.is_outside_step},
                                 {"is_masked", found.is_masked}});
  }
  return side;
}

std::string WarningOf(const SavedProfile& fed, const SavedProfile& called) {
  return absl::StrCat("A step is one batch of the feed in ", fed.path, ", but one whole call in ",
                      called.path,
                      ". If that call loops over batches, the times cannot be compared: profile "
                      "both with the same command.");
}

}  // namespace

Json Compare(const SavedProfile& before, const SavedProfile& after) {
  Rows parts;
  Rows layers;
  Rows kernels;
  for (int side = 0; side < 2; ++side) {
    const SavedProfile& profile = side == 0 ? before : after;
    for (const SavedProfile::Part& part : profile.split)
      parts.Add(side, part.name, part.unit, part.device_seconds);
    for (const SavedProfile::Kernel& kernel : profile.kernels) {
      layers.Add(side, WithoutNumbers(kernel.name), "", kernel.device_seconds);
      Row& row = kernels.Add(side, kernel.name, kernel.category, kernel.device_seconds);
      row.wall_seconds[side] += kernel.wall_seconds;
      if (row.count[side] == 1) row.kernel[side] = kernel.kernel;
    }
  }
  layers.FoldUnlisted(before, after, "");
  kernels.FoldUnlisted(before, after, "other");
  Json comparison = {{"format", "systola-comparison"},
                     {"before", SideOf(before)},
                     {"after", SideOf(after)},
                     {"measures", MeasuresOf(before, after)}};
  if (before.is_fed != after.is_fed)
    comparison["warning"] = before.is_fed ? WarningOf(before, after) : WarningOf(after, before);
  comparison["split"] = parts.List([](const Row& row, Json& json) { json["unit"] = row.kind; });
  comparison["layers"] = layers.List([](const Row&, Json&) {});
  comparison["kernels"] = kernels.List([](const Row& row, Json& json) {
    for (int side = 0; side < 2; ++side) {
      const std::string prefix = side == 0 ? "before_" : "after_";
      const int more = row.count[side] - 1;
      json[prefix + "kernel"] =
          absl::StrCat(row.kernel[side], more > 0 ? absl::StrCat(" and ", more, " more") : "");
      json[prefix + "wall_seconds"] = row.wall_seconds[side];
    }
  });
  return comparison;
}

}  // namespace systola::profiler
