#include <algorithm>

#include "absl/strings/match.h"
#include "cli/bench_matmul.h"
#include "cli/commands.h"
#include "cli/infeed_report.h"
#include "cli/job.h"
#include "cli/pod_choice.h"
#include "cli/pod_report.h"
#include "cli/profile_files.h"
#include "cli/profile_subject.h"
#include "cli/progress.h"
#include "cli/quantization.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "cli/train_scaling.h"
#include "models/session/perplexity.h"
#include "models/session/quantize.h"
#include "models/session/workloads.h"
#include "models/train/model_files.h"
#include "models/train/workload.h"
#include "systolic/kernels/simd_target.h"
#include "systolic/kernels/workers.h"

namespace systola::cli {
namespace {

using models::Rate;

constexpr int64_t kPrefillTokens = 512;
constexpr int64_t kDecodeTokens = 128;

struct Bench {
  std::vector<Rate> rates;
  std::optional<InfeedReport> infeed;
  std::string subject;
  std::optional<models::TrainRate> training;
  int64_t last_step_tokens = 0;  // Of the workload that ran last, which is the one profiled.
  Report quantization;
};

class BenchCommand final : public Command {
 public:
  Help help() const override {
    return {"bench", "Time GPT-2 on both clocks, with infeed overlap",
            "--workload prefill --batch 2 --sequence 256"};
  }

  void AddFlags(Flags& flags) override {
    flags.Value("--workload", "NAME", &workload_, "Just one (default: prefill, decode and infeed)")
        .OneOf({"prefill", "decode", "infeed", "train", "matmul"});
    flags.Value("--model", "M", &model_,
                "A folder, a Hugging Face name, or a config.json for random weights (default: "
                "GPT-2 small's)");
    flags.Value("--batch", "B", &batch_, "Sequences at once (default: 1, and 4 for train)")
        .Between(1, 65536);
    flags
        .Value("--sequence", "S", &sequence_,
               "Tokens in a prefill (default: 512), decoded (128), or trained on (256)")
        .Between(1, 1e9);
    flags.Value("--size", "M,K,N", &size_, "Of the matmul (default: four usual ones)");
    AddQuantizeFlag(flags, quantize_);
    flags.Value("--data", "FILE", &data_.paths, "Text for the perplexity (default: a built-in one)")
        .Needs("--quantize");
    AddPodFlags(flags, options);
    flags.Switch("--estimate-only", &options.estimate_only,
                 "Only the modelled rate, for each pod of a list in --topology or --devices");
    AddSeed(flags, options, "For the random weights (default: 0)");
    AddKernelsFlag(flags, options);
    flags.Value("--dump", "DIR", &options.dump, "The HLO after each pass, and the kernels");
    AddProfileFlags(flags, options);
    AddQueueFlags(flags, options);
    AddCompileFlags(flags, options);
    AddEngineFlags(flags, options);
  }

