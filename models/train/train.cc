#include "models/train/train.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <utility>

#include "infeed/feed_session.h"
#include "models/data/pipeline.h"
#include "models/train/validator.h"

namespace systola::models {
namespace {

bool IsDue(int64_t step, int64_t period) { return period > 0 && step % period == 0; }

// They would not if only some of them could see the checkpoint.
absl::Status CheckRanksAgree(Ranks& ranks, const TrainState& state) {
  std::vector<std::array<int64_t, 2>> starts(ranks.count());
  starts[ranks.rank()] = {state.step, Checksum(state.weights)};
  ranks.ShareEntries(reinterpret_cast<std::byte*>(starts.data()), ranks.count(), sizeof(starts[0]));
  if (std::ranges::count(starts, starts[0]) == ranks.count()) return absl::OkStatus();
  return Error("error: the ranks would start from different weights or steps\n",
               "hint: put --model and --output where every machine sees the same files");
}

class Run {
 public:
  Run(RunRecord record, Trainer trainer, DataPipeline pipeline, const TrainOptions& options)
      : options_(options),
        record_(std::move(record)),
        recipe_(record_.recipe),
        trainer_(std::move(trainer)),
        pipeline_(std::move(pipeline)),
        step_seconds_(StepCost(trainer_.program()).seconds),
        result_{.first_step = trainer_.step() + 1, .saved_step = trainer_.step()} {}

  absl::StatusOr<TrainResult> Finish() {
    FeedSession session(MakeFeeds());
    session_ = &session;
    while (trainer_.step() < recipe_.steps && !last_.stop_requested) {
      last_outfeed_ = WallNow();
      ASSIGN_OR_RETURN(const Timeline timeline, trainer_.RunUntil(EndOfCall(), session.feeds()));
      AddCall(result_.timeline, timeline);
      RETURN_IF_ERROR(AfterCall());
    }
    RETURN_IF_ERROR(CheckData());
    result_.program = trainer_.program();
    result_.timeline.infeed = session.Report();
    return std::move(result_);
  }

  std::optional<Validator> validator;
  std::optional<CheckpointWriter> writer;

 private:
  Feeds MakeFeeds() {
    Feeds feeds = pipeline_.Feed(options_.feeds);
    feeds.source = [this, rows = std::move(feeds.source)](int64_t index) {
      auto batch = rows(index);
      if (!batch.ok() || !*batch) return batch;
      // An infeed that failed would lose the device's state, so the last good batch ends the call.
      const absl::Status next = pipeline_.CheckNext();
      if (!next.ok()) {
        data_failure_ = next;
        good_batches_ = index + 1;
      }
      *batch = trainer_.Infeed((**batch)[0], !next.ok() || options_.should_stop());
      return batch;
    };
    // Every rank makes all the rows, where a real host would make only its own devices'.
    feeds.work = [work = std::move(feeds.work), share = trainer_.share()] {
      HostWork all = work();
      HostWork own{.spans = std::move(all.spans)};
      own.cpu.Add(all.cpu, share);
      return own;
    };
    feeds.sink = [this](const std::vector<Tensor>& batch) {
      last_ = StepMetrics::FromOutfeed(batch);
      const int64_t step = result_.first_step + std::ssize(result_.losses);
      result_.losses.push_back(last_.loss);
      const double now = WallNow();
      const Elapsed elapsed = {now - std::exchange(last_outfeed_, now), step_seconds_};
      options_.on_step({step, last_, elapsed, session_->queued()});
      return absl::OkStatus();
    };
    return feeds;
  }

  // The loop returns to the host for each validation and each checkpoint.
  int64_t EndOfCall() const {
    const int64_t step = trainer_.step();
    int64_t end = std::min(recipe_.steps, step + options_.steps_per_loop);
    for (const int64_t period : {validator ? recipe_.validate_every : 0,
                                 options_.output.empty() ? 0 : recipe_.save_every}) {
      if (period > 0) end = std::min(end, RoundUp(step + 1, period));
    }
    return end;
  }

