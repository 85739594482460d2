#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "models/gpt2/config.h"
#include "tensor/tensor.h"

namespace systola::models {

struct WeightSpec {
  std::string name;  // As in a checkpoint, without the prefix "transformer.".
  Dims dims;
  bool is_gain = false;  // Of a layer norm: it starts near 1, where the others start near 0.
  bool is_multiplied = false;
};

// Ends the name of the f32 scales of an s8 matrix, which come right after it.
inline constexpr std::string_view kScaleSuffix = "_scale";

// Every list of weights, and the first parameters of every program, are in this order.
std::vector<WeightSpec> WeightSpecs(const Gpt2Config& config);

// The name that transformers gives it in a file.
std::string SavedName(const WeightSpec& spec);

// Mapped from a model's folder in the type that they were saved in: f32, f16 or bf16.
absl::StatusOr<std::vector<Tensor>> LoadWeights(const Gpt2Config& config,
                                                const std::string& folder);

// Seeded, and spread as widely as GPT-2's are before training.
absl::StatusOr<std::vector<Tensor>> RandomWeights(const Gpt2Config& config, uint64_t seed,
                                                  ElementType type = ElementType::kF32);

// The same in f32, made ready to train as GPT-2's were: gains are 1, biases 0, and the matrices
// that add to the residual stream are smaller the more of them there are.
absl::StatusOr<std::vector<Tensor>> InitialWeights(const Gpt2Config& config, uint64_t seed);

std::vector<Shape> WeightShapes(std::span<const Tensor> weights);
std::vector<Shape> WeightShapes(const Gpt2Config& config, ElementType type);

}  // namespace systola::models