  absl::Status Run() override {
    ASSIGN_OR_RETURN(const Chip chip, ChooseChip(options));
    RETURN_IF_ERROR(CheckFlagsSuitWorkload());
    RETURN_IF_ERROR(CheckProfile());
    const int threads = Workers(RunOptionsOf(options).threads).count();
    Report report{
        .json = {{"chip", chip.name()}, {"simd", CurrentSimdTarget()}, {"threads", threads}}};
    if (workload_ == "matmul" || options.estimate_only) {
      RETURN_IF_ERROR(workload_ == "matmul" ? BenchMatmuls(options, chip, size_, report)
                                            : EstimateTraining(chip, report));
      report.Print(options.json);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const int devices, CountDevices(options, chip));
    if (devices == 1 && !IsFirstRank()) return absl::OkStatus();
    models::SessionOptions session = SessionOptionsOf(options, chip);
    std::optional<std::pair<Program, Timeline>> last_run;
    if (options.wants_profile()) {
      session.run.observer = [&](const Program& program, const Timeline& timeline) {
        last_run.emplace(program, timeline);
      };
    }
    ASSIGN_OR_RETURN(const Bench bench, BenchModel(session, devices));
    report.text = absl::StrCat(bench.subject, "\n");
    if (bench.infeed) {
      report.Line("host",
                  "a stand-in that tokenises a built-in text; `systola overlap` judges the input "
                  "pipeline on your data");
    }
    AddAccuracy(chip, report);
    if (bench.training)
      AddPod(*bench.training->program.executable(), bench.training->timeline, report);
    std::vector<std::vector<std::string>> rows = {
        {"workload", absl::StrCat("wall clock (", CurrentSimdTarget(), " x ", threads, ")"),
         absl::StrCat("modelled ", chip.name()), ""}};
    for (const Rate& rate : bench.rates) {
      rows.push_back({rate.workload, FormatRate(rate.wall), FormatRate(rate.device), rate.unit});
    }
    report.Table(rows, "lrrl");
    report.json["results"] = ToJson(bench.rates);
    if (!quantize_.empty()) absl::StrAppend(&report.text, "\n", bench.quantization.text);
    report.json.update(bench.quantization.json);
    if (bench.infeed) AddInfeed(*bench.infeed, report);
    if (bench.training) {
      AddKernels(*bench.training->program.executable(), bench.training->timeline, options.kernels,
                 report);
    }
    if (last_run) {
      profiler::Subject subject =
          SubjectOf(absl::StrCat("bench ", bench.rates.back().workload, ": ", bench.subject),
                    last_run->first, last_run->second);
      subject.tokens_per_step = static_cast<double>(bench.last_step_tokens);
      if (!bench.training && quantize_.empty()) subject.reader.flags = {"--quantize"};
      RETURN_IF_ERROR(WriteProfileFiles(options, subject, report));
    }
    report.Print(options.json);
    return absl::OkStatus();
  }

 private:
  absl::Status CheckFlagsSuitWorkload() const {
    constexpr std::pair<const char*, std::string_view> kOnlyFor[] = {
        {"--size", "matmul"},
        {"--devices", "matmul or train"},
        {"--topology", "matmul or train"},
        {"--estimate-only", "matmul or train"},
        {"--kernels", "train"}};
    if (!quantize_.empty() && (workload_ == "train" || workload_ == "matmul")) {
      return BadUsage(
          "error: --quantize is for inference\nhint: leave it out, or choose --workload prefill, "
          "decode or infeed");
    }
    for (const auto& [flag, workloads] : kOnlyFor) {
      const bool suits = !workload_.empty() && absl::StrContains(workloads, workload_);
      if (suits || !options.given.contains(flag)) continue;
      return BadUsage("error: ", flag, " does not apply to this workload\nhint: add --workload ",
                      workloads);
    }
    return absl::OkStatus();
  }

  absl::Status CheckProfile() const {
    ASSIGN_OR_RETURN(const std::vector<PodOptions> pods, ChoosePods(options));
    if (pods.size() <= 1 || !options.wants_profile()) return CheckProfileFiles(options, {model_});
    return BadUsage(
        "error: a profile is of one pod\nhint: profile each by itself, and compare two with "
        "`systola diff`");
  }

  absl::StatusOr<Bench> BenchModel(const models::SessionOptions& session, int devices) const {
    ASSIGN_OR_RETURN(models::Checkpoint model, model_.empty()
                                                   ? models::RandomCheckpoint({}, options.seed)
                                                   : models::ModelToTime(model_, options.seed));
    if (workload_ == "train") return BenchTraining(std::move(model), devices, session);
    return quantize_.empty() ? BenchInference(model, session)
                             : BenchQuantized(std::move(model), session);
  }

  absl::StatusOr<Bench> BenchQuantized(models::Checkpoint model,
                                       const models::SessionOptions& session) const {
    ASSIGN_OR_RETURN(const std::vector<int32_t> ids,
                     models::PerplexityTokens(model.tokenizer, data_));
    const auto perplexity = [&] {
      const Progress progress("measuring perplexity");
      return models::Perplexity(model, ids, session);
    };
    ASSIGN_OR_RETURN(const double stored_perplexity, perplexity());
    ASSIGN_OR_RETURN(const Bench stored, BenchInference(model, session));
    ASSIGN_OR_RETURN(model, models::QuantizeToInt8(std::move(model), session.run.threads));
    ASSIGN_OR_RETURN(const double quantized_perplexity, perplexity());
    ASSIGN_OR_RETURN(Bench bench, BenchInference(model, session));
    absl::StrAppend(&bench.subject, ", ", quantize_, " weights");
    AddQuantizationChange(quantize_, {stored.rates, stored_perplexity},
                          {bench.rates, quantized_perplexity}, std::ssize(ids),
                          data_.paths.empty() ? "the built-in text" : "your data",
                          bench.quantization);
    if (model_.empty() || models::IsBareConfig(model_)) {
      bench.quantization.text +=
          "\nThe weights are random, so the perplexity means nothing: give --model a trained "
          "one.\n";
    }
    return bench;
  }

