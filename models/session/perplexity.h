#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/data/options.h"
#include "models/session/session.h"

namespace systola::models {

inline constexpr int64_t kMostPerplexityTokens = 8192;

// The first of those in `files`, or if there are none, in the built-in text. At least two.
absl::StatusOr<std::vector<int32_t>> PerplexityTokens(const Tokenizer& tokenizer,
                                                      const DataFiles& files);

// Of every token but the first. They are cut into windows as long as the model's context.
absl::StatusOr<double> Perplexity(const Checkpoint& model, std::span<const int32_t> ids,
                                  const SessionOptions& options);

}  // namespace systola::models
