#pragma once

#include <span>
#include <string>

#include "cli/flags.h"
#include "cli/report.h"
#include "models/session/workloads.h"

namespace systola::cli {

// `type` stays empty unless it is given.
Flag AddQuantizeFlag(Flags& flags, std::string& type);

// What was measured with one set of weights.
struct Measured {
  std::span<const models::Rate> rates;
  double perplexity;
};

// The perplexities are of `tokens` tokens of `text`.
void AddQuantizationChange(const std::string& type, const Measured& before, const Measured& after,
                           int64_t tokens, const std::string& text, Report& report);

Json ToJson(std::span<const models::Rate> rates);

}  // namespace systola::cli