  absl::StatusOr<Bench> BenchInference(const models::Checkpoint& model,
                                       const models::SessionOptions& session) const {
    const int64_t context = model.config.context;
    const models::WorkloadSize prefill{batch_,
                                       sequence_.value_or(std::min(kPrefillTokens, context))};
    // On its own, decode takes --sequence as it is; beside a prefill that long, as much as fits.
    const int64_t room = std::max<int64_t>(context - models::kDecodePrompt, 1);
    const models::WorkloadSize decode{batch_,
                                      workload_ == "decode" && sequence_
                                          ? *sequence_
                                          : std::min(sequence_.value_or(kDecodeTokens), room)};
    Bench bench{.subject = absl::StrCat(ModelName(), ", batch ", batch_)};
    const int64_t decoded = decode.sequence > 1 ? 1 : models::kDecodePrompt;
    bench.last_step_tokens = batch_ * (workload_ == "decode" ? decoded : prefill.sequence);
    const auto wanted = [&](std::string_view name) {
      return workload_.empty() || workload_ == name;
    };
    if (wanted("prefill")) {
      const Progress progress("timing prefill");
      ASSIGN_OR_RETURN(bench.rates.emplace_back(), models::TimePrefill(model, prefill, session));
      absl::StrAppend(&bench.subject, ", prefill of ", prefill.sequence, " tokens");
    }
    if (wanted("decode")) {
      const Progress progress("timing decode");
      ASSIGN_OR_RETURN(bench.rates.emplace_back(), models::TimeDecode(model, decode, session));
      absl::StrAppend(&bench.subject, ", decode of ", decode.sequence, " tokens");
    }
    if (wanted("infeed")) {
      const Progress progress("timing a stream of prefills");
      ASSIGN_OR_RETURN(const models::StreamRate stream,
                       models::TimePrefillStream(model, prefill, FeedsOf(options), session));
      bench.rates.push_back(stream.rate);
      bench.infeed = stream.infeed;
    }
    return bench;
  }

  absl::StatusOr<Bench> BenchTraining(models::Checkpoint model, int devices,
                                      const models::SessionOptions& session) const {
    const models::WorkloadSize size = TrainSize(model.config);
    const Progress progress("timing training");
    ASSIGN_OR_RETURN(
        const models::TrainRate rate,
        models::TimeTraining(std::move(model), size, devices, FeedsOf(options), session));
    return Bench{{rate.stream.rate},
                 rate.stream.infeed,
                 TrainSubject(size),
                 rate,
                 size.batch * size.sequence * devices};
  }

  absl::Status EstimateTraining(const Chip& chip, Report& report) const {
    models::Gpt2Config config;
    if (!model_.empty()) {
      ASSIGN_OR_RETURN(const std::string path, models::ConfigPath(model_));
      ASSIGN_OR_RETURN(config, models::ReadGpt2Config(path));
    }
    report.text = TrainSubject(TrainSize(config)) + "\n";
    return AddTrainScaling(options, chip, config, TrainSize(config), report);
  }

  models::WorkloadSize TrainSize(const models::Gpt2Config& config) const {
    return {options.given.contains("--batch") ? batch_ : models::kTrainSize.batch,
            sequence_.value_or(std::min(models::kTrainSize.sequence, config.context))};
  }

  std::string TrainSubject(models::WorkloadSize size) const {
    return absl::StrCat(ModelName(), ", training on ", size.batch, " x ", size.sequence,
                        " tokens a device");
  }

  std::string ModelName() const {
    return model_.empty() ? "GPT-2 small with random weights" : model_;
  }

  std::string workload_;
  std::string size_;
  std::string model_;
  std::string quantize_;
  models::DataFiles data_;
  int64_t batch_ = 1;
  std::optional<int64_t> sequence_;
};

}  // namespace

std::unique_ptr<Command> MakeBench() { return std::make_unique<BenchCommand>(); }

}  // namespace systola::cli
