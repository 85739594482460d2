#include "models/session/perplexity.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/data/pipeline.h"
#include "models/gpt2/weights.h"
#include "models/sample_text.h"

namespace systola::models {

absl::StatusOr<std::vector<int32_t>> PerplexityTokens(const Tokenizer& tokenizer,
                                                      const DataFiles& files) {
  if (files.paths.empty()) return tokenizer.Encode(SampleText());
  // Rows of two tokens, so that a short file loses at most one.
  ASSIGN_OR_RETURN(
      DataPipeline pipeline,
      DataPipeline::Open({.files = files, .sequence = 1, .shuffle = false, .repeat = false},
                         tokenizer));
  std::vector<int32_t> ids;
  while (std::ssize(ids) < kMostPerplexityTokens) {
    ASSIGN_OR_RETURN(const std::optional<Tensor> row, pipeline.Next());
    if (!row) break;
    for (int64_t i = 0; i < 2; ++i) ids.push_back(static_cast<int32_t>(row->GetDouble(i)));
  }
  if (!ids.empty()) return ids;
  return Error(files.paths.back(),
               ": error: a perplexity needs at least 2 tokens\nhint: give more text");
}

absl::StatusOr<double> Perplexity(const Checkpoint& model, std::span<const int32_t> ids,
                                  const SessionOptions& options) {
  const int64_t predicted = std::ssize(ids) - 1;
  double nats = 0;
  for (int64_t start = 0; start < predicted; start += model.config.context) {
    const int64_t length = std::min(model.config.context, predicted - start);
    ASSIGN_OR_RETURN(const auto runner,
                     Prepare(BuildGpt2Loss(model.config, WeightShapes(model.weights), 1, length,
                                           /*centered=*/false),
                             options));
    std::vector<Tensor> arguments = model.weights;
    arguments.push_back(IdsTensor(ids.subspan(start, length + 1), 1));
    ASSIGN_OR_RETURN(const Outcome outcome, runner->Run(std::move(arguments)));
    nats += outcome.results[0].GetDouble(0) * static_cast<double>(length);
  }
  return std::exp(nats / static_cast<double>(predicted));
}

}  // namespace systola::models
