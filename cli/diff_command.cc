#include <cmath>
#include <iostream>

#include "cli/commands.h"
#include "cli/overwrites.h"
#include "cli/report.h"
#include "driver/host_memory.h"
#include "profiler/compare.h"
#include "profiler/files.h"
#include "profiler/outputs.h"

namespace systola::cli {
namespace {

using Row = std::vector<std::string>;

constexpr int kKernelsShown = 10;
constexpr std::string_view kCsvHeading =
    "name,outcome,before_device_seconds,after_device_seconds,change_device_seconds,change,"
    "before_kernel,before_wall_seconds,after_kernel,after_wall_seconds";

std::string TextOf(const Json& value) { return Printable(value.get<std::string>()); }

std::string Signed(double value, std::string (*format)(double)) {
  return absl::StrCat(value > 0 ? "+" : value < 0 ? "-" : "", format(std::abs(value)));
}

std::string ChangeOf(const Json& row) {
  return row["change"].is_null() ? "" : Signed(row["change"], FormatPercent);
}

void AddMeasures(Report& report) {
  std::vector<Row> rows = {{"", "before", "after", "change", ""}};
  for (const Json& measure : report.json["measures"]) {
    const Json& unit = measure["unit"];
    const auto format = unit == "seconds" ? FormatSeconds
                        : unit == "bytes" ? FormatBytes
                        : unit == "share" ? FormatPercent
                                          : FormatRate;
    rows.push_back({TextOf(measure["name"]), format(measure["before"]), format(measure["after"]),
                    ChangeOf(measure), TextOf(measure["outcome"])});
  }
  report.Table(rows, "lrrrl");
}

// The `count` largest changes of one sign or, for 0, of both.
void AddChanges(const std::string& heading, const Json& changes, int sign, size_t count,
                Report& report) {
  std::vector<Row> rows = {{"before", "after", "change", "", heading}};
  size_t left_out = 0;
  for (const Json& row : changes) {
    const double change = row["change_device_seconds"];
    if (change == 0 || change * sign < 0) continue;
    if (rows.size() > count) {
      ++left_out;
      continue;
    }
    const bool is_gone = row["outcome"] == "gone";
    const bool is_new = row["outcome"] == "new";
    std::string name = TextOf(row["name"]);
    if (row.contains("after_kernel"))
      absl::StrAppend(&name, ": ", TextOf(row[is_gone ? "before_kernel" : "after_kernel"]));
    rows.push_back({is_new ? "" : FormatSeconds(row["before_device_seconds"]),
                    is_gone ? "" : FormatSeconds(row["after_device_seconds"]),
                    Signed(change, FormatSeconds),
                    is_new || is_gone ? TextOf(row["outcome"]) : ChangeOf(row), name});
  }
  if (rows.size() == 1) return;
  if (left_out > 0) rows.push_back({"", "", "", "", absl::StrCat("and ", left_out, " more")});
  report.Table(rows, "rrrrl");
}

class DiffCommand final : public Command {
 public:
  Help help() const override {
    return {"diff", "Compare two saved profiles: what got slower, and what got faster",
            "before.html after.html --output diff.html"};
  }

  void AddFlags(Flags& flags) override {
    options.kernels = kKernelsShown;
    flags.Value("BEFORE", "", &before_, "A page or JSON that --profile wrote").Required();
    flags.Value("AFTER", "", &after_, "Another").Required();
    flags.Value("--output", "FILE.html", &options.output, "Write the two side by side, as a page");
    flags
        .Value("--kernels", "N", &options.kernels,
               "List the N that lost the most time, and the N that gained it (default: 10)")
        .Between(0, 1e9);
    flags.Switch("--csv", &csv_, "Print a row of CSV for each kernel").Excludes("--json");
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(CheckDestroysNothing({options.output}, {before_, after_}));
    ASSIGN_OR_RETURN(const auto before, profiler::SavedProfile::Read(before_));
    ASSIGN_OR_RETURN(const auto after, profiler::SavedProfile::Read(after_));
    Report report{.json = profiler::Compare(before, after)};
    if (options.given.contains("--output"))
      RETURN_IF_ERROR(profiler::Save(report.json, options.output));
    if (report.json.contains("warning"))
      std::cerr << "warning: " << TextOf(report.json["warning"]) << '\n';
    if (csv_) {
      std::cout << profiler::CsvOf(report.json["kernels"], kCsvHeading);
      return absl::OkStatus();
    }
    for (const auto& [label, side] : {std::pair("before", &before), std::pair("after", &after)}) {
      report.Line(label, Printable(absl::StrCat(side->path, ": ", side->title, " on ", side->chip,
                                                ", ", side->verdict, "-bound")));
    }
    AddMeasures(report);
    AddChanges("device time of a step, by where it goes", report.json["split"], 0, SIZE_MAX,
               report);
    AddChanges("slower kernels", report.json["kernels"], 1, options.kernels, report);
    AddChanges("faster kernels", report.json["kernels"], -1, options.kernels, report);
    report.Print(options.json);
    return absl::OkStatus();
  }

 private:
  std::string before_;
  std::string after_;
  bool csv_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDiff() { return std::make_unique<DiffCommand>(); }

}  // namespace systola::cli
