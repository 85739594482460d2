#include "cli/report.h"

#include <algorithm>
#include <iostream>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/pod_report.h"
#include "driver/chip_file.h"
#include "driver/diagnosis.h"
#include "driver/host_memory.h"
#include "systolic/chip_fields.h"
#include "systolic/listing.h"

namespace systola::cli {
namespace {

std::string PlaceOf(const isa::Step& step) {
  if (step.origins().empty()) return "";
  const isa::Origin& origin = step.origins(0);
  std::string place = origin.op_name().empty() ? origin.name() : origin.op_name();
  if (!origin.source_file().empty()) {
    absl::StrAppend(&place, " at ", origin.source_file(), ":", origin.source_line());
  } else if (origin.line() > 0) {
    absl::StrAppend(&place, " at line ", origin.line());
  }
  return Printable(place);
}

void AddBound(const isa::Executable& executable, const Timeline& timeline, Report& report) {
  const Cost& cost = timeline.device;
  const Diagnosis diagnosis = Diagnose(executable, timeline);
  report.json["bound"] = diagnosis.bound;
  std::vector<std::string> shares;
  for (const auto& [unit, seconds] :
       {std::pair("arrays", cost.array_seconds), std::pair("vector", cost.vector_seconds),
        std::pair("cross_lane", cost.cross_lane_seconds), std::pair("hbm", cost.hbm_seconds),
        std::pair("scatter", diagnosis.scatter_seconds), std::pair("link", diagnosis.link_seconds),
        std::pair("launch", diagnosis.launch_seconds)}) {
    report.json["busy_seconds"][unit] = seconds;
    if (seconds == 0) continue;
    shares.push_back(absl::StrCat(absl::StrReplaceAll(unit, {{"_", "-"}, {"hbm", "HBM"}}), " ",
                                  FormatPercent(seconds / cost.seconds)));
  }
  report.Line("bound by", diagnosis.bound);
  if (!shares.empty()) report.Line("busy", absl::StrJoin(shares, ", "));
  report.json["flops"] = cost.flops;
  report.json["mxu_utilisation"] = diagnosis.mxu_utilisation;
  report.Line("MXU utilisation",
              absl::StrFormat("%s of peak, for %.3g useful FLOPs",
                              FormatPercent(diagnosis.mxu_utilisation), cost.flops));
}

void AddMemory(const isa::Executable& executable, const Cost& cost, Report& report) {
  const double capacity = HbmCapacity(executable.chip());
  const double excess = HbmExcess(executable);
  report.json["hbm_bytes"] = cost.hbm_bytes;
  report.json["peak_hbm_bytes"] = executable.peak_hbm_bytes();
  report.json["hbm_capacity_bytes"] = static_cast<int64_t>(capacity);
  report.json["fits"] = excess == 0;
  report.json["excess_hbm_bytes"] = static_cast<int64_t>(excess);
  report.Line("HBM traffic", FormatBytes(cost.hbm_bytes));
  report.Line("peak HBM",
              absl::StrCat(FormatBytes(static_cast<double>(executable.peak_hbm_bytes())), " of ",
                           FormatBytes(capacity),
                           excess > 0 ? ": it does not fit, by " + FormatBytes(excess) : ""));
}

}  // namespace

void Report::Line(std::string_view label, std::string_view value) {
  absl::StrAppendFormat(&text, "%-18s%s\n", label, value);
}

void Report::Table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<int> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t c = 0; c < row.size(); ++c) widths[c] = std::max<int>(widths[c], row[c].size());
  }
  if (!text.empty()) text += '\n';
  for (const auto& row : rows) {
    std::string line;
    for (size_t c = 0; c < row.size(); ++c) {
      absl::StrAppendFormat(&line, "%*s  ", alignment[c] == 'l' ? -widths[c] : widths[c], row[c]);
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
}

void Report::Print(bool as_json) const {
  std::cout << (as_json ? json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : text);
}

Json FieldsOf(const Chip& chip) {
  Json fields = Json::object();
  for (const ChipField& field : ChipFields()) {
    if (!field.IsIn(chip)) continue;
    const bool is_choice = field.descriptor()->enum_type() != nullptr;
    fields[field.name] = is_choice ? Json(field.TextIn(chip)) : Json::parse(field.TextIn(chip));
  }
  return fields;
}

Json ChecksOf(const Chip& chip) {
  Json checks = Json::array();
  for (const Chip::Check& check : chip.checks()) {
    checks.push_back({{"group", check.group()},
                      {"rows", check.rows()},
                      {"mean_error_percent", check.mean_error_percent()}});
  }
  return {{"checked", !checks.empty()}, {"checks", checks}};
}

std::string MeanErrors(const Chip& chip) {
  return Printable(
      absl::StrJoin(chip.checks(), ", ", [](std::string* text, const Chip::Check& check) {
        absl::StrAppendFormat(text, "%.1f%% on %d %s", check.mean_error_percent(), check.rows(),
                              check.group() == "models" ? "model runs" : check.group());
      }));
}

void AddAccuracy(const Chip& chip, Report& report) {
  report.json.update(ChecksOf(chip));
  if (!chip.checks().empty()) {
    return report.Line("accuracy",
                       "the chip is checked against silicon: mean error " + MeanErrors(chip));
  }
  report.Line("accuracy",
              absl::StrCat("not checked against silicon",
                           IsChangedPreset(chip) ? ": it differs from the preset" : ""));
}

void AddCaveats(const isa::Executable& executable, const Timeline& timeline, Report& report) {
  constexpr size_t kShown = 5;
  const auto add = [&](const char* key, std::string_view label,
                       const std::vector<std::string>& all) {
    report.json[key] = all;
    for (size_t i = 0; i < std::min(all.size(), kShown); ++i)
      report.Line(i == 0 ? label : "", all[i]);
    if (all.size() > kShown) report.Line("", absl::StrCat("and ", all.size() - kShown, " more"));
  };
  std::vector<std::string> assumed;
  const std::string trips =
      timeline.assumed_trips == 1 ? "one trip" : absl::StrCat(timeline.assumed_trips, " trips");
  for (int s : timeline.assumed_loops) {
    assumed.push_back(
        absl::StrCat(trips, " of ", PlaceOf(executable.steps(s)), " (estimate's --trip-count)"));
  }
  if (absl::c_any_of(executable.steps(), Emulates64Bits)) {
    assumed.emplace_back("64-bit values are emulated, as on a TPU, at several ops for each");
  }
  add("assumed", "assumed", assumed);
  std::vector<std::string> opaque;
  for (const isa::Step& step : executable.steps()) {
    if (!step.has_opaque()) continue;
    const std::string& target = step.opaque().target();
    const std::string& what =
        target.empty() && !step.origins().empty() ? step.origins(0).opcode() : target;
    opaque.push_back(absl::StrCat(Printable(what), ", only its memory traffic: ", PlaceOf(step)));
  }
  add("not_fully_counted", "not fully counted", opaque);
}

void AddDeviceSummary(const isa::Executable& executable, const Timeline& timeline, Report& report) {
  const Cost& cost = timeline.device;
  const Chip& chip = executable.chip();
  report.json["chip"] = chip.name();
  report.json["device_seconds"] = cost.seconds;
  report.json["array_cycles"] = static_cast<int64_t>(std::min(cost.array_cycles, 0x1p62));
  report.Line("device time",
              absl::StrCat(FormatSeconds(cost.seconds), ", modelled for ", Printable(chip.name())));
  AddAccuracy(chip, report);
  AddBound(executable, timeline, report);
  AddPod(executable, timeline, report);
  AddMemory(executable, cost, report);
  AddCaveats(executable, timeline, report);
}

void AddKernels(const isa::Executable& executable, const Timeline& timeline, int count,
                Report& report) {
  if (count == 0) return;
  const auto times = [&](int s) {
    return std::pair(timeline.steps[s].wall_seconds,
                     timeline.steps[s].runs * timeline.steps[s].each.seconds);
  };
  std::vector<int> order;
  for (int s = 0; s < executable.steps_size(); ++s) {
    const bool takes_time = times(s) > std::pair(0.0, 0.0);
    if (!executable.steps(s).has_control() && takes_time) order.push_back(s);
  }
  std::ranges::stable_sort(order, std::greater(), times);
  order.resize(std::min<size_t>(order.size(), count));
  const bool timed = !order.empty() && times(order[0]).first > 0;
  std::vector<std::vector<std::string>> rows = {
      {"kernel", "runs", "device time", timed ? "wall time" : "", "from"}};
  Json& kernels = report.json["kernels"] = Json::array();
  for (int s : order) {
    const auto [wall, device] = times(s);
    const isa::Step& step = executable.steps(s);
    rows.push_back({Printable(isa::Summary(step)), absl::StrCat(timeline.steps[s].runs),
                    FormatSeconds(device), timed ? FormatSeconds(wall) : "", PlaceOf(step)});
    kernels.push_back({{"kernel", isa::Summary(step)},
                       {"from", PlaceOf(step)},
                       {"runs", timeline.steps[s].runs},
                       {"device_seconds", device}});
    if (timed) kernels.back()["wall_seconds"] = wall;
  }
  report.Table(rows, "lrrrl");
}

}  // namespace systola::cli
