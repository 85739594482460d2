#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "cli/infeed_report.h"
#include "cli/pod_choice.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "driver/feed_io.h"
#include "driver/overlap.h"
#include "python/native/bindings.h"
#include "systolic/chip.h"

namespace systola::python {
namespace {

using cli::Options;

absl::StatusOr<Program> ProgramOf(isa::Executable stored, const Options& options) {
  ASSIGN_OR_RETURN(const cli::ChipChoice choice, cli::ChipChoice::Read(options));
  ASSIGN_OR_RETURN(const std::vector<cli::ChosenChip> chips, choice.Chips(stored.chip()));
  RETURN_IF_ERROR(cli::ChoosePods(options).status());
  CompileOptions compile = cli::CompileOptionsOf(options);
  compile.chip = chips[0].chip;
  return Program::Load(std::move(stored), compile);
}

Program Compile(const nb::bytes& text, const std::string& name, const Options& options) {
  isa::Executable stored;
  stored.mutable_source()->set_file_name(name);
  stored.mutable_source()->set_hlo_text(text.c_str(), text.size());
  *stored.mutable_chip() = ValueOf(FindChip(kDefaultChip));
  return ValueOf(WithoutGil([&] { return ProgramOf(std::move(stored), options); }));
}

Program Load(const std::string& path, const Options& options) {
  return ValueOf(WithoutGil([&]() -> absl::StatusOr<Program> {
    ASSIGN_OR_RETURN(isa::Executable stored, ReadProgramFile(path));
    return ProgramOf(std::move(stored), options);
  }));
}

std::vector<int> DonatedParameters(const Program& program) {
  const isa::Executable& executable = *program.executable();
  absl::flat_hash_set<int> written;
  for (const isa::Array& result : executable.results()) written.insert(result.buffer());
  std::vector<int> donated;
  for (int i = 0; i < executable.parameters_size(); ++i) {
    if (written.contains(executable.parameters(i).buffer())) donated.push_back(i);
  }
  return donated;
}

nb::list Notices(const Program& program) {
  nb::list notices;
  for (const std::string& notice : program.executable()->notices()) notices.append(Text(notice));
  return notices;
}

// The device's side of a loop in which the host takes `host_seconds` over each batch.
Timeline Overlap(const Program& program, double host_seconds, int64_t batch_bytes, int queue_depth,
                 int host_workers) {
  Timeline timeline = program.Estimate();
  const int devices = program.devices();
  timeline.infeed = ValueOf(PredictOverlap(
      program, {.queue_depth = queue_depth, .host_workers = host_workers},
      {.host_seconds = host_seconds / devices, .batch_bytes = batch_bytes / devices}));
  return timeline;
}

std::pair<nb::str, nb::str> ReportOf(const Program& program, const Timeline& timeline,
                                     int kernels) {
  cli::Report report;
  if (timeline.wall_seconds > 0) {
    report.json["wall_seconds"] = timeline.wall_seconds;
    report.Line("wall time", FormatSeconds(timeline.wall_seconds));
  }
  cli::AddDeviceSummary(*program.executable(), timeline, report);
  cli::AddKernels(*program.executable(), timeline, kernels, report);
  if (timeline.infeed) cli::AddInfeed(*timeline.infeed, report);
  return {Text(report.text),
          Text(report.json.dump(-1, ' ', false, cli::Json::error_handler_t::replace))};
}

}  // namespace

void BindPrograms(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("chip", &Options::chip)
      .def_rw("settings", &Options::chip_settings)
      .def_rw("precision", &Options::precision)
      .def_rw("given", &Options::given)
      .def_rw("devices", &Options::devices)
      .def_rw("topology", &Options::topology)
      .def_rw("engine", &Options::engine)
      .def_rw("threads", &Options::threads)
      .def_rw("ignore_memory_limit", &Options::ignore_memory_limit);

  const nb::class_<Timeline> timeline(module, "Timeline");

  nb::class_<Program>(module, "Program")
      .def_static("compile", Compile)
      .def_static("load", Load)
      .def("save",
           [](const Program& program, const std::string& path) {
             Check(WithoutGil([&] { return program.Save(path); }));
           })
      .def("name",
           [](const Program& program) { return Text(program.executable()->source().file_name()); })
      .def("hlo",
           [](const Program& program) { return Text(program.executable()->source().hlo_text()); })
      .def("devices", &Program::devices)
      .def("notices", Notices)
      .def("parameters", &Program::parameter_shapes)
      .def("results", &Program::result_shapes)
      .def("donated", DonatedParameters)
      .def("infeed", [](const Program& program) { return ValueOf(InfeedShapes(program)); })
      .def("outfeed", [](const Program& program) { return ValueOf(OutfeedShapes(program)); })
      .def("estimate",
           [](const Program& program, int64_t trip_count) {
             return WithoutGil([&] { return Estimate(*program.executable(), trip_count); });
           })
      .def("overlap", Overlap)
      .def("report", ReportOf);
}

}  // namespace systola::python
