#include "models/gpt2/programs.h"

#include <algorithm>
#include <limits>

#include "hlo/ops.h"
#include "models/gpt2/forward.h"
#include "models/gpt2/weights.h"

namespace systola::models {
namespace {

using hlo::Builder;
using hlo::Value;
using hlo::Values;

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kS32 = ElementType::kS32;
constexpr int64_t kMaxBatch = 1 << 20;
constexpr int64_t kMaxSteps = std::numeric_limits<int32_t>::max();  // The loop counts in s32.

absl::Status CheckRange(std::string_view what, int64_t value, int64_t largest) {
  if (value >= 1 && value <= largest) return absl::OkStatus();
  return Error("gpt2: error: ", what, " cannot be ", value, "\nhint: choose one from 1 to ",
               largest);
}

absl::StatusOr<Values> WeightParameters(Builder& builder, const Gpt2Config& config,
                                        std::span<const Shape> shapes) {
  const std::vector<WeightSpec> specs = WeightSpecs(config);
  if (!std::ranges::equal(specs, shapes, {}, &WeightSpec::dims, &Shape::dims)) {
    return Error("gpt2: error: the weights do not have the shapes that the configuration calls for",
                 "\nhint: pass them in the order of WeightSpecs");
  }
  Values weights;
  for (size_t i = 0; i < specs.size(); ++i) {
    weights.push_back(builder.Parameter(shapes[i], specs[i].name));
  }
  return weights;
}

// From f32[batch, length, width] to the logits at one position, f32[batch, vocab_size].
Value LogitsAt(Gpt2Forward& forward, Value hidden, Value position) {
  forward.Name("last");
  const Value row = DynamicSliceInDim(hidden, 1, position, 1);
  return forward.Logits(Reshape(row, {hidden.dim(0), hidden.dim(2)}));
}

// Of f32[batch, sequence, vocabulary] against s32[batch, sequence], for each position.
Value CrossEntropy(Value logits, Value targets) {
  // First, so that the backward pass adds to the softmax's gradient in place, and not to zeros.
  const Value chosen = logits.builder().Op(hlo::Opcode::kGather, {logits, targets},
                                           hlo::Attributes()
                                               .Set(hlo::attr::kCollapsedSliceDims, {2})
                                               .Set(hlo::attr::kStartIndexMap, {2})
                                               .Set(hlo::attr::kOperandBatchingDims, {0, 1})
                                               .Set(hlo::attr::kStartIndicesBatchingDims, {0, 1})
                                               .Set(hlo::attr::kIndexVectorDim, 2)
                                               .Set(hlo::attr::kSliceSizes, {1, 1, 1}));
  const Value shift = SoftmaxShift(logits);
  const Value sum = ReduceSum(Exp(logits - Broadcast(shift, logits.dims(), {0, 1})), {2});
  return Log(sum) + (shift - chosen);
}

}  // namespace

std::vector<Shape> CacheShapes(const Gpt2Config& config, const StepSizes& sizes) {
  const int64_t width = config.head_width();
  std::vector<Shape> shapes;
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    shapes.push_back(
        Shape::Array(sizes.cache_type, {sizes.batch, config.heads, width, sizes.cache_length}));
    shapes.push_back(
        Shape::Array(sizes.cache_type, {sizes.batch, config.heads, sizes.cache_length, width}));
  }
  return shapes;
}

