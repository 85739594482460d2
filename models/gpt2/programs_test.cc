#include "models/gpt2/programs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "hlo/evaluator/evaluator.h"
#include "hlo/verifier.h"
#include "models/gpt2/weights.h"
#include "tensor/random.h"
#include "tensor/testing.h"

namespace systola::models {
namespace {

using enum ElementType;
using Row = std::vector<double>;
using Tensors = std::vector<Tensor>;

const Gpt2Config kTiny = {
    .vocab_size = 11, .context = 7, .width = 6, .layers = 2, .heads = 2, .mlp_width = 5};
constexpr int64_t kBatch = 2;
const std::vector<int32_t> kRows[kBatch] = {{3, 10, 0, 3, 7}, {9, 1, 1, 4, 2}};

// Far wider than a new model's, so that every part of the pass shows in the logits.
Tensors StrongWeights(const Gpt2Config& config, ElementType type = kF32) {
  Tensors weights;
  for (const Shape& shape : WeightShapes(config, type)) {
    weights.push_back(RandomTensor(shape, weights.size(), -1, 1));
  }
  return weights;
}

// GPT-2 in plain loops and doubles, one token at a time.
class PlainGpt2 {
 public:
  PlainGpt2(const Gpt2Config& config, const Tensors& weights)
      : config_(config), history_(config.layers) {
    size_t i = 0;
    for (const WeightSpec& spec : WeightSpecs(config)) weights_[spec.name] = Doubles(weights[i++]);
  }

  Row NextLogits(int32_t id) {
    const int64_t width = config_.width;
    Row x(width);
    for (int64_t i = 0; i < width; ++i) {
      x[i] = weights_.at("wte.weight")[id * width + i] +
             weights_.at("wpe.weight")[history_[0].size() * width + i];
    }
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      const std::string block = absl::StrCat("h.", layer, ".");
      history_[layer].push_back(Linear(Norm(x, block + "ln_1"), block + "attn.c_attn"));
      AddTo(x, Linear(Attend(layer), block + "attn.c_proj"));
      Row inner = Linear(Norm(x, block + "ln_2"), block + "mlp.c_fc");
      for (double& value : inner) value *= Gate(value);
      AddTo(x, Linear(inner, block + "mlp.c_proj"));
    }
    x = Norm(x, "ln_f");
    const Row& head = weights_.at(config_.tie_word_embeddings ? "wte.weight" : "lm_head.weight");
    Row logits(config_.vocab_size);
    for (size_t i = 0; i < head.size(); ++i) logits[i / width] += head[i] * x[i % width];
    return logits;
  }

 private:
  static void AddTo(Row& sum, const Row& term) {
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += term[i];
  }

  double Gate(double x) const {
    if (config_.activation == Activation::kRelu) return x > 0 ? 1 : 0;
    if (config_.activation == Activation::kSilu) return 1 / (1 + std::exp(-x));
    if (config_.activation == Activation::kGeluErf) return std::erfc(-x / std::sqrt(2)) / 2;
    return (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * std::pow(x, 3)))) / 2;
  }

  Row Norm(Row x, const std::string& name) const {
    double mean = 0;
    double variance = config_.layer_norm_epsilon;
    for (const double value : x) mean += value / config_.width;
    for (const double value : x) variance += std::pow(value - mean, 2) / config_.width;
    for (size_t i = 0; i < x.size(); ++i) {
      x[i] = (x[i] - mean) / std::sqrt(variance) * weights_.at(name + ".weight")[i];
    }
    AddTo(x, weights_.at(name + ".bias"));
    return x;
  }

  Row Linear(const Row& x, const std::string& name) const {
    const Row& matrix = weights_.at(name + ".weight");
    Row y = weights_.at(name + ".bias");
    for (size_t i = 0; i < matrix.size(); ++i) y[i % y.size()] += x[i / y.size()] * matrix[i];
    return y;
  }

  Row Attend(int64_t layer) const {
    const int64_t size = config_.head_width();
    const double divisor = (config_.scale_attn_weights ? std::sqrt(size) : 1) *
                           (config_.scale_attn_by_inverse_layer_idx ? layer + 1 : 1);
    const Row& query = history_[layer].back();
    Row mixed(config_.width);
    for (int64_t first = 0; first < config_.width; first += size) {
      double total = 0;
      for (const Row& past : history_[layer]) {
        double score = 0;
        for (int64_t i = first; i < first + size; ++i) score += query[i] * past[config_.width + i];
        const double share = std::exp(score / divisor);
        total += share;
        for (int64_t i = first; i < first + size; ++i) {
          mixed[i] += share * past[2 * config_.width + i];
        }
      }
      for (int64_t i = first; i < first + size; ++i) mixed[i] /= total;
    }
    return mixed;
  }

  Gpt2Config config_;
  std::map<std::string, Row> weights_;
  std::vector<std::vector<Row>> history_;  // For each layer and token: query, key and value.
};

Tensor PlainLogits(const Gpt2Config& config, const Tensors& weights, int64_t position) {
  Row logits;
  for (const std::vector<int32_t>& row : kRows) {
    PlainGpt2 model(config, weights);
    for (int64_t i = 0; i < position; ++i) model.NextLogits(row[i]);
    for (const double logit : model.NextLogits(row[position])) logits.push_back(logit);
  }
  return Tensor::Of(kF32, {kBatch, config.vocab_size}, logits);
}

Tensor Ids(int64_t start, int64_t length) {
  Tensor ids(kS32, {kBatch, length});
  for (int64_t i = 0; i < kBatch * length; ++i) ids.Set(i, kRows[i / length][start + i % length]);
  return ids;
}

