#include "profiler/profile.h"

#include "base/version.h"
#include "profiler/diagnoses/diagnoses.h"
#include "profiler/views.h"

namespace systola::profiler {

Json MakeProfile(const Subject& subject) {
  const Kernels kernels(subject);
  Json profile = {{"format", kProfileFormat},
                  {"format_version", kProfileVersion},
                  {"systola", kVersion},
                  {"title", Clipped(subject.title)},
                  {"chip", Clipped(subject.chip().name())}};
  // The object keeps its members in a vector, and would copy them all each time that it grew.
  profile.get_ref<Json::object_t&>().reserve(32);
  AddSummary(subject, kernels, profile);
  AddDiagnoses(subject, kernels, profile);
  AddKernels(subject, kernels, profile);
  AddMemory(subject, kernels, profile);
  AddHost(subject, profile);
  AddPod(subject, kernels, profile);
  AddTimelines(subject, kernels, profile);
  return profile;
}

}  // namespace systola::profiler
