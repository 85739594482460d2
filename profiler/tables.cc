#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/format.h"
#include "profiler/outputs.h"

namespace systola::profiler {
namespace {

constexpr std::pair<const char*, const char*> kTables[] = {
    {"diagnoses", "/diagnoses"},        {"kernels", "/kernels"},  {"scopes", "/groupings/scope"},
    {"tensors", "/memory/tensors"},     {"host", "/host/stages"}, {"links", "/pod/links"},
    {"collectives", "/pod/collectives"}};

std::string CellOf(const Json& row, const std::string& column) {
  const auto value = row.find(column);
  if (value == row.end() || value->is_null()) return "";
  if (!value->is_string()) return value->dump();
  return CsvText(Json::parse(ToText(*value)).get<std::string>());  // As UTF-8.
}

}  // namespace

std::string CsvOf(const Json& rows) {
  if (rows.empty()) return "";
  std::vector<std::string> columns;
  for (const auto& member : rows[0].items()) {
    if (!member.value().is_structured()) columns.push_back(member.key());
  }
  std::string text = absl::StrJoin(columns, ",") + "\n";
  for (const Json& row : rows) {
    std::vector<std::string> cells;
    for (const std::string& column : columns) cells.push_back(CellOf(row, column));
    absl::StrAppend(&text, absl::StrJoin(cells, ","), "\n");
  }
  return text;
}

std::map<std::string, std::string> TablesOf(const Json& profile) {
  std::map<std::string, std::string> tables;
  for (const auto& [name, path] : kTables) {
    const Json::json_pointer place(path);
    if (profile.contains(place)) tables[name] = CsvOf(profile[place]);
  }
  return tables;
}

}  // namespace systola::profiler
