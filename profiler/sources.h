#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profiler/json.h"
#include "profiler/subject.h"

namespace systola::profiler {

// Where kernels came from. Each line is kept once, however many cite it, and within a budget: ask
// for the costliest kernels first.
class Sources {
 public:
  explicit Sources(const Program& program);

  // Adds `hlo` and `sources` to a kernel's row: places in the next two lists.
  void Cite(int step, Json& row);

  Json hlo = Json::array();      // Each is {line, text}.
  Json sources = Json::array();  // Each is {file, line, text}; the text may be empty.

 private:
  std::optional<int> HloAt(int line);
  std::optional<int> SourceOf(const isa::Origin& origin);
  bool Spend(size_t bytes);

  Program program_;
  Program with_lines_;
  std::vector<std::string_view> hlo_lines_;
  absl::flat_hash_map<int, int> hlo_places_;
  absl::flat_hash_map<std::pair<std::string, int>, int> source_places_;
  std::map<std::string, std::vector<std::string>> files_;
  size_t spent_ = 0;
};

}  // namespace systola::profiler