  absl::Status AfterCall() {
    const int64_t step = trainer_.step();
    RETURN_IF_ERROR(CheckFinite("loss", last_.loss));
    RETURN_IF_ERROR(CheckFinite("norm of the gradients", last_.gradient_norm));
    const bool is_last = step == recipe_.steps;
    if (validator && (is_last || IsDue(step, recipe_.validate_every))) {
      ASSIGN_OR_RETURN(const double loss, validator->Loss(trainer_.State().weights));
      RETURN_IF_ERROR(CheckFinite("validation loss", loss));
      options_.on_validation(result_.validations.emplace_back(step, loss));
    }
    const bool saves = is_last || last_.stop_requested || IsDue(step, recipe_.save_every);
    if (!saves || options_.output.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(record_.position, pipeline_.PositionAfter(std::ssize(result_.losses)));
    if (writer) RETURN_IF_ERROR(writer->Write(record_, trainer_.State()));
    result_.saved_step = step;
    return absl::OkStatus();
  }

  // Bad data that the run did not need is no error.
  absl::Status CheckData() const {
    if (trainer_.step() == recipe_.steps || std::ssize(result_.losses) != good_batches_) {
      return absl::OkStatus();
    }
    if (options_.output.empty()) return data_failure_;
    return Error(data_failure_.message(), "\nnote: ", options_.output, " holds step ",
                 result_.saved_step,
                 ", the last before this; mend the data, and resume with --accept-changed-data");
  }

  absl::Status CheckFinite(std::string_view what, double value) const {
    if (std::isfinite(value)) return absl::OkStatus();
    return Error("error: training diverged: at step ", trainer_.step(), " the ", what, " is ",
                 std::isnan(value) ? "NaN" : "infinite", "; ",
                 result_.saved_step == 0
                     ? "nothing was saved"
                     : absl::StrCat(options_.output, " still holds step ", result_.saved_step),
                 "\nhint: start a new run with a lower --learning-rate or more --warmup-steps");
  }

  const TrainOptions& options_;
  RunRecord record_;
  const Recipe& recipe_;
  Trainer trainer_;
  DataPipeline pipeline_;
  const double step_seconds_;
  FeedSession* session_ = nullptr;
  // The source's thread sets these once, in this order.
  absl::Status data_failure_;
  std::atomic<int64_t> good_batches_ = -1;
  // During a call, the sink's thread owns the next three.
  TrainResult result_;
  StepMetrics last_;
  double last_outfeed_ = 0;
};

}  // namespace

absl::StatusOr<TrainResult> Train(Snapshot start, const TrainOptions& options) {
  const Recipe recipe = start.record.recipe;
  Ranks* ranks = recipe.devices > 1 ? options.session.run.ranks.get() : nullptr;
  if (ranks != nullptr) RETURN_IF_ERROR(CheckRanksAgree(*ranks, start.state));
  if (start.state.step >= recipe.steps) {
    return TrainResult{.first_step = start.state.step + 1, .saved_step = start.state.step};
  }
  ASSIGN_OR_RETURN(DataPipeline pipeline,
                   DataPipeline::Open({.files = {recipe.data, recipe.field},
                                       .batch = recipe.rows_per_step(),
                                       .sequence = recipe.sequence,
                                       .seed = recipe.seed,
                                       .shuffle = !recipe.no_shuffle,
                                       .accept_changed_files = options.accept_changed_data,
                                       .workers = options.data_workers,
                                       .prefetch = options.feeds.queue_depth > 0},
                                      start.tokenizer, start.record.position));
  ASSIGN_OR_RETURN(Trainer trainer, Trainer::Create(start.config, recipe, options.session));
  trainer.Load(std::move(start.state));
  Run run(std::move(start.record), std::move(trainer), std::move(pipeline), options);
  if (!recipe.validation_data.empty()) {
    ASSIGN_OR_RETURN(run.validator,
                     Validator::Create(start.config, start.tokenizer, recipe, options.session));
  }
  if (!options.output.empty() && (ranks == nullptr || ranks->rank() == 0)) {
    ASSIGN_OR_RETURN(run.writer,
                     CheckpointWriter::Open(options.output, start.config, std::move(start.files)));
  }
  options.on_ready();
  return run.Finish();
}

}  // namespace systola::models
