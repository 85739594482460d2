#include "cli/pod_choice.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/chip_choice.h"
#include "cli/report.h"
#include "systolic/instruction_set.h"
#include "systolic/network/topology.h"

namespace systola::cli {

std::vector<int64_t> ParseSizes(std::string_view text, std::string_view separators, int64_t most) {
  const std::string plain = absl::StrReplaceAll(text, {{"X", "x"}, {"×", "x"}});
  std::vector<int64_t> sizes;
  for (std::string_view word : absl::StrSplit(plain, absl::ByAnyChar(separators))) {
    int64_t& size = sizes.emplace_back();
    if (!absl::SimpleAtoi(word, &size) || size < 1 || size > most) return {};
  }
  return sizes;
}

absl::StatusOr<std::vector<PodOptions>> ChoosePods(const Options& options) {
  std::vector<PodOptions> pods;
  if (options.given.contains("--devices")) {
    for (int64_t devices : ParseSizes(options.devices, ",", kMaxDevices)) {
      pods.push_back({.devices = static_cast<int>(devices), .slices = options.slices});
    }
    if (pods.empty()) {
      return BadUsage("--devices: error: '", Printable(options.devices),
                      "' is not a number from 1 to ", kMaxDevices,
                      "\nhint: write, for example, --devices 8");
    }
  }
  if (options.given.contains("--topology")) {
    const std::vector<std::string_view> names = absl::StrSplit(options.topology, ',');
    if (!pods.empty() && pods.size() != names.size()) {
      return BadUsage(
          "error: --devices and --topology are lists of different lengths\nhint: give just one of "
          "them");
    }
    pods.resize(names.size(), {.slices = options.slices});
    for (size_t i = 0; i < names.size(); ++i) {
      const std::vector<int64_t> lengths = ParseSizes(names[i], "x", kMaxDevices);
      if (lengths.empty() || lengths.size() > kAxes) {
        return BadUsage(
            "--topology: error: '", Printable(std::string(names[i])),
            "' is not AxB or AxBxC\nhint: count the chips along each axis, as in --topology 4x4x8");
      }
      pods[i].topology.assign(lengths.begin(), lengths.end());
    }
  }
  if (pods.empty() && options.given.contains("--slices")) {
    return BadUsage(
        "error: --slices needs the size of the pod\nhint: add --topology, which is one slice's, or "
        "--devices");
  }
  if (pods.size() > kMaxSweep)
    return BadUsage("error: more than ", kMaxSweep, " pods\nhint: split the list");
  if (pods.size() > 1 && !options.may_sweep && !options.estimate_only) {
    return BadUsage(
        "error: this command takes one pod\nhint: `systola estimate` and `systola bench "
        "--estimate-only` take lists");
  }
  return pods;
}

absl::StatusOr<isa::Pod> WholePod(const PodOptions& pod, const Chip& chip) {
  absl::StatusOr<isa::Pod> whole = ArrangePod(pod.AsMessage(), chip);
  return whole.ok() ? whole : BadUsage("error: ", whole.status().message());
}

absl::StatusOr<int> CountDevices(const Options& options, const Chip& chip) {
  ASSIGN_OR_RETURN(const std::vector<PodOptions> pods, ChoosePods(options));
  if (pods.empty()) return 1;
  ASSIGN_OR_RETURN(const isa::Pod whole, WholePod(pods[0], chip));
  return whole.devices();
}

}  // namespace systola::cli
