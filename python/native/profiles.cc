#include <string>

#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "cli/profile_subject.h"
#include "driver/host_memory.h"
#include "profiler/files.h"
#include "profiler/outputs.h"
#include "profiler/profile.h"
#include "profiler/step_order.h"
#include "python/native/bindings.h"

namespace systola::python {
namespace {

struct Profile {
  profiler::Json data;
};

// A result crosses only if it is read. A caller who keeps most arguments on the host is taken to
// read them all.
profiler::HostArrays HostArraysOf(const Program& program, double host_bytes) {
  const isa::Executable& executable = *program.executable();
  double all_bytes = 0;
  for (const isa::Array& parameter : executable.parameters())
    all_bytes += static_cast<double>(executable.buffers(parameter.buffer()).bytes());
  profiler::HostArrays arrays = profiler::HostArrays::NotDonated(executable);
  arrays.argument_bytes = host_bytes / program.devices();
  if (2 * arrays.argument_bytes > all_bytes || arrays.result_bytes == 0) return arrays;
  arrays.caveat = absl::StrCat("Its ", FormatBytes(arrays.result_bytes),
                               " of results are not counted: they cross only if you read them.");
  arrays.result_bytes = 0;
  return arrays;
}

Profile Make(const Program& program, const Timeline& timeline, double tokens, bool knows_arguments,
             double host_bytes) {
  return WithoutGil([&] {
    const isa::Executable& executable = *program.executable();
    const bool is_predicted = timeline.infeed && timeline.wall_seconds == 0;
    profiler::Subject subject = cli::SubjectOf(
        executable.source().file_name(), program,
        is_predicted ? profiler::TimelineBehind(*timeline.infeed, executable) : timeline);
    subject.tokens_per_step = tokens;
    subject.reader.uses_python = true;
    for (std::string& note : subject.notes)
      absl::StrReplaceAll({{"--trip-count", "trip_count"}}, &note);
    subject.host_arrays =
        knows_arguments
            ? HostArraysOf(program, host_bytes)
            : profiler::HostArrays{.caveat =
                                       "Not checked, as it is not known where the arguments are: "
                                       "give the arrays themselves to `profile`."};
    return Profile{profiler::MakeProfile(subject)};
  });
}

}  // namespace

void BindProfiles(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def_static("make", Make)
      .def("json", [](const Profile& profile) { return Text(profiler::ToText(profile.data)); })
      .def("page", [](const Profile& profile) { return Text(profiler::PageOf(profile.data)); })
      .def("text", [](const Profile& profile) { return Text(profiler::DigestOf(profile.data)); })
      .def("save", [](const Profile& profile,
                      const std::string& path) { Check(profiler::Save(profile.data, path)); })
      .def("save_trace",
           [](const Profile& profile, const std::string& path) {
             Check(WriteFile(path, profiler::TraceOf(profile.data)));
           })
      .def("save_tables", [](const Profile& profile, const std::string& folder) {
        Check(profiler::SaveTables(profile.data, folder));
      });
}

}  // namespace systola::python
