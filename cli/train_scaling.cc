#include "cli/train_scaling.h"

#include <optional>
#include <vector>

#include "cli/pod_choice.h"
#include "cli/pod_report.h"
#include "cli/profile_files.h"
#include "cli/profile_subject.h"
#include "cli/progress.h"
#include "cli/settings.h"
#include "driver/diagnosis.h"
#include "models/train/scaling.h"
#include "profiler/step_order.h"

namespace systola::cli {
namespace {

// `alone` is the step of a single device that never waits.
Json ResultOf(const models::ScalingPoint& point, const models::Recipe& recipe, double alone) {
  const isa::Executable& executable = *point.program.executable();
  Report pod;
  AddPod(executable, {.device = point.step}, pod);
  Json result = {{"workload", "train"},
                 {"value", nullptr},
                 {"unit", "tokens/s"},
                 {"device_value", recipe.tokens_per_step() / point.step_seconds},
                 {"devices", recipe.devices},
                 {"device_seconds", point.step_seconds},
                 {"efficiency", alone / point.step_seconds},
                 {"limit", point.limit},
                 {"host_seconds", point.host_seconds},
                 {"fits", HbmExcess(executable) == 0}};
  result.update(pod.json);
  return result;
}

std::vector<std::string> RowOf(const Json& result, const Cost& step) {
  return {result.contains("pod") ? result["pod"]["topology"].get<std::string>() : "",
          result["devices"].dump(),
          FormatRate(result["device_value"]),
          FormatPercent(result["efficiency"]),
          result["limit"].get<std::string>(),
          FormatSeconds(result["device_seconds"]),
          FormatSeconds(step.seconds - step.exposed_link_seconds),
          FormatSeconds(step.link_seconds),
          FormatSeconds(step.exposed_link_seconds),
          FormatSeconds(result["host_seconds"]),
          result["fits"].get<bool>() ? "yes" : "no"};
}

}  // namespace

absl::Status AddTrainScaling(const Options& options, const Chip& chip,
                             const models::Gpt2Config& config, models::WorkloadSize size,
                             Report& report) {
  const Progress progress("estimating training");
  ASSIGN_OR_RETURN(
      models::Recipe recipe,
      models::Settle({.batch = size.batch, .sequence = size.sequence}, config.context));
  CompileOptions compile = SessionOptionsOf(options, chip).compile;
  ASSIGN_OR_RETURN(const Program single, models::CompileTrainLoop(config, recipe, compile));
  const double alone = models::StepCost(single).seconds;
  const double host_seconds = models::MeasureHostSeconds(config, recipe);

  ASSIGN_OR_RETURN(std::vector<PodOptions> pods, ChoosePods(options));
  if (pods.empty()) pods = {{.devices = 1}};
  std::vector<std::vector<std::string>> rows = {{"topology", "devices", "tokens/s", "efficiency",
                                                 "limit", "step", "compute", "links", "exposed",
                                                 "host", "fits"}};
  std::optional<profiler::Subject> subject;
  for (const PodOptions& pod : pods) {
    ASSIGN_OR_RETURN(const isa::Pod whole, WholePod(pod, chip));
    recipe.devices = whole.devices();
    compile.pod = pod;
    ASSIGN_OR_RETURN(
        const models::ScalingPoint point,
        models::EstimateTraining(config, recipe, compile, FeedsOf(options), host_seconds));
    const Json result = ResultOf(point, recipe, alone);
    rows.push_back(RowOf(result, point.step));
    report.json["results"].push_back(result);
    if (!options.wants_profile()) continue;
    subject = SubjectOf(
        absl::StrCat("bench train, ", size.batch, " x ", size.sequence, " tokens a device"),
        point.program, profiler::TimelineBehind(point.infeed, *point.program.executable()));
    subject->tokens_per_step = recipe.tokens_per_step();
  }
  report.Line("times", absl::StrCat("modelled for ", Printable(chip.name()),
                                    "; the host's tokenising is timed on this CPU"));
  report.Line("limit",
              "the busiest of the links, the host and compute, which is all that the chip "
              "does, its HBM traffic included");
  AddAccuracy(chip, report);
  report.Table(rows, "lrrrlrrrrrl");
  return subject ? WriteProfileFiles(options, *subject, report) : absl::OkStatus();
}

}  // namespace systola::cli
