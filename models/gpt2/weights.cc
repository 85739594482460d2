#include "models/gpt2/weights.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "absl/strings/strip.h"
#include "models/folder.h"
#include "tensor/files/tensor_file.h"
#include "tensor/random.h"

namespace systola::models {
namespace {

constexpr std::string_view kBodyPrefix = "transformer.";
constexpr std::string_view kEmbedding = "wte.weight";
constexpr std::string_view kHead = "lm_head.weight";
constexpr std::string_view kMismatchHint =
    "\nhint: use the config.json that was saved with these weights";
// A uniform distribution this wide has GPT-2's standard deviation of 0.02.
constexpr double kInitialRange = 0.02 * std::numbers::sqrt3;

using TensorsByName = std::map<std::string, Tensor, std::less<>>;

absl::StatusOr<TensorsByName> ReadShards(const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, WeightFileNames(folder, folder));
  TensorsByName stored;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(const std::vector<NamedTensor> tensors, ReadTensors(PathIn(folder, file)));
    for (const auto& [name, tensor] : tensors) {
      if (!stored.emplace(absl::StripPrefix(name, kBodyPrefix), tensor).second) {
        return Error(PathIn(folder, file), ": error: the weight '", name, "' is stored twice",
                     "\nhint: save or download the model again");
      }
    }
  }
  return stored;
}

absl::StatusOr<Tensor> FindWeight(const TensorsByName& stored, const WeightSpec& spec,
                                  const std::string& folder) {
  using enum ElementType;
  const std::string subject = absl::StrCat(folder, ": error: the weight '", spec.name, "' is ");
  const auto found = stored.find(spec.name);
  if (found == stored.end()) return Error(subject, "missing", kMismatchHint);
  const Shape shape = found->second.shape();
  if (shape.type != kF32 && shape.type != kF16 && shape.type != kBf16) {
    return Error(subject, Name(shape.type), ", not f32, f16 or bf16",
                 "\nhint: save the model in one of those types, without quantisation");
  }
  if (shape.dims != spec.dims) {
    return Error(subject, ToString(shape), ", but config.json calls for ",
                 ToString(Shape::Array(shape.type, spec.dims)), kMismatchHint);
  }
  return found->second;
}

}  // namespace

std::vector<WeightSpec> WeightSpecs(const Gpt2Config& config) {
  const int64_t width = config.width;
  std::vector<WeightSpec> specs;
  const auto add_matrix = [&](std::string_view name, int64_t rows, int64_t columns) {
    specs.push_back({.name = std::string(name), .dims = {rows, columns}, .is_multiplied = true});
    if (config.int8_weights) specs.push_back({absl::StrCat(name, kScaleSuffix), {columns}});
  };
  const auto add_norm = [&](const std::string& name) {
    specs.push_back({name + ".weight", {width}, /*is_gain=*/true});
    specs.push_back({name + ".bias", {width}});
  };
  const auto add_linear = [&](const std::string& name, int64_t inputs, int64_t outputs) {
    add_matrix(name + ".weight", inputs, outputs);
    specs.push_back({name + ".bias", {outputs}});
  };
  add_matrix(kEmbedding, config.vocab_size, width);
  specs.push_back({"wpe.weight", {config.context, width}});
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string block = absl::StrCat("h.", layer, ".");
    add_norm(block + "ln_1");
    add_linear(block + "attn.c_attn", width, 3 * width);
    add_linear(block + "attn.c_proj", width, width);
    add_norm(block + "ln_2");
    add_linear(block + "mlp.c_fc", width, config.mlp_width);
    add_linear(block + "mlp.c_proj", config.mlp_width, width);
  }
  add_norm("ln_f");
  if (!config.tie_word_embeddings) add_matrix(kHead, config.vocab_size, width);
  return specs;
}

std::string SavedName(const WeightSpec& spec) {
  return spec.name == kHead ? spec.name : absl::StrCat(kBodyPrefix, spec.name);
}

absl::StatusOr<std::vector<Tensor>> LoadWeights(const Gpt2Config& config,
                                                const std::string& folder) {
  ASSIGN_OR_RETURN(TensorsByName stored, ReadShards(folder));
  // Of two tied matrices a writer may keep either.
  if (const auto head = stored.find(kHead); config.tie_word_embeddings && head != stored.end()) {
    stored.emplace(kEmbedding, head->second);
  }
  if (stored.contains(absl::StrCat("h.", config.layers, ".ln_1.bias"))) {
    return Error(folder, ": error: the weights have more than the ", config.layers,
                 " layers that config.json calls for", kMismatchHint);
  }
  std::vector<Tensor> weights;
  for (const WeightSpec& spec : WeightSpecs(config)) {
    ASSIGN_OR_RETURN(weights.emplace_back(), FindWeight(stored, spec, folder));
  }
  return weights;
}

absl::StatusOr<std::vector<Tensor>> RandomWeights(const Gpt2Config& config, uint64_t seed,
                                                  ElementType type) {
  const int64_t bytes = Shape::Tuple(WeightShapes(config, type)).byte_size();
  if (bytes > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) {
    return Error("gpt2: error: the weights take ", bytes >> 20,
                 " MiB, more than this machine's memory\nhint: choose a smaller model");
  }
  const std::vector<WeightSpec> specs = WeightSpecs(config);
  std::vector<Tensor> weights;
  for (const WeightSpec& spec : specs) {
    const double middle = spec.is_gain ? 1 : 0;
    weights.push_back(RandomTensor(Shape::Array(type, spec.dims),
                                   seed * specs.size() + weights.size(), middle - kInitialRange,
                                   middle + kInitialRange));
  }
  return weights;
}

absl::StatusOr<std::vector<Tensor>> InitialWeights(const Gpt2Config& config, uint64_t seed) {
  ASSIGN_OR_RETURN(std::vector<Tensor> weights, RandomWeights(config, seed));
  const auto residual_scale = static_cast<float>(1 / std::sqrt(2 * config.layers));
  const std::vector<WeightSpec> specs = WeightSpecs(config);
  for (size_t i = 0; i < specs.size(); ++i) {
    const std::span values(reinterpret_cast<float*>(weights[i].mutable_data()),
                           weights[i].element_count());
    if (specs[i].dims.size() == 1) std::ranges::fill(values, specs[i].is_gain ? 1 : 0);
    if (!specs[i].name.ends_with("c_proj.weight")) continue;
    for (float& value : values) value *= residual_scale;
  }
  return weights;
}

std::vector<Shape> WeightShapes(std::span<const Tensor> weights) {
  std::vector<Shape> shapes;
  for (const Tensor& weight : weights) shapes.push_back(weight.shape());
  return shapes;
}

std::vector<Shape> WeightShapes(const Gpt2Config& config, ElementType type) {
  std::vector<Shape> shapes;
  for (const WeightSpec& spec : WeightSpecs(config)) {
    shapes.push_back(Shape::Array(type, spec.dims));
  }
  return shapes;
}

}  // namespace systola::models
