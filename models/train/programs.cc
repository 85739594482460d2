#include "models/train/programs.h"

#include <span>
#include <utility>

#include "compiler/expand/arrays.h"
#include "compiler/grad/gradients.h"
#include "hlo/ops.h"
#include "models/gpt2/forward.h"
#include "models/gpt2/programs.h"
#include "models/gpt2/weights.h"
#include "models/train/adamw.h"

namespace systola::models {
namespace {

using namespace hlo;
using compiler::expand::Chained;
using enum ElementType;

// Keeps a norm of 0 from dividing, as in PyTorch's clip_grad_norm_.
constexpr double kClipEpsilon = 1e-6;

Values WeightParameters(Builder& builder, const Gpt2Config& config, std::string_view suffix) {
  Values weights;
  for (const WeightSpec& spec : WeightSpecs(config)) {
    weights.push_back(
        builder.Parameter(Shape::Array(kF32, spec.dims), absl::StrCat(spec.name, suffix)));
  }
  return weights;
}

// Builds one step in the loop's body.
class Step {
 public:
  Step(Builder& builder, const Recipe& recipe, Computation* loss_and_gradients)
      : builder_(builder), recipe_(recipe), loss_and_gradients_(loss_and_gradients) {}

  // The loss and then the gradients, summed over this device's batches.
  Values Accumulate(const Values& weights, Value ids) const {
    const auto of_batch = [&](Value batch) {
      return Elements(
          builder_.Op(Opcode::kCall, Chained(weights, {batch}), {}, {}, {loss_and_gradients_}));
    };
    if (recipe_.accumulate == 1) return of_batch(Reshape(ids, {ids.dim(1), ids.dim(2)}));
    NameOps(builder_, "accumulate");
    Values zeros = {builder_.Scalar(kF32, 0)};
    for (Value weight : weights) zeros.push_back(FullLike(weight, 0));
    return builder_.For(recipe_.accumulate, zeros, [&](Value i, Values sums) {
      const Values terms = of_batch(compiler::expand::LayerAt(ids, 0, i));
      for (size_t k = 0; k < sums.size(); ++k) sums[k] = sums[k] + terms[k];
      return sums;
    });
  }

  Value SumOverDevices(Value x) const {
    if (recipe_.devices == 1) return x;
    return builder_.Op(Opcode::kAllReduce, {x}, {}, {}, {builder_.Combiner(Opcode::kAdd, kF32)});
  }

  // Updates the three lists in `state`, and gives the metrics.
  Values Train(std::span<Value> state, Value step, Value ids, Value stop) const {
    const size_t count = state.size() / 3;
    const Values sums = Accumulate({state.begin(), state.begin() + count}, ids);
    NameOps(builder_, "all_reduce");
    Values gradients(count);
    // In the order in which the backward pass finishes them.
    for (size_t i = count; i-- > 0;) gradients[i] = SumOverDevices(sums[1 + i]);
    const Value totals = SumOverDevices(compiler::expand::VectorOf({sums[0], Convert(stop, kF32)}));
    const auto total = [&](int64_t i) { return Reshape(SliceInDim(totals, 0, i, i + 1), {}); };

    NameOps(builder_, "optimizer/clip");
    const double share = 1 / static_cast<double>(recipe_.accumulate * recipe_.devices);
    const Value norm = GlobalNorm(gradients) * share;
    const Value clipped =
        recipe_.clip > 0 ? Min(recipe_.clip / (norm + kClipEpsilon), 1) : FullLike(norm, 1);
    NameOps(builder_, "optimizer/adamw");
    const Value rate = LearningRate(recipe_, step);
    const AdamW adamw(recipe_, step, rate, clipped * share);
    for (size_t i = 0; i < count; ++i) {
      adamw.Update(gradients[i], state[i], state[count + i], state[2 * count + i]);
    }
    return {total(0) * share, norm, rate, total(1)};
  }

 private:
  Builder& builder_;
  const Recipe& recipe_;
  Computation* loss_and_gradients_;
};

}  // namespace

absl::StatusOr<Module> BuildGpt2Loss(const Gpt2Config& config, const Recipe& recipe) {
  return BuildGpt2Loss(config, WeightShapes(config, kF32), recipe.batch, recipe.sequence,
                       /*centered=*/true);
}

absl::StatusOr<Module> BuildGpt2TrainLoop(const Gpt2Config& config, const Recipe& recipe) {
  ASSIGN_OR_RETURN(Module module, BuildGpt2Loss(config, recipe));
  RETURN_IF_ERROR(compiler::AddGradients(module, Sequence(std::ssize(WeightSpecs(config)))));
  module.name = "gpt2_train_loop";
  Builder builder(module, "main");
  const Step one_step(builder, recipe, module.entry);

  Values start;
  for (const char* suffix : {"", ".mean", ".mean_square"}) {
    start = Chained(std::move(start), WeightParameters(builder, config, suffix));
  }
  const int64_t arrays = std::ssize(start);
  for (int64_t i = 0; i < arrays; ++i) module.aliases.push_back({{i}, i});
  start.push_back(builder.Parameter(Shape::Array(kS32), "step"));
  const Value end = builder.Parameter(Shape::Array(kS32), "end");
  NameOps(builder, "loop");
  start.insert(start.end(), {builder.Scalar(kPred, 1), builder.Token()});

  const Shape batch =
      Shape::Tuple({Shape::Array(kS32, {recipe.accumulate, recipe.batch, recipe.sequence + 1}),
                    Shape::Array(kPred)});
  const auto body = [&](Values state) {
    Value& step = state[arrays];
    Value& goes_on = state[arrays + 1];
    Value& token = state[arrays + 2];
    NameOps(builder, "infeed");
    const auto [data, received] = Infeed(token, batch);
    const Value ids = Element(data, 0);
    const Value stop = Element(data, 1);
    const Values metrics = one_step.Train(std::span(state).first(arrays), step, ids, stop);
    NameOps(builder, "outfeed");
    token = Outfeed(compiler::expand::VectorOf(metrics), received);
    NameOps(builder, "loop");
    goes_on = Unary(Opcode::kIsFinite, metrics[kLoss] + metrics[kGradientNorm]) &
              Eq(metrics[kStopRequests], 0);
    step = step + 1;
    return state;
  };
  Values results = builder.While(
      start, [&](const Values& state) { return Lt(state[arrays], end) & state[arrays + 1]; }, body);
  results.resize(arrays + 1);
  RETURN_IF_ERROR(builder.Finish(builder.Tuple(results)));
  return module;
}

}  // namespace systola::models
