#pragma once

#include <cstdint>

#include "hlo/attribute.h"
#include "hlo/text/lexer.h"

namespace systola::hlo::text {

// Writes out any spelling: {{0,2},{1,3}}, [2,2]<=[2,2]T(1,0) or mesh['x'=2,'y'=2] {'x'}.
Groups ReadGroups(Lexer& lexer);

}  // namespace systola::hlo::text
