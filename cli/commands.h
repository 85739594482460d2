#pragma once

#include <memory>

#include "cli/command.h"

namespace systola::cli {

std::unique_ptr<Command> MakeRun();
std::unique_ptr<Command> MakeEstimate();
std::unique_ptr<Command> MakeCompile();
std::unique_ptr<Command> MakeCheck();
std::unique_ptr<Command> MakeGenerate();
std::unique_ptr<Command> MakeBench();
std::unique_ptr<Command> MakeTrain();
std::unique_ptr<Command> MakePrepare();
std::unique_ptr<Command> MakeOverlap();
std::unique_ptr<Command> MakeDiff();
std::unique_ptr<Command> MakeChips();

}  // namespace systola::cli
