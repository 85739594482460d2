#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "driver/runner.h"
#include "models/checkpoint.h"
#include "models/gpt2/programs.h"

namespace systola::models {

struct SessionOptions {
  CompileOptions compile;
  RunOptions run;
};

// Time on both clocks.
struct Elapsed {
  double wall_seconds = 0;
  double device_seconds = 0;
};

// Compiles a module that was built for a model, as any user's program is.
absl::StatusOr<std::unique_ptr<Runner>> Prepare(absl::StatusOr<hlo::Module> module,
                                                const SessionOptions& options);

// GPT-2 on the device: a program for the prompt, others for each further token, and the KV cache
// that they update in place. Each call gives the logits, f32[batch, vocabulary], of the next token.
class Session {
 public:
  // `total_length` counts the prompt and every token that will be decoded.
  static absl::StatusOr<Session> Create(const Checkpoint& model, int64_t batch,
                                        int64_t prompt_length, int64_t total_length,
                                        const SessionOptions& options);

  // Starts again from position 0. `ids` holds one row after another.
  absl::StatusOr<Tensor> Prefill(std::span<const int32_t> ids);
  // Takes one more token for each row.
  absl::StatusOr<Tensor> Decode(std::span<const int32_t> ids);

  // Frees the prompt's program and the weights as packed for it, until the next Prefill.
  void ReleasePrefill() { prefill_.reset(); }

  // Since the last prefill began.
  double device_seconds() const { return device_seconds_; }

 private:
  Session() = default;

  absl::StatusOr<std::unique_ptr<Runner>> PrepareStep(const StepSizes& sizes) const;
  absl::StatusOr<Tensor> Step(Runner& runner, std::span<const int32_t> ids);

  Gpt2Config config_;
  SessionOptions options_;
  StepSizes prompt_sizes_;
  std::vector<Tensor> weights_;
  std::vector<Tensor> caches_;
  std::unique_ptr<Runner> prefill_;
  // By how much of the cache they attend over.
  std::map<int64_t, std::unique_ptr<Runner>> decoders_;
  int64_t position_ = 0;
  double device_seconds_ = 0;
};

// Row `row` of what a Session gives.
std::span<const float> LogitsOf(const Tensor& logits, int64_t row);

Tensor IdsTensor(std::span<const int32_t> ids, int64_t batch);

}  // namespace systola::models