// So that the comparison can be tight: bf16 operands would hide small mistakes.
hlo::Module AtHighestPrecision(hlo::Module module) {
  Must(hlo::Verify(module));
  for (const auto& computation : module.computations) {
    for (const auto& instruction : computation->instructions) {
      if (instruction->opcode != hlo::Opcode::kDot) continue;
      instruction->attributes.Set(hlo::attr::kOperandPrecision,
                                  hlo::Precisions(2, hlo::Precision::kHighest));
    }
  }
  return module;
}

TEST(Gpt2Step, PrefillChunksAndDecodeMatchAPlainGpt2) {
  struct Chunk {
    int64_t start;
    int64_t length;
    int64_t last;
  };
  constexpr int64_t kCacheLength = 6;
  // The first is padded: the next one overwrites what follows its `last`.
  constexpr Chunk kChunks[] = {{0, 3, 1}, {2, 2, 1}, {4, 1, 0}};
  std::vector<std::pair<Gpt2Config, ElementType>> cases(4, {kTiny, kF32});
  cases[1].first.activation = Activation::kGeluErf;
  cases[1].first.scale_attn_by_inverse_layer_idx = true;
  cases[2].first.activation = Activation::kRelu;
  cases[2].first.scale_attn_weights = false;
  cases[2].second = kBf16;
  cases[3].first.activation = Activation::kSilu;
  cases[3].first.tie_word_embeddings = false;
  cases[3].first.layer_norm_epsilon = 0.1;
  cases[3].second = kF16;
  for (const auto& [config, type] : cases) {
    const Tensors weights = StrongWeights(config, type);
    Tensors caches;
    for (const Shape& shape : CacheShapes(config, {kBatch, 1, kCacheLength})) {
      caches.emplace_back(shape.type, shape.dims);
    }
    for (const auto& [start, length, last] : kChunks) {
      const hlo::Module module = AtHighestPrecision(Must(BuildGpt2Step(
          config, WeightShapes(weights), {kBatch, length, kCacheLength, start == 0})));
      Tensors arguments = weights;
      arguments.insert(arguments.end(), {Ids(start, length), Tensor::Scalar(kS32, start),
                                         Tensor::Scalar(kS32, last)});
      arguments.insert(arguments.end(), caches.begin(), caches.end());
      const Tensors results = Must(hlo::Evaluate(module, arguments));
      EXPECT_TRUE(
          Near({results.data(), 1}, Tensors{PlainLogits(config, weights, start + last)}, 2e-5))
          << "activation " << static_cast<int>(config.activation) << " from " << start;
      caches.assign(results.begin() + 1, results.end());
    }
  }
}

TEST(Gpt2Step, DonatesEachCacheToItsUpdateAndNamesItsOps) {
  const hlo::Module module = Must(BuildGpt2Step(kTiny, WeightShapes(kTiny, kF32), {1, 1, 4}));
  ASSERT_EQ(module.aliases.size(), 2 * kTiny.layers);
  for (const hlo::Alias& alias : module.aliases) {
    const hlo::Instruction* update = module.entry->root->operands[alias.output_path[0]];
    EXPECT_EQ(update->opcode, hlo::Opcode::kDynamicUpdateSlice);
    EXPECT_EQ(update->operands[0], module.entry->Parameters()[alias.parameter]);
    EXPECT_THAT(std::string(update->origin->op_name.view()),
                testing::MatchesRegex("h\\.[01]/attn/cache"));
  }
}

TEST(Gpt2Step, RefusesWhatDoesNotFit) {
  const std::vector<Shape> shapes = WeightShapes(kTiny, kF32);
  using testing::HasSubstr;
  EXPECT_THAT(MessageOf(BuildGpt2Step(kTiny, shapes, {0, 1, 1})), HasSubstr("batch size"));
  EXPECT_THAT(MessageOf(BuildGpt2Step(kTiny, shapes, {1, 1, 8})), HasSubstr("from 1 to 7"));
  EXPECT_THAT(MessageOf(BuildGpt2Step(kTiny, shapes, {1, 5, 4})), HasSubstr("from 1 to 4"));
  EXPECT_THAT(MessageOf(BuildGpt2Step(kTiny, {}, {})), HasSubstr("shapes"));
}

TEST(Gpt2PrefillLoop, OutfeedsTheLikeliestTokenOfEachRow) {
  constexpr int64_t kSteps = 3;
  constexpr int64_t kLength = 3;
  const Tensors weights = StrongWeights(kTiny);
  const hlo::Module module = AtHighestPrecision(
      Must(BuildGpt2PrefillLoop(kTiny, WeightShapes(weights), {kBatch, kLength, kSteps})));
  Row expected;
  for (int64_t step = 0; step < kSteps; ++step) {
    for (const std::vector<int32_t>& row : kRows) {
      PlainGpt2 model(kTiny, weights);
      Row logits;
      for (int64_t i = 0; i < kLength; ++i) logits = model.NextLogits(row[step + i]);
      expected.push_back(std::ranges::max_element(logits) - logits.begin());
    }
  }
  int64_t step = 0;
  Row chosen;
  const hlo::EvaluatorHooks hooks = {
      .infeed = [&](const hlo::Instruction&) { return Tensors{Ids(step++, kLength)}; },
      .outfeed =
          [&](const hlo::Instruction&, const Tensors& tokens) {
            for (const double token : Doubles(tokens.at(0))) chosen.push_back(token);
            return absl::OkStatus();
          }};
  Must(hlo::Evaluate(module, weights, hooks));
  EXPECT_EQ(chosen, expected);
}

}  // namespace
}  // namespace systola::models
