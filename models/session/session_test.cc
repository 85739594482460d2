#include "models/session/session.h"

#include <cmath>

#include "models/gpt2/weights.h"
#include "models/session/generate.h"
#include "models/session/perplexity.h"
#include "models/session/quantize.h"
#include "models/session/workloads.h"
#include "tensor/testing.h"

namespace systola::models {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

const Checkpoint& Tiny() {
  static const auto* const kModel = new Checkpoint(Must(RandomCheckpoint({.vocab_size = 300,
                                                                          .context = 24,
                                                                          .width = 32,
                                                                          .layers = 2,
                                                                          .heads = 2,
                                                                          .bos_token_id = 7,
                                                                          .eos_token_ids = {}},
                                                                         1)));
  return *kModel;
}

absl::StatusOr<Generation> Continue(const Checkpoint& model, std::string_view prompt,
                                    int64_t tokens) {
  std::string streamed;
  ASSIGN_OR_RETURN(Generation generation,
                   Generate(model, prompt, tokens, {.temperature = 0}, {},
                            [&](std::string_view text) { streamed += text; }));
  EXPECT_EQ(streamed, generation.text);
  EXPECT_EQ(generation.text, model.tokenizer.Decode(generation.token_ids));
  return generation;
}

std::vector<Tensor> LogitsAfterDecoding(std::span<const int32_t> ids, size_t prompt_length,
                                        const SessionOptions& options,
                                        const Checkpoint& model = Tiny()) {
  Session session = Must(Session::Create(model, 1, prompt_length, ids.size(), options));
  Tensor logits = Must(session.Prefill(ids.first(prompt_length)));
  for (size_t i = prompt_length; i < ids.size(); ++i)
    logits = Must(session.Decode(ids.subspan(i, 1)));
  return {logits};
}

TEST(Session, DecodingGivesTheEvaluatorsBitsAndWhatPrefillWould) {
  const std::vector<int32_t> ids = {5, 250, 17, 3, 99, 4};
  const SessionOptions highest{.compile = {.precision = hlo::Precision::kHighest}};
  EXPECT_TRUE(SameBits(LogitsAfterDecoding(ids, 3, {}),
                       LogitsAfterDecoding(ids, 3, {.run = {.engine = Engine::kReference}})));
  EXPECT_TRUE(
      Near(LogitsAfterDecoding(ids, 2, highest), LogitsAfterDecoding(ids, 6, highest), 1e-5));
}

TEST(Session, SeesEveryEarlierTokenAsTheAttendedPartOfTheCacheGrows) {
  const Checkpoint model = Must(RandomCheckpoint(
      {.vocab_size = 300, .context = 200, .width = 8, .layers = 1, .heads = 2}, 1));
  const SessionOptions highest{.compile = {.precision = hlo::Precision::kHighest}};
  const std::vector<int32_t> ids = SampleTokens(model.tokenizer, 0, 200);
  Session session = Must(Session::Create(model, 1, 62, 200, highest));
  Must(session.Prefill(std::span(ids).first(62)));
  for (size_t length = 63; length <= 200; ++length) {
    const std::vector logits = {Must(session.Decode(std::span(ids).subspan(length - 1, 1)))};
    if (length % 64 > 1 && length < 200) continue;
    EXPECT_TRUE(Near(
        logits, LogitsAfterDecoding(std::span(ids).first(length), length, highest, model), 1e-6))
        << length;
  }
}

TEST(Quantize, GivesWhatTheRoundedWeightsWould) {
  for (const bool tied : {true, false}) {
    Gpt2Config config = Tiny().config;
    config.tie_word_embeddings = tied;
    Checkpoint rounded = Must(RandomCheckpoint(config, 2));
    const Checkpoint quantized = Must(QuantizeToInt8(rounded));
    auto next = quantized.weights.begin();
    for (Tensor& weight : rounded.weights) {
      const Tensor& integers = *next++;
      if (integers.shape().type != ElementType::kS8) continue;
      const Tensor& scales = *next++;
      double largest = 0;
      for (int64_t i = 0; i < weight.element_count(); ++i) {
        const double scale = scales.GetDouble(i % scales.element_count());
        ASSERT_NEAR(integers.GetDouble(i) * scale, weight.GetDouble(i), 0.5001 * scale);
        weight.SetDouble(i, integers.GetDouble(i) * scale);
        largest = std::max(largest, std::abs(integers.GetDouble(i)));
      }
      EXPECT_EQ(largest, 127);
    }
    EXPECT_EQ(quantized.weights.size() - rounded.weights.size(),
              4 * config.layers + (tied ? 1 : 2));
    const std::vector<int32_t> ids = {5, 250, 17, 3};
    const SessionOptions highest{.compile = {.precision = hlo::Precision::kHighest}};
    EXPECT_TRUE(Near(LogitsAfterDecoding(ids, 2, highest, quantized),
                     LogitsAfterDecoding(ids, 2, highest, rounded), 1e-5));
  }
}

TEST(Perplexity, IsOfEachNextTokenWithinWindowsOfTheContext) {
  const SessionOptions highest{.compile = {.precision = hlo::Precision::kHighest}};
  const std::vector<int32_t> ids = SampleTokens(Tiny().tokenizer, 0, 28);
  double nats = 0;
  for (size_t next = 1; next < ids.size(); ++next) {
    const size_t start = next > 24 ? 24 : 0;
    const std::vector<double> logits = Doubles(
        LogitsAfterDecoding(std::span(ids).subspan(start, next - start), next - start, highest)[0]);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit);
    nats += std::log(sum) - logits[ids[next]];
  }
  EXPECT_NEAR(Must(Perplexity(Tiny(), ids, highest)), std::exp(nats / 27), 1e-3);
}

