#include "cli/quantization.h"

#include "absl/strings/str_format.h"

namespace systola::cli {
namespace {

std::string Change(double before, double after) {
  return absl::StrFormat("%+.1f%%", 100 * (after / before - 1));
}

}  // namespace

Flag AddQuantizeFlag(Flags& flags, std::string& type) {
  return flags
      .Value("--quantize", "TYPE", &type, "Round the weights, with a scale for each channel")
      .OneOf({"int8"});
}

void AddQuantizationChange(const std::string& type, const Measured& before, const Measured& after,
                           int64_t tokens, const std::string& text, Report& report) {
  std::vector<std::vector<std::string>> rows = {{"", "as stored", type, "change"}};
  const auto add_rate = [&](const std::string& name, double from, double to) {
    rows.push_back({name, FormatRate(from), FormatRate(to), Change(from, to)});
  };
  for (size_t i = 0; i < before.rates.size(); ++i) {
    const models::Rate& rate = before.rates[i];
    const std::string name = absl::StrCat(rate.workload, ", ", rate.unit);
    add_rate(name + " of wall time", rate.wall, after.rates[i].wall);
    add_rate(name + " of modelled time", rate.device, after.rates[i].device);
  }
  rows.push_back({absl::StrCat("perplexity on ", tokens, " tokens of ", text),
                  absl::StrFormat("%.2f", before.perplexity),
                  absl::StrFormat("%.2f", after.perplexity),
                  Change(before.perplexity, after.perplexity)});
  report.Table(rows, "lrrr");
  report.json["quantization"] = {{"type", type},
                                 {"tokens", tokens},
                                 {"perplexity", after.perplexity},
                                 {"unquantized_perplexity", before.perplexity},
                                 {"unquantized_results", ToJson(before.rates)}};
}

Json ToJson(std::span<const models::Rate> rates) {
  Json results = Json::array();
  for (const models::Rate& rate : rates) {
    results.push_back({{"workload", rate.workload},
                       {"value", rate.wall},
                       {"unit", rate.unit},
                       {"device_value", rate.device}});
  }
  return results;
}

}  // namespace systola::cli
