#include "cli/options.h"

namespace systola::cli {

void AddProgram(Flags& flags, Options& options) {
  flags.Value("PROGRAM", "", &options.program, "HLO text, - for standard input, or an executable")
      .Required();
}

void AddGradientFlags(Flags& flags, Options& options) {
  flags.Switch("--grad", &options.grad,
               "Also return the gradients of the first result, a scalar loss");
  flags.Value("--grad-of", "LIST", &options.grad_of,
              "The same for just these parameters: names, or numbers such as 0,2,4-7");
}

Flag AddChipSettings(Flags& flags, Options& options) {
  return flags.Value("--set", "KEY=VALUE", &options.chip_settings,
                     "Change a field of the chip, such as hbm_gb_per_s=2400; may be repeated");
}

void AddCompileFlags(Flags& flags, Options& options) {
  flags.Value("--chip", "NAME|FILE", &options.chip,
              "The chip to model: one of `systola chips`, or a description (default: tpu-v4)");
  AddChipSettings(flags, options);
  flags
      .Value("--precision", "LEVEL", &options.precision,
             "The least precision of every f32 contraction")
      .OneOf({"default", "high", "highest"});
}

void AddPodFlags(Flags& flags, Options& options) {
  flags.Value("--devices", "N", &options.devices,
              "A pod of this many devices, in the most compact slice");
  flags.Value("--topology", "AxB[xC]", &options.topology,
              "A pod, by the chips along each axis of a slice");
  flags
      .Value("--slices", "N", &options.slices,
             "Slices, joined by the data-centre network (default: 1)")
      .Between(1, 1 << 20);
}

void AddSeed(Flags& flags, Options& options, const std::string& help) {
  flags.Value("--seed", "N", &options.seed, help).Between(0, 0x1p64);
}

void AddRandomConstants(Flags& flags, Options& options) {
  flags.Switch("--random-constants", &options.random_constants,
               "Make up the constants that the dump left out as {...}");
  AddSeed(flags, options, "For whatever is made up (default: 0)");
}

void AddEngineFlags(Flags& flags, Options& options) {
  options.computes = true;
  flags.Value("--engine", "NAME", &options.engine, "Who computes the values (default: fast)")
      .OneOf({"fast", "stepped", "reference"});
  flags.Value("--threads", "N", &options.threads, "Host threads (default: one for each core)")
      .Between(1, 1024);
  flags.Value("--simd", "TARGET", &options.simd,
              "A Highway target, such as AVX2, in place of the best");
  flags.Switch("--ignore-memory-limit", &options.ignore_memory_limit,
               "Run even what the chip's HBM could not hold");
}

void AddQueueFlags(Flags& flags, Options& options) {
  flags
      .Value("--queue-depth", "N", &options.queue_depth,
             "Batches that may wait for the device; 0 is no prefetch (default: 2)")
      .Between(0, 4096);
  flags
      .Value("--host-workers", "N", &options.host_workers,
             "The modelled host's workers (default: 1)")
      .Between(1, 4096);
  flags.Switch("--prefill-queue", &options.prefill_queue,
               "Fill the queue before the clocks start, to show what the device alone could do");
}

void AddKernelsFlag(Flags& flags, Options& options) {
  flags.Value("--kernels", "N", &options.kernels, "List the N costliest kernels").Between(0, 1e9);
}

void AddProfileFlags(Flags& flags, Options& options) {
  flags.Value("--profile", "FILE.html", &options.profiles,
              "Write a report of where the time goes, or its figures to a .json; may be repeated");
  flags.Value("--trace", "FILE.json", &options.trace, "Write a trace that Perfetto opens");
  flags.Value("--tables", "DIR", &options.tables, "Write the profile's tables as CSV");
}

void AddResidentFlag(Flags& flags, Options& options) {
  flags.Switch("--resident", &options.resident,
               "For the profile: the arguments and results stay on the device between calls");
}

}  // namespace systola::cli
