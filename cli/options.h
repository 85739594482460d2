#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cli/flags.h"

namespace systola::cli {

// The flags that commands share. `systola COMMAND --help` says what each means.
struct Options {
  std::set<std::string> given;  // The flags on the command line, such as "--seed".
  bool json = false;
  std::string program;
  bool grad = false;
  std::string grad_of;

  std::string chip;
  std::vector<std::string> chip_settings;
  bool may_sweep = false;  // Whether those two may hold lists.
  std::string precision;
  bool random_constants = false;
  uint64_t seed = 0;
  std::string dump;

  std::string devices;  // This and the next may be lists, like --chip, and with --estimate-only.
  std::string topology;
  int slices = 1;
  bool estimate_only = false;

  bool computes = false;  // Whether the command has the engine's flags.
  std::string engine = "fast";
  int threads = 0;
  std::string simd;
  int kernels = 0;
  bool ignore_memory_limit = false;
  bool compare = false;
  bool stop_on_nan = false;

  // No output may be one of the inputs.
  std::vector<std::string> inputs;
  std::string output;
  std::string infeed;
  std::string outfeed;

  std::vector<std::string> profiles;
  std::string trace;
  std::string tables;
  bool resident = false;
  bool wants_profile() const { return !profiles.empty() || !trace.empty() || !tables.empty(); }

  int queue_depth = 2;
  int host_workers = 1;
  bool prefill_queue = false;
};

void AddProgram(Flags& flags, Options& options);
void AddGradientFlags(Flags& flags, Options& options);
Flag AddChipSettings(Flags& flags, Options& options);
void AddCompileFlags(Flags& flags, Options& options);
void AddPodFlags(Flags& flags, Options& options);
void AddSeed(Flags& flags, Options& options, const std::string& help);
void AddRandomConstants(Flags& flags, Options& options);
void AddEngineFlags(Flags& flags, Options& options);
void AddQueueFlags(Flags& flags, Options& options);
void AddKernelsFlag(Flags& flags, Options& options);
void AddProfileFlags(Flags& flags, Options& options);
void AddResidentFlag(Flags& flags, Options& options);

}  // namespace systola::cli
