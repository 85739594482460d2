#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/format.h"
#include "profiler/outputs.h"

namespace systola::profiler {
namespace {

struct Table {
  const char* name;
  const char* path;
  std::string_view heading;
};

constexpr Table kTables[] = {
    {"diagnoses", "/diagnoses",
     "kind,title,saving_seconds,saving_share,device_saving_seconds,is_outside_step,is_masked,"
     "evidence,remedy"},
    {"kernels", "/kernels",
     "id,name,kernel,category,source,bound,runs_per_step,device_seconds,device_seconds_per_step,"
     "share,wall_seconds_per_step,device_seconds_per_run,hbm_bytes_per_run,hbm_bytes_per_step,"
     "hbm_utilisation,operations_per_run,operations_per_second,operations_per_byte,"
     "mxu_utilisation,hlo_left_out"},
    {"scopes", "/groupings/scope",
     "path,name,parent,kernels,device_seconds_per_step,share,wall_seconds_per_step,"
     "mxu_utilisation,hbm_bytes_per_step,hbm_utilisation,bound"},
    {"tensors", "/memory/tensors", "tensor,shape,kind,bytes,share,padding_bytes,padding_share"},
    {"host", "/host/stages", "stage,parallel,cpu_seconds_per_step,share,wall_seconds_per_step"},
    {"links", "/pod/links", "link,shape,bytes_per_step,share,bytes_per_device_second"},
    {"collectives", "/pod/collectives",
     "id,kernel,runs_per_step,bytes_per_step,link_seconds_per_step,exposed_seconds_per_step,name"}};

std::string CellOf(const Json& row, std::string_view column) {
  const auto value = row.find(column);
  if (value == row.end() || value->is_null()) return "";
  if (!value->is_string()) return value->dump();
  return CsvText(Json::parse(ToText(*value)).get<std::string>());  // As UTF-8.
}

}  // namespace

std::string CsvOf(const Json& rows, std::string_view heading) {
  const std::vector<std::string_view> columns = absl::StrSplit(heading, ',');
  std::string text = absl::StrCat(heading, "\n");
  for (const Json& row : rows) {
    std::vector<std::string> cells;
    for (const std::string_view column : columns) cells.push_back(CellOf(row, column));
    absl::StrAppend(&text, absl::StrJoin(cells, ","), "\n");
  }
  return text;
}

std::map<std::string, std::string> TablesOf(const Json& profile) {
  std::map<std::string, std::string> tables;
  for (const auto& [name, path, heading] : kTables)
    tables[name] = CsvOf(profile.value(Json::json_pointer(path), Json::array()), heading);
  return tables;
}

}  // namespace systola::profiler
