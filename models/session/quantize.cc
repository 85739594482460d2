#include "models/session/quantize.h"

#include <limits>
#include <utility>

#include "hlo/ops.h"
#include "models/gpt2/weights.h"
#include "models/session/session.h"

namespace systola::models {
namespace {

// From a matrix to its integers and their scales.
absl::StatusOr<hlo::Module> BuildQuantizer(const Shape& shape) {
  hlo::Module module{.name = "quantize"};
  hlo::Builder builder(module, "main");
  const hlo::Value matrix = Convert(builder.Parameter(shape, "matrix"), ElementType::kF32);
  const hlo::Value scales = Max(ReduceMax(Abs(matrix), {0}) / std::numeric_limits<int8_t>::max(),
                                std::numeric_limits<float>::min());
  const hlo::Value nearest =
      Unary(hlo::Opcode::kRoundNearestEven, matrix / Broadcast(scales, shape.dims, {1}));
  RETURN_IF_ERROR(builder.Finish(builder.Tuple({Convert(nearest, ElementType::kS8), scales})));
  return module;
}

}  // namespace

absl::StatusOr<Checkpoint> QuantizeToInt8(Checkpoint model, int threads) {
  const SessionOptions options{.run = {.threads = threads, .ignore_memory_limit = true}};
  std::vector<Tensor> weights;
  const std::vector<WeightSpec> specs = WeightSpecs(model.config);
  for (size_t i = 0; i < specs.size(); ++i) {
    Tensor weight = std::move(model.weights[i]);
    if (!specs[i].is_multiplied) {
      weights.push_back(std::move(weight));
      continue;
    }
    ASSIGN_OR_RETURN(const auto runner, Prepare(BuildQuantizer(weight.shape()), options));
    ASSIGN_OR_RETURN(const Outcome outcome, runner->Run({weight}));
    weights.insert(weights.end(), outcome.results.begin(), outcome.results.end());
  }
  model.weights = std::move(weights);
  model.config.int8_weights = true;
  return model;
}

}  // namespace systola::models
