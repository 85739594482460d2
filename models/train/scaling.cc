#include "models/train/scaling.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/median.h"
#include "driver/overlap.h"
#include "infeed/replay.h"
#include "models/sample_text.h"
#include "models/session/workloads.h"

namespace systola::models {

double MeasureHostSeconds(const Gpt2Config& config, const Recipe& recipe) {
  constexpr int64_t kTokens = 16384;
  const Tokenizer tokenizer(LearnVocabulary(SampleText(), config.vocab_size));
  std::vector<double> times;
  for (int run = 0; run < 5; ++run) {
    const double start = ThreadCpuSeconds();
    SampleTokens(tokenizer, run, kTokens);
    times.push_back(ThreadCpuSeconds() - start);
  }
  return Median(times) / kTokens *
         static_cast<double>(recipe.accumulate * recipe.batch * (recipe.sequence + 1));
}

absl::StatusOr<ScalingPoint> EstimateTraining(const Gpt2Config& config, const Recipe& recipe,
                                              const CompileOptions& options, const Feeds& feeds,
                                              double host_seconds_per_batch) {
  ASSIGN_OR_RETURN(const Program program, CompileTrainLoop(config, recipe, options));
  ASSIGN_OR_RETURN(const InfeedReport infeed,
                   PredictOverlap(program, feeds,
                                  {.host_seconds = host_seconds_per_batch,
                                   .steps_per_loop = kStepsPerLoop,
                                   .source_feeds_all = false}));
  ScalingPoint point{
      .program = program,
      .step = StepCost(program),
      .host_seconds = infeed.device.host_seconds / static_cast<double>(infeed.batches),
      .step_seconds = Replay(infeed.events, feeds.queue_depth, feeds.host_workers).batch_seconds,
      .infeed = infeed};
  point.limit = std::max<std::pair<double, std::string_view>>(
                    {{point.step.seconds - point.step.exposed_link_seconds, "compute"},
                     {point.step.link_seconds, "links"},
                     {point.host_seconds, "host"}})
                    .second;
  return point;
}

}  // namespace systola::models
