#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "cli/infeed_report.h"
#include "cli/job.h"
#include "cli/pod_report.h"
#include "cli/profile_files.h"
#include "cli/profile_subject.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "cli/settings_file.h"
#include "cli/train_hardware.h"
#include "cli/train_progress.h"
#include "cli/train_signals.h"
#include "models/data/data_file.h"
#include "models/folder.h"
#include "models/train/start.h"
#include "models/train/train.h"
#include "systolic/kernels/workers.h"

namespace systola::cli {
namespace {

void AddRecipeFlags(Flags& flags, models::Recipe& recipe) {
  for (const models::RecipeField& field : models::RecipeFields()) {
    if (field.help.empty()) continue;
    const std::string name = absl::StrCat("--", field.name);
    const std::string help(field.help);
    const auto add = [&]<typename T>(T models::Recipe::* member) {
      if constexpr (std::is_same_v<T, bool>) {
        return flags.Switch(name, &(recipe.*member), help);
      } else {
        return flags.Value(name, std::string(field.value_name), &(recipe.*member), help);
      }
    };
    Flag flag = std::visit(add, field.member);
    if (field.most > 0) flag.Between(field.least, field.most);
  }
}

class TrainCommand final : public Command {
 public:
  Help help() const override {
    return {"train", "Train a GPT-2 through the infeed loop",
            "--model examples/tiny-gpt2.json --data LICENSE --steps 300 --output tiny\n\n"
            "If --output holds a checkpoint, the run resumes from it, with its settings."};
  }

  void AddFlags(Flags& flags) override {
    flags.Value("--model", "M", &request_.model,
                "A folder, a Hugging Face name, or a config.json for new weights");
    flags.Value("--tokenizer", "M", &request_.tokenizer,
                "A folder or name to take it from (default: the model's, or learnt from the data)");
    flags.Value("--output", "DIR", &request_.output, "For checkpoints (default: save nothing)");
    flags.Value("--config", "FILE", &config_, "YAML with any of these settings; flags win");
    AddRecipeFlags(flags, request_.recipe);
    flags.Switch("--accept-changed-data", &train_.accept_changed_data,
                 "Resume at the same place in data that has been mended or added to");
    flags
        .Value("--steps-per-loop", "N", &train_.steps_per_loop,
               "The most steps in one call of the device (default: 100)")
        .Between(1, 1e9);
    flags
        .Value("--log-every", "N", &log_every_,
               "Steps between printed lines; 0 is none (default: 10)")
        .Between(0, 1e9);
    flags.Value("--dump", "DIR", &options.dump, "The HLO after each pass, and the kernels");
    AddProfileFlags(flags, options);
    AddPodFlags(flags, options);
    AddQueueFlags(flags, options);
    AddCompileFlags(flags, options);
    AddEngineFlags(flags, options);
  }

  absl::Status FillInFlags(Flags& flags) override {
    return config_.empty() ? absl::OkStatus() : ReadSettingsFile(config_, flags);
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(CheckProfile());
    names_pod_ = options.given.contains("--devices") || options.given.contains("--topology");
    std::optional<models::Snapshot> stored;
    if (!request_.output.empty()) {
      ASSIGN_OR_RETURN(stored, models::ReadSnapshot(request_.output));
    }
    if (stored) RETURN_IF_ERROR(RestoreHardware(stored->record.recipe, request_.output, options));
    ASSIGN_OR_RETURN(const Chip chip, ChooseChip(options));
    request_.given = options.given;
    if (!options.precision.empty()) request_.recipe.precision = options.precision;
    RETURN_IF_ERROR(RecordHardware(options, request_));
    if ((request_.recipe.devices == 1 || !names_pod_) && !IsFirstRank()) return absl::OkStatus();
    std::vector<std::string> notices;
    ASSIGN_OR_RETURN(models::Snapshot start,
                     models::StartOrResume(request_, std::move(stored), notices));
    for (const std::string& notice : notices) std::cerr << notice << '\n';
    const models::Recipe recipe = start.record.recipe;
    options.precision = recipe.precision;
    std::vector<std::string> files = recipe.data;
    files.insert(files.end(), recipe.validation_data.begin(), recipe.validation_data.end());
    if (options.given.contains("--field")) std::cerr << models::UnusedFieldNotice(files);

    ASSIGN_OR_RETURN(const models::TrainResult result, Train(std::move(start), chip));
    Report report = ReportOf(result, recipe, chip);
    const absl::Status profiled = WriteProfile(result, recipe, report);
    report.Print(options.json);
    RETURN_IF_ERROR(profiled);
    // Under a launcher, a rank that died would take the one that saves with it.
    if (JobRanks() == nullptr) EndIfStopWasRequested();
    return absl::OkStatus();
  }

