#include "profiler/diagnoses/diagnoses.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "profiler/diagnoses/rules.h"

namespace systola::profiler {
namespace {

constexpr size_t kKernelsNamed = 5;

struct Rule {
  std::string_view kind;
  std::string_view name;
  Findings (*find)(Pricer&);
};

// Shapes come last: they cost the most to price, and get what is left of the budget.
constexpr Rule kRules[] = {
    {"infeed", "Starved infeed", FindStarvedFeed},
    {"pcie", "Arguments and results that cross PCIe", FindHostArrays},
    {"precision", "High precision passes", FindExtraPasses},
    {"64-bit", "64-bit types", FindWideTypes},
    {"collectives", "Exposed collectives", FindExposedCollectives},
    {"intensity", "Low arithmetic intensity", FindLowIntensity},
    {"copies", "Copies and transposes that did not fuse", FindCopies},
    {"shapes", "Shapes that waste the array", FindWastefulShapes},
};

Json ToJson(std::string_view kind, const Finding& finding, const Subject& subject,
            const Kernels& kernels) {
  const Saving& saving = finding.saving;
  std::vector<int> ids;
  for (const int step : saving.steps) {
    const int id = kernels.rows[step];
    if (id != Kernels::kUnlisted && ids.size() < kKernelsNamed && std::ranges::count(ids, id) == 0)
      ids.push_back(id);
  }
  const double before = subject.step_seconds() + (saving.is_outside_step ? saving.seconds : 0);
  return {{"kind", kind},
          {"title", finding.title},
          {"saving_seconds", saving.seconds},
          {"saving_share", std::min(Share(saving.seconds, before), 1.0)},
          {"device_saving_seconds", saving.device_seconds},
          {"is_outside_step", saving.is_outside_step},
          {"is_masked", saving.seconds < saving.device_seconds / 2},
          {"evidence", finding.evidence},
          {"remedy", finding.remedy},
          {"kernels", ids}};
}

}  // namespace

void AddDiagnoses(const Subject& subject, const Kernels& kernels, Json& profile) {
  Pricer pricer(subject);
  std::vector<std::pair<std::string_view, Finding>> all;
  Json checks = Json::array();
  for (const Rule& rule : kRules) {
    const int refused = pricer.refused();
    Findings findings = rule.find(pricer);
    if (pricer.refused() > refused)
      findings.remark = "The program is too large for every remedy to be priced.";
    checks.push_back({{"kind", rule.kind},
                      {"name", rule.name},
                      {"found", findings.found.size()},
                      {"remark", findings.remark}});
    for (Finding& finding : findings.found) all.emplace_back(rule.kind, std::move(finding));
  }
  std::ranges::stable_sort(all, std::greater(), [](const auto& each) {
    return std::pair(each.second.saving.seconds, each.second.saving.device_seconds);
  });
  Json diagnoses = Json::array();
  for (const auto& [kind, finding] : all)
    diagnoses.push_back(ToJson(kind, finding, subject, kernels));
  profile["diagnoses"] = std::move(diagnoses);
  profile["checks"] = std::move(checks);
}

}  // namespace systola::profiler
