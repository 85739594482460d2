#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "hlo/builder.h"
#include "models/gpt2/config.h"

namespace systola::models {

// Names what is built next, such as "h.3/attn/qkv", for profiles and messages.
void NameOps(hlo::Builder& builder, const std::string& op_name);

// The largest element of each row. A softmax does not depend on it, so it gets no gradient.
hlo::Value SoftmaxShift(hlo::Value x);

// Laid out so that both are the [k, n] operand of their dot.
struct KeysValues {
  hlo::Value keys;    // f32[batch, heads, head_width, positions]
  hlo::Value values;  // f32[batch, heads, positions, head_width]
};

// Adds GPT-2's forward pass to a builder, in pieces that programs put together. Activations are
// f32 whatever the weights are.
class Gpt2Forward {
 public:
  // Gets the keys and values of a layer's new tokens, and gives those that the tokens attend over,
  // from position 0.
  using Memory = absl::FunctionRef<KeysValues(int64_t layer, const KeysValues& fresh)>;

  // `weights` are in the order of WeightSpecs.
  Gpt2Forward(hlo::Builder& builder, Gpt2Config config, std::span<const hlo::Value> weights);

  // From ids s32[batch, length], of which the first is at position `start`, to the last block's
  // output, f32[batch, length, width].
  hlo::Value Hidden(hlo::Value ids, hlo::Value start, Memory memory);
  // The same for whole sequences, with no cache.
  hlo::Value Hidden(hlo::Value ids);

  // From f32[..., width] to f32[..., vocab_size]. If `centered`, for f32 weights, what all tokens'
  // embeddings have in common is taken out first. That shifts each row and leaves its softmax
  // alone, and in a trained GPT-2 it would otherwise use up most of bf16's digits.
  hlo::Value Logits(hlo::Value hidden, bool centered = false);

  void Name(const std::string& op_name) { NameOps(builder_, op_name); }

 private:
  hlo::Value Embed(hlo::Value ids, hlo::Value start);
  hlo::Value Attention(hlo::Value x, int64_t layer, hlo::Value start, Memory memory);
  hlo::Value Mlp(hlo::Value x, int64_t layer);
  hlo::Value LayerNorm(hlo::Value x, const std::string& weights);
  hlo::Value Linear(hlo::Value x, const std::string& weights);
  // A matrix without its scales, and `x` times those, if it has any.
  hlo::Value Matrix(const std::string& name);
  hlo::Value Scaled(hlo::Value x, const std::string& matrix);

  hlo::Builder& builder_;
  Gpt2Config config_;
  absl::flat_hash_map<std::string, hlo::Value> weights_;
};

}  // namespace systola::models
