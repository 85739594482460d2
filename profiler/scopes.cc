#include "profiler/scopes.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace systola::profiler {
namespace {

constexpr size_t kDeepest = 16;

struct Node {
  std::string name;
  int parent = -1;
  int children = 0;  // Nodes and kernels.
  int kernels = 0;
  bool is_listed = false;
  double device_seconds = 0;
  double wall_seconds = 0;
  double seconds_at_peak = 0;
  double hbm_bytes = 0;
  std::map<std::string_view, double> seconds_by_bound;
};

}  // namespace

std::vector<std::string> ScopesOf(std::string_view op_name) {
  std::vector<std::string> scopes(1);
  int depth = 0;
  for (const char c : op_name) {
    if (c == '(' || c == '[') ++depth;
    if ((c == ')' || c == ']') && depth > 0) --depth;
    if (c != '/' || depth > 0 || scopes.size() == kDeepest) {
      scopes.back() += c;
    } else if (!scopes.back().empty()) {
      scopes.emplace_back();
    }
  }
  if (scopes.back().empty()) scopes.pop_back();
  while (scopes.size() > 1 && (scopes[0].starts_with("jit(") || scopes[0].starts_with("pjit(")))
    scopes.erase(scopes.begin());
  for (std::string& scope : scopes) scope = Clipped(scope);
  return scopes;
}

std::string KernelName(const isa::Step& step) {
  const isa::Origin& chief = ChiefOf(step);
  return Clipped(chief.op_name().empty() ? chief.name()
                                         : absl::StrJoin(ScopesOf(chief.op_name()), "/"));
}

std::string WithoutNumbers(std::string_view scope) {
  std::string folded;
  for (const char c : scope) {
    if (!absl::ascii_isdigit(c)) {
      folded += c;
    } else if (!folded.ends_with('*')) {
      folded += '*';
    }
  }
  return folded;
}

Grouping Group(const std::vector<std::vector<std::string>>& paths, const Kernels& kernels,
               const Subject& subject) {
  std::vector<Node> nodes;
  std::map<std::pair<int, std::string_view>, int> known;
  Grouping grouping{.groups = Json::array()};
  for (size_t k = 0; k < paths.size(); ++k) {
    const Kernel& kernel = kernels.all[k];
    int at = -1;
    for (const std::string& scope : paths[k]) {
      const auto [place, is_new] = known.try_emplace({at, scope}, nodes.size());
      if (is_new && at >= 0) ++nodes[at].children;
      if (is_new) nodes.push_back({scope, at});
      Node& node = nodes[at = place->second];
      ++node.kernels;
      node.is_listed = node.is_listed || k < Kernels::kMostListed;
      node.device_seconds += kernel.device_seconds();
      node.wall_seconds += kernel.wall_seconds;
      node.seconds_at_peak += kernel.runs * kernel.seconds_at_peak;
      node.hbm_bytes += kernel.runs * kernel.each.hbm_bytes;
      node.seconds_by_bound[BoundOf(kernel, subject.chip())] += kernel.device_seconds();
    }
    if (at >= 0) ++nodes[at].children;
    grouping.members.push_back(at);
  }
  // By node: its group or, if it is joined with its child, the nearest above.
  std::vector<int> groups;
  for (Node& node : nodes) {
    const int above = node.parent < 0 ? -1 : groups[node.parent];
    if (node.parent >= 0 && nodes[node.parent].children == 1)
      node.name = absl::StrCat(nodes[node.parent].name, "/", node.name);
    const bool stays = node.children > 1 && node.is_listed;
    groups.push_back(stays ? static_cast<int>(grouping.groups.size()) : above);
    if (!stays) continue;
    Json& group = grouping.groups.emplace_back();
    group["path"] =
        Clipped(above < 0 ? node.name
                          : absl::StrCat(grouping.groups[above]["path"].get<std::string>(), "/",
                                         node.name));
    group["name"] = Clipped(node.name);
    group["parent"] = above;
    group["kernels"] = node.kernels;
    group["device_seconds_per_step"] = Brief(node.device_seconds / subject.steps());
    group["share"] = Brief(Share(node.device_seconds, subject.timeline.device.seconds));
    group["wall_seconds_per_step"] = Brief(node.wall_seconds / subject.steps());
    group["mxu_utilisation"] =
        node.seconds_at_peak > 0 ? Json(Brief(node.seconds_at_peak / node.device_seconds)) : Json();
    group["hbm_bytes_per_step"] = Brief(node.hbm_bytes / subject.steps());
    group["hbm_utilisation"] =
        Brief(HbmUtilisation(node.hbm_bytes, node.device_seconds, subject.chip()));
    group["bound"] = std::ranges::max_element(node.seconds_by_bound, {}, [](const auto& each) {
                       return each.second;
                     })->first;
  }
  for (int& member : grouping.members) member = member < 0 ? -1 : groups[member];
  return grouping;
}

}  // namespace systola::profiler