absl::StatusOr<hlo::Module> BuildGpt2Step(const Gpt2Config& config, std::span<const Shape> weights,
                                          const StepSizes& sizes) {
  RETURN_IF_ERROR(CheckRange("the batch size", sizes.batch, kMaxBatch));
  RETURN_IF_ERROR(CheckRange("the sequence length", sizes.cache_length, config.context));
  RETURN_IF_ERROR(CheckRange("the chunk length", sizes.length, sizes.cache_length));
  hlo::Module module{.name = "gpt2_step"};
  Builder builder(module, "main");
  ASSIGN_OR_RETURN(const Values parameters, WeightParameters(builder, config, weights));
  const Value ids = builder.Parameter(Shape::Array(kS32, {sizes.batch, sizes.length}), "ids");
  Value start = builder.Parameter(Shape::Array(kS32), "start");
  const Value last = builder.Parameter(Shape::Array(kS32), "last");
  Values results;
  for (const Shape& shape : CacheShapes(config, sizes)) {
    const int64_t i = std::ssize(results);
    results.push_back(
        builder.Parameter(shape, absl::StrCat("h.", i / 2, i % 2 == 0 ? ".keys" : ".values")));
    module.aliases.push_back(
        {.output_path = {1 + i}, .parameter = results.back()->Get(hlo::attr::kParameterNumber)});
  }
  if (sizes.from_start) start = builder.Integer(kS32, 0);

  Gpt2Forward forward(builder, config, parameters);
  const Value hidden = forward.Hidden(ids, start, [&](int64_t layer, const KeysValues& fresh) {
    Value& keys = results[2 * layer];
    Value& values = results[2 * layer + 1];
    keys = DynamicUpdateSliceInDim(keys, Convert(fresh.keys, sizes.cache_type), 3, start);
    values = DynamicUpdateSliceInDim(values, Convert(fresh.values, sizes.cache_type), 2, start);
    if (sizes.from_start) return fresh;
    const int64_t attended = sizes.attended.value_or(sizes.cache_length);
    return KeysValues{Convert(SliceInDim(keys, 3, 0, attended), kF32),
                      Convert(SliceInDim(values, 2, 0, attended), kF32)};
  });
  results.insert(results.begin(), LogitsAt(forward, hidden, last));
  forward.Name("results");
  RETURN_IF_ERROR(builder.Finish(builder.Tuple(results)));
  return module;
}

absl::StatusOr<hlo::Module> BuildGpt2Loss(const Gpt2Config& config, std::span<const Shape> weights,
                                          int64_t batch, int64_t length, bool centered) {
  hlo::Module module{.name = "gpt2_loss"};
  Builder builder(module, "loss");
  ASSIGN_OR_RETURN(const Values parameters, WeightParameters(builder, config, weights));
  Gpt2Forward forward(builder, config, parameters);
  const Value ids = builder.Parameter(Shape::Array(kS32, {batch, length + 1}), "ids");
  const Value logits = forward.Logits(forward.Hidden(SliceInDim(ids, 1, 0, length)), centered);
  forward.Name("loss");
  const Value losses = CrossEntropy(logits, SliceInDim(ids, 1, 1, length + 1));
  RETURN_IF_ERROR(builder.Finish(ReduceSum(losses, {0, 1}) / (batch * length)));
  return module;
}

absl::StatusOr<hlo::Module> BuildGpt2PrefillLoop(const Gpt2Config& config,
                                                 std::span<const Shape> weights,
                                                 const PrefillLoopSizes& sizes) {
  RETURN_IF_ERROR(CheckRange("the batch size", sizes.batch, kMaxBatch));
  RETURN_IF_ERROR(CheckRange("the sequence length", sizes.length, config.context));
  RETURN_IF_ERROR(CheckRange("the number of steps", sizes.steps, kMaxSteps));
  hlo::Module module{.name = "gpt2_prefill_loop"};
  Builder builder(module, "main");
  ASSIGN_OR_RETURN(const Values parameters, WeightParameters(builder, config, weights));
  Gpt2Forward forward(builder, config, parameters);
  const auto step = [&](Value, const Values& state) -> Values {
    forward.Name("infeed");
    const auto [ids, token] = Infeed(state[0], Shape::Array(kS32, {sizes.batch, sizes.length}));
    const Value hidden = forward.Hidden(ids);
    const Value logits = LogitsAt(forward, hidden, builder.Integer(kS32, sizes.length - 1));
    forward.Name("argmax");
    const Value next = ArgMax(logits, -1);
    forward.Name("outfeed");
    const Value done = Outfeed(next, token);
    forward.Name("loop");
    return {done};
  };
  forward.Name("loop");
  RETURN_IF_ERROR(builder.Finish(builder.For(sizes.steps, {builder.Token()}, step)[0]));
  return module;
}

}  // namespace systola::models