TEST(Session, DecodesOnlyAfterAPrefillAndWithinItsCache) {
  const std::vector<int32_t> one = {1};
  Session session = Must(Session::Create(Tiny(), 1, 1, 2, {}));
  EXPECT_THAT(MessageOf(session.Decode(one)), HasSubstr("needs a prefill"));
  Must(session.Prefill(one));
  Must(session.Decode(one));
  EXPECT_THAT(MessageOf(session.Decode(one)), HasSubstr("cache of 2"));
}

TEST(Generate, StopsAtTheCountTheEndOfTextOrTheEndOfTheContext) {
  const Generation five = Must(Continue(Tiny(), "a", 5));
  EXPECT_THAT(five.token_ids, SizeIs(5));
  EXPECT_GT(five.decode.device_seconds, five.prefill.device_seconds);

  Checkpoint ending = Tiny();
  ending.config.eos_token_ids = {five.token_ids[0]};
  EXPECT_THAT(Must(Continue(ending, "a", 5)).token_ids, SizeIs(1));

  const Generation full = Must(Continue(Tiny(), "a", 1000));
  EXPECT_THAT(full.token_ids, SizeIs(23));
  EXPECT_THAT(full.notices, ElementsAre(HasSubstr("context of 24")));
}

TEST(Generate, AnswersAnEmptyPromptAndALongOne) {
  EXPECT_THAT(Must(Continue(Tiny(), "", 2)).prompt_ids, ElementsAre(7));
  EXPECT_THAT(MessageOf(Continue(Tiny(), std::string(24, '\x01'), 2)),
              HasSubstr("shorten the prompt to at most 23 tokens"));
}

TEST(Workloads, AStreamOfPrefillsCostsTheDeviceAboutWhatEachDoes) {
  const Rate prefill = Must(TimePrefill(Tiny(), {2, 16}, {}));
  const StreamRate stream = Must(TimePrefillStream(Tiny(), {2, 16}, {}, {}));
  EXPECT_EQ(stream.infeed.batches, 8);
  EXPECT_NEAR(8 * 32 / stream.infeed.device.compute_seconds / prefill.device, 1, 0.3);
  EXPECT_THAT(MessageOf(TimeDecode(Tiny(), {1, 17}, {})), HasSubstr("lower --sequence"));
}

}  // namespace
}  // namespace systola::models
