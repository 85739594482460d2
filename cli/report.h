#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "nlohmann/json.hpp"
#include "runtime/timeline.h"

namespace systola::cli {

using Json = nlohmann::ordered_json;

// What a command has to say, in both forms. Only one of them is printed.
struct Report {
  std::string text;
  Json json = Json::object();

  // A line with its label in a column of its own.
  void Line(std::string_view label, std::string_view value);
  // The first row is the heading. Each letter of `alignment` is a column's: l or r.
  void Table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);
  void Print(bool as_json) const;
};

// The numbers and switches that the chip has, under the keys of a chip file.
Json FieldsOf(const Chip& chip);
// `checked` and `checks`.
Json ChecksOf(const Chip& chip);
// "6.1% on 40 ops, 9.0% on 12 model runs".
std::string MeanErrors(const Chip& chip);

// Whether the chip's clock was checked against silicon, and how closely.
void AddAccuracy(const Chip& chip, Report& report);
// What the device time leaves out or assumes.
void AddCaveats(const isa::Executable& executable, const Timeline& timeline, Report& report);
// Those two, with device time, what bounds it, and memory.
void AddDeviceSummary(const isa::Executable& executable, const Timeline& timeline, Report& report);
// The `count` costliest: by wall time if that was measured, else by device time.
void AddKernels(const isa::Executable& executable, const Timeline& timeline, int count,
                Report& report);

}  // namespace systola::cli
