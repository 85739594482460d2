#pragma once

#include <string>
#include <vector>

#include "profiler/diagnoses/pricer.h"

// Each rule looks for one kind of waste, and prices the program or the host without it.
namespace systola::profiler {

struct Finding {
  std::string title;
  std::string evidence;
  std::string remedy;  // Commands and flags are in backquotes.
  Saving saving;
};

struct Findings {
  std::vector<Finding> found;
  std::string remark;  // What was tried to no gain, if that is worth knowing.
};

Findings FindStarvedFeed(Pricer& pricer);
Findings FindHostArrays(Pricer& pricer);
Findings FindWastefulShapes(Pricer& pricer);
Findings FindLowIntensity(Pricer& pricer);
Findings FindExtraPasses(Pricer& pricer);
Findings FindWideTypes(Pricer& pricer);
Findings FindExposedCollectives(Pricer& pricer);
Findings FindCopies(Pricer& pricer);

}  // namespace systola::profiler
