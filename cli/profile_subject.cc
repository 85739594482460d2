#include "cli/profile_subject.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cli/report.h"
#include "profiler/json.h"

namespace systola::cli {

profiler::Subject SubjectOf(std::string title, const Program& program, Timeline timeline) {
  constexpr size_t kMostNotes = 5;
  profiler::Subject subject{std::move(title), program, std::move(timeline)};
  const Chip& chip = subject.chip();
  subject.notes.push_back(chip.checks().empty()
                              ? "This chip's clock is not checked against silicon."
                              : absl::StrCat("Against real chips of this kind, the mean error is ",
                                             MeanErrors(chip), "."));
  Report caveats;
  AddCaveats(subject.executable(), subject.timeline, caveats);
  for (const auto& [key, label] :
       {std::pair("assumed", "Assumed: "), std::pair("not_fully_counted", "Not fully counted: ")}) {
    const Json& all = caveats.json[key];
    for (size_t i = 0; i < std::min(all.size(), kMostNotes); ++i)
      subject.notes.push_back(profiler::Clipped(label + all[i].get<std::string>()));
    if (all.size() > kMostNotes)
      subject.notes.push_back(absl::StrCat(label, all.size() - kMostNotes, " more."));
  }
  return subject;
}

profiler::Subject SubjectOf(const Options& options, std::string_view command,
                            const Program& program, Timeline timeline) {
  const std::string name =
      std::filesystem::path(program.executable()->source().file_name()).filename();
  profiler::Subject subject =
      SubjectOf(absl::StrCat(command, " ", name), program, std::move(timeline));
  if (!options.resident) {
    subject.host_arrays = profiler::HostArrays::NotDonated(subject.executable());
    subject.reader.flags = {"--resident"};
  }
  return subject;
}

}  // namespace systola::cli
