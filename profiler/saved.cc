#include "profiler/saved.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/file.h"
#include "base/format.h"
#include "profiler/kernels.h"
#include "profiler/outputs.h"

namespace systola::profiler {
namespace {

// Unordered, as that reads an object of any size quickly.
using Stored = nlohmann::json;

constexpr size_t kLargestFile = 128 << 20;
constexpr size_t kLongestCause = 120;

absl::Status Foreign(const std::string& path, std::string_view cause) {
  return Error(path, ": error: ", cause,
               "\nhint: give a file that --profile wrote, such as with `systola estimate PROGRAM "
               "--profile report.html`");
}

absl::Status Damaged(const std::string& place, std::string_view cause) {
  return Error(place, ": error: the profile is damaged: ",
               Printable(std::string(cause.substr(0, kLongestCause))),
               "\nhint: copy the file again, or write it again with --profile");
}

// A time, a size, a rate or a share. The bounds keep every ratio of two finite.
double AmountIn(const Stored& object, const char* key) {
  const double value = object.at(key);
  if (value == 0 || (value >= 1e-100 && value <= 1e200)) return value;
  throw std::range_error(absl::StrCat("'", key, "' cannot be ", object.at(key).dump()));
}

double CountIn(const Stored& object, const char* key) {
  const double value = object.at(key);
  if (value >= 1 && value == std::floor(value)) return AmountIn(object, key);
  throw std::range_error(
      absl::StrCat("'", key, "' is ", object.at(key).dump(), ", and not a whole number from 1 up"));
}

std::optional<double> NumberIn(const Stored& object, const char* key) {
  return object.contains(key) ? std::optional(AmountIn(object, key)) : std::nullopt;
}

const Stored::array_t& ListIn(const Stored& object, const char* key) {
  return object.at(key).get_ref<const Stored::array_t&>();
}

// Throws if a member is missing, of another type or out of range.
SavedProfile FromJson(const Stored& json) {
  const Stored& summary = json.at("summary");
  const Stored& totals = json.at("totals");
  const double steps = CountIn(totals, "steps");
  SavedProfile saved{.title = json.at("title"),
                     .chip = json.at("chip"),
                     .verdict = summary.at("verdict"),
                     .is_fed = json.contains("host"),
                     .device_seconds = AmountIn(summary, "device_seconds_per_step"),
                     .wall_seconds = NumberIn(summary, "wall_seconds_per_step"),
                     .device_tokens_per_second = NumberIn(summary, "device_tokens_per_second"),
                     .wall_tokens_per_second = NumberIn(summary, "wall_tokens_per_second"),
                     .mxu_utilisation = AmountIn(totals, "mxu_utilisation"),
                     .hbm_bytes = AmountIn(summary, "hbm_bytes_per_step"),
                     .peak_hbm_bytes = AmountIn(totals, "peak_hbm_bytes")};
  for (const Stored& part : ListIn(summary, "split"))
    saved.split.push_back(
        {part.at("part"), part.at("unit"), AmountIn(part, "device_seconds_per_step")});
  for (const Stored& row : ListIn(json, "kernels")) {
    if (row.at("id") == Kernels::kUnlisted) saved.lists_every_kernel = false;
    saved.kernels.push_back({row.at("name"), row.at("kernel"), row.at("category"),
                             AmountIn(row, "device_seconds") / steps,
                             AmountIn(row, "wall_seconds_per_step")});
  }
  for (const Stored& found : ListIn(json, "diagnoses")) {
    saved.diagnoses.push_back({found.at("title"), AmountIn(found, "saving_seconds"),
                               AmountIn(found, "saving_share"),
                               AmountIn(found, "device_saving_seconds"),
                               found.at("is_outside_step"), found.at("is_masked")});
  }
  return saved;
}

absl::Status CheckFormat(const Stored& json, const std::string& path) {
  if (json.contains("traceEvents")) return Foreign(path, "this is a trace, and not a profile");
  if (!json.contains("format") || json.at("format") != kProfileFormat)
    return Foreign(path, "this is not a Systola profile");
  const double version = CountIn(json, "format_version");
  if (version <= kProfileVersion) return absl::OkStatus();
  return Error(path, ": error: the profile has format ", version, ", and this release reads up to ",
               kProfileVersion, "\nhint: use the newer Systola that wrote it");
}

}  // namespace

absl::StatusOr<SavedProfile> SavedProfile::Read(const std::string& path) {
  ASSIGN_OR_RETURN(const FileBytes file, ReadFile(path));
  if (file.bytes.size() > kLargestFile)
    return Foreign(path, "the file is larger than 128 MiB, which no profile is");
  std::string_view text = file.bytes;
  if (const size_t tag = text.find(kDataTag); tag != std::string_view::npos) {
    text.remove_prefix(tag + kDataTag.size());
    text = text.substr(0, text.find('<'));
  } else if (const size_t start = text.find_first_not_of("\xEF\xBB\xBF \t\r\n");
             start == std::string_view::npos || text[start] != '{') {
    return Foreign(path, text.empty() ? "the file is empty"
                                      : "this is not a Systola profile, or is not in UTF-8");
  }
  try {
    const Stored json = Stored::parse(text);
    RETURN_IF_ERROR(CheckFormat(json, path));
    SavedProfile saved = FromJson(json);
    saved.path = path;
    return saved;
  } catch (const Stored::exception& error) {
    const std::string_view message = error.what();
    return Damaged(path, message.substr(message.find("] ") + 2));
  } catch (const std::range_error& error) {
    return Damaged(path, error.what());
  }
}

}  // namespace systola::profiler
