#include <string>

#include "base/file.h"
#include "cli/profile_files.h"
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

Profile Make(const Program& program, const Timeline& timeline, double tokens, double host_bytes) {
  return WithoutGil([&] {
    const isa::Executable& executable = *program.executable();
    const bool is_predicted = timeline.infeed && timeline.wall_seconds == 0;
    profiler::Subject subject = cli::SubjectOf(
        executable.source().file_name(), program,
        is_predicted ? profiler::TimelineBehind(*timeline.infeed, executable) : timeline);
    subject.tokens_per_step = tokens;
    subject.host_arrays.argument_bytes = host_bytes / program.devices();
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