 private:
  absl::Status CheckProfile() const {
    if (options.wants_profile() && options.engine == "reference") {
      return BadUsage(
          "error: the reference engine keeps no account of its steps to profile\nhint: use the "
          "fast engine");
    }
    std::vector<std::string> inputs = request_.recipe.data;
    inputs.insert(inputs.end(), request_.recipe.validation_data.begin(),
                  request_.recipe.validation_data.end());
    inputs.insert(inputs.end(), {request_.model, config_});
    for (const std::string_view file :
         {models::kConfigFile, models::kTokenizerFile, models::kTokenizerConfigFile,
          models::kSpecialTokensFile, models::kVocabFile, models::kMergesFile,
          models::kAddedTokensFile, models::kWeightsFile}) {
      if (!request_.output.empty()) inputs.push_back(absl::StrCat(request_.output, "/", file));
    }
    return CheckProfileFiles(options, std::move(inputs), request_.output);
  }

  absl::Status WriteProfile(const models::TrainResult& result, const models::Recipe& recipe,
                            Report& report) const {
    if (!options.wants_profile()) return absl::OkStatus();
    if (!result.program) {
      std::cerr << "note: there was no step left to train, so no profile is written\n";
      return absl::OkStatus();
    }
    profiler::Subject subject =
        SubjectOf(absl::StrCat("train ", request_.model.empty() ? request_.output : request_.model,
                               " on ", recipe.batch, " x ", recipe.sequence, " tokens a device"),
                  *result.program, result.timeline);
    subject.tokens_per_step = recipe.tokens_per_step();
    subject.reader.flags = {"--steps-per-loop"};
    return WriteProfileFiles(options, subject, report);
  }

  absl::StatusOr<models::TrainResult> Train(models::Snapshot start, const Chip& chip) {
    TrainProgress progress(start.record.recipe, chip.name(), options.queue_depth,
                           options.json ? 0 : log_every_);
    train_.output = request_.output;
    train_.data_workers = std::min(options.host_workers, Workers(options.threads).count());
    train_.session = SessionOptionsOf(options, chip);
    if (!names_pod_ && start.record.recipe.devices > 1 && JobRanks() != nullptr) {
      std::cerr << "note: without --devices or --topology, the first rank runs every device\n";
      train_.session.run.ranks = nullptr;
    }
    train_.feeds = FeedsOf(options);
    train_.on_ready = CatchStopSignals;
    train_.should_stop = StopWasRequested;
    train_.on_step = [&](const models::StepReport& step) { progress.Show(step); };
    train_.on_validation = [&](const models::Validation& each) { progress.Show(each); };
    return models::Train(std::move(start), train_);
  }

  Report ReportOf(const models::TrainResult& result, const models::Recipe& recipe,
                  const Chip& chip) const {
    const int64_t count = std::ssize(result.losses);
    const int64_t step = result.first_step + count - 1;
    Report report{.text = options.json || log_every_ == 0 || count == 0 ? "" : "\n",
                  .json = {{"chip", chip.name()},
                           {"first_step", result.first_step},
                           {"step", step},
                           {"losses", result.losses},
                           {"validation", Json::array()},
                           {"wall_seconds", result.timeline.wall_seconds},
                           {"device_seconds", result.timeline.device.seconds}}};
    for (const models::Validation& each : result.validations) {
      report.json["validation"].push_back({{"step", each.step}, {"loss", each.loss}});
    }
    if (count > 0) {
      const double tokens = static_cast<double>(count) * recipe.tokens_per_step();
      const auto pace = [&](double seconds) {
        return absl::StrCat(FormatSeconds(seconds), ", ", FormatRate(tokens / seconds),
                            " tokens/s");
      };
      report.Line("steps", absl::StrCat(result.first_step, " to ", step, " of ", recipe.steps,
                                        step < recipe.steps ? "; stopped as asked" : ""));
      report.Line("loss",
                  absl::StrFormat("%.4f, from %.4f", result.losses.back(), result.losses[0]));
      report.Line("wall time", pace(result.timeline.wall_seconds));
      report.Line("device time", absl::StrCat(pace(result.timeline.device.seconds),
                                              ", modelled for ", chip.name()));
      AddAccuracy(chip, report);
      AddPod(*result.program->executable(), result.timeline, report);
    }
    report.Line("checkpoint",
                request_.output.empty()
                    ? "none, as there is no --output"
                    : absl::StrCat(Printable(request_.output), ", at step ", result.saved_step));
    if (result.timeline.infeed) AddInfeed(*result.timeline.infeed, report);
    return report;
  }

  models::TrainRequest request_;
  models::TrainOptions train_;
  std::string config_;
  int64_t log_every_ = 10;
  bool names_pod_ = false;  // Only then do other ranks take part.
};

}  // namespace

std::unique_ptr<Command> MakeTrain() { return std::make_unique<TrainCommand>(); }

}  // namespace systola::cli
