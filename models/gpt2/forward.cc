#include "models/gpt2/forward.h"

#include <cmath>
#include <memory>
#include <numbers>
#include <utility>

#include "absl/strings/str_replace.h"
#include "hlo/custom_call.h"
#include "hlo/ops.h"
#include "models/gpt2/weights.h"

namespace systola::models {
namespace {

using hlo::Opcode;
using hlo::Value;

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kS32 = ElementType::kS32;

std::string InBlock(int64_t layer, std::string_view rest) {
  return absl::StrCat("h.", layer, rest);
}

// One value for each row of `x`, repeated along the row.
Value PerRow(Value rows, Value x) { return Broadcast(rows, x.dims(), Sequence(x.rank() - 1)); }

// A vector of weights, repeated for each row of `x`.
Value PerColumn(Value vector, Value x) {
  return Broadcast(Convert(vector, kF32), x.dims(), {x.rank() - 1});
}

Value RowSum(Value x) { return ReduceSum(x, {x.rank() - 1}); }

Value StopGradient(Value x) {
  return x.builder().Op(
      Opcode::kCustomCall, {x},
      hlo::Attributes().Set(hlo::attr::kCustomCallTarget, std::string(hlo::kStopGradientTarget)),
      x.shape());
}

// Less the mean of some rows from all over it, which is as good as that of all.
Value Centered(Value matrix) {
  constexpr int64_t kRows = 1024;
  const Value some = SliceInDim(matrix, 0, 0, matrix.dim(0), CeilDiv(matrix.dim(0), kRows));
  return matrix - PerColumn(StopGradient(ReduceSum(some, {0}) / some.dim(0)), matrix);
}

Value Softmax(Value x) {
  const Value exponentials = Exp(x - PerRow(SoftmaxShift(x), x));
  return exponentials / PerRow(RowSum(exponentials), x);
}

// Hides from each query, the first at position `start`, the keys that come after it.
Value MaskFuture(Value scores, Value start) {
  hlo::Builder& builder = scores.builder();
  const Shape grid = Shape::Array(kS32, {scores.dim(2), scores.dim(3)});
  const Value query_positions = builder.Iota(grid, 0) + start;
  const Value visible = Le(builder.Iota(grid, 1), query_positions);
  return Select(Broadcast(visible, scores.dims(), {2, 3}), scores, -INFINITY);
}

double AttentionScale(const Gpt2Config& config, int64_t layer) {
  const double scale = config.scale_attn_weights ? 1 / std::sqrt(config.head_width()) : 1;
  return config.scale_attn_by_inverse_layer_idx ? scale / static_cast<double>(layer + 1) : scale;
}

Value Activate(Activation activation, Value x) {
  using std::numbers::pi;
  using std::numbers::sqrt2;
  if (activation == Activation::kRelu) return Max(x, 0);
  if (activation == Activation::kSilu) return x * Unary(Opcode::kLogistic, x);
  const Value odd_part = activation == Activation::kGeluErf
                             ? Unary(Opcode::kErf, x * (1 / sqrt2))
                             : Tanh((x + x * x * x * 0.044715) * std::sqrt(2 / pi));
  return x * ((odd_part + 1) * 0.5);
}

}  // namespace

void NameOps(hlo::Builder& builder, const std::string& op_name) {
  builder.set_origin(std::make_shared<hlo::Origin>(hlo::Origin{
      .name = absl::StrReplaceAll(op_name, {{"/", "."}}), .op_name = hlo::SharedText(op_name)}));
}

Value SoftmaxShift(Value x) { return StopGradient(ReduceMax(x, {x.rank() - 1})); }

Gpt2Forward::Gpt2Forward(hlo::Builder& builder, Gpt2Config config, std::span<const Value> weights)
    : builder_(builder), config_(std::move(config)) {
  const std::vector<WeightSpec> specs = WeightSpecs(config_);
  for (size_t i = 0; i < specs.size(); ++i) weights_[specs[i].name] = weights[i];
}

Value Gpt2Forward::Hidden(Value ids, Value start, Memory memory) {
  Value x = Embed(ids, start);
  for (int64_t layer = 0; layer < config_.layers; ++layer) {
    x = x + Attention(LayerNorm(x, InBlock(layer, ".ln_1")), layer, start, memory);
    x = x + Mlp(LayerNorm(x, InBlock(layer, ".ln_2")), layer);
  }
  return x;
}

Value Gpt2Forward::Hidden(Value ids) {
  return Hidden(ids, builder_.Integer(kS32, 0),
                [](int64_t, const KeysValues& fresh) { return fresh; });
}

Value Gpt2Forward::Logits(Value hidden, bool centered) {
  const Value x = LayerNorm(hidden, "ln_f");
  Name("lm_head");
  const std::string name = config_.tie_word_embeddings ? "wte.weight" : "lm_head.weight";
  const Value head = Matrix(name);
  return Dot(Scaled(x, name), centered ? Centered(head) : head,
             {.lhs_contracting = {x.rank() - 1}, .rhs_contracting = {1}, .type = kF32});
}

Value Gpt2Forward::Embed(Value ids, Value start) {
  Name("embed");
  const Value tokens = Scaled(Convert(Take(weights_.at("wte.weight"), ids), kF32), "wte.weight");
  const Value positions = DynamicSliceInDim(weights_.at("wpe.weight"), 0, start, ids.dim(1));
  return tokens + Broadcast(Convert(positions, kF32), tokens.dims(), {1, 2});
}

Value Gpt2Forward::Attention(Value x, int64_t layer, Value start, Memory memory) {
  Name(InBlock(layer, "/attn/qkv"));
  const Value qkv = Linear(x, InBlock(layer, ".attn.c_attn"));
  const auto heads_of = [&](int64_t third, Dims permutation) {
    const Value part = SliceInDim(qkv, 2, third * config_.width, (third + 1) * config_.width);
    return Transpose(Reshape(part, {x.dim(0), x.dim(1), config_.heads, config_.head_width()}),
                     std::move(permutation));
  };
  const Value queries = heads_of(0, {0, 2, 1, 3});
  const KeysValues fresh = {heads_of(1, {0, 2, 3, 1}), heads_of(2, {0, 2, 1, 3})};
  Name(InBlock(layer, "/attn/cache"));
  const auto [keys, values] = memory(layer, fresh);
  Name(InBlock(layer, "/attn/scores"));
  const Value scores = MatMul(queries, keys) * AttentionScale(config_, layer);
  Name(InBlock(layer, "/attn/softmax"));
  const Value shares = Softmax(MaskFuture(scores, start));
  Name(InBlock(layer, "/attn/mix"));
  const Value mixed = Reshape(Transpose(MatMul(shares, values), {0, 2, 1, 3}), x.dims());
  Name(InBlock(layer, "/attn/out"));
  return Linear(mixed, InBlock(layer, ".attn.c_proj"));
}

Value Gpt2Forward::Mlp(Value x, int64_t layer) {
  Name(InBlock(layer, "/mlp/up"));
  const Value inner = Linear(x, InBlock(layer, ".mlp.c_fc"));
  Name(InBlock(layer, "/mlp/activation"));
  const Value activated = Activate(config_.activation, inner);
  Name(InBlock(layer, "/mlp/down"));
  return Linear(activated, InBlock(layer, ".mlp.c_proj"));
}

Value Gpt2Forward::LayerNorm(Value x, const std::string& weights) {
  Name(absl::StrReplaceAll(weights, {{".ln", "/ln"}}));
  const Value centered = x - PerRow(RowSum(x) / config_.width, x);
  const Value variance = RowSum(centered * centered) / config_.width;
  const Value normalized = centered * PerRow(Rsqrt(variance + config_.layer_norm_epsilon), x);
  const Value scaled = normalized * PerColumn(weights_.at(weights + ".weight"), x);
  return scaled + PerColumn(weights_.at(weights + ".bias"), x);
}

Value Gpt2Forward::Linear(Value x, const std::string& weights) {
  const Value product =
      Dot(x, Matrix(weights + ".weight"),
          {.lhs_contracting = {x.rank() - 1}, .rhs_contracting = {0}, .type = kF32});
  return Scaled(product, weights + ".weight") + PerColumn(weights_.at(weights + ".bias"), product);
}

// bf16 holds every s8 exactly.
Value Gpt2Forward::Matrix(const std::string& name) {
  return config_.int8_weights ? Convert(weights_.at(name), ElementType::kBf16) : weights_.at(name);
}

Value Gpt2Forward::Scaled(Value x, const std::string& matrix) {
  if (!config_.int8_weights) return x;
  return x * PerColumn(weights_.at(absl::StrCat(matrix, kScaleSuffix)), x);
}

}  // namespace systola::models
