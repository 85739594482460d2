#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/status.h"
#include "hlo/module.h"
#include "models/gpt2/config.h"

// GPT-2 as ordinary HLO. `weights` are shapes in the order of WeightSpecs.
namespace systola::models {

struct StepSizes {
  int64_t batch = 1;
  int64_t length = 1;  // Of the chunk of tokens: the prompt for prefill, 1 for decode.
  int64_t cache_length = 1;
  // The chunk starts at position 0, whatever `start` is, and so attends over its own tokens and
  // not over the cache.
  bool from_start = false;
  // Otherwise it attends over this much of the cache, by default all.
  std::optional<int64_t> attended;
  ElementType cache_type = ElementType::kF32;
};

// Keys [batch, heads, head_width, cache_length], then values [batch, heads, cache_length,
// head_width], for one layer after another. Caches start as zeros: a masked NaN would still spread.
std::vector<Shape> CacheShapes(const Gpt2Config& config, const StepSizes& sizes);

// Runs a chunk of tokens, and stores their keys and values from position `start` on. The caller
// keeps start + length within what it attends over.
//   parameters: the weights, ids s32[batch, length], start s32[], last s32[], the caches (donated)
//   results:    logits f32[batch, vocab_size] after the chunk's token number `last`, the caches
absl::StatusOr<hlo::Module> BuildGpt2Step(const Gpt2Config& config, std::span<const Shape> weights,
                                          const StepSizes& sizes);

// From the weights and s32[batch, length + 1] to the mean cross-entropy, in nats, of each token but
// the first given those before it. `centered` is as in Gpt2Forward::Logits.
absl::StatusOr<hlo::Module> BuildGpt2Loss(const Gpt2Config& config, std::span<const Shape> weights,
                                          int64_t batch, int64_t length, bool centered);

struct PrefillLoopSizes {
  int64_t batch = 1;
  int64_t length = 1;
  int64_t steps = 1;
};

// A device loop: each step takes ids s32[batch, length] by infeed and gives each row's likeliest
// next token, s32[batch], by outfeed. Its parameters are the weights, and its result is a token.
absl::StatusOr<hlo::Module> BuildGpt2PrefillLoop(const Gpt2Config& config,
                                                 std::span<const Shape> weights,
                                                 const PrefillLoopSizes& sizes);

}  // namespace systola::models
