#include "models/session/session.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "models/gpt2/weights.h"

namespace systola::models {
namespace {

// Shapes are static, so there is a program for each of a few lengths: 64, 128, 192, 256, 384,
// 512...
int64_t AttendedLength(int64_t filled, int64_t cache_length) {
  constexpr int64_t kLeastStep = 64;
  const auto step = std::max<int64_t>(kLeastStep, std::bit_floor<uint64_t>(filled) / 2);
  const int64_t length = RoundUp(filled, step);
  return length + step / 2 > cache_length ? cache_length : length;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> Prepare(absl::StatusOr<hlo::Module> module,
                                                const SessionOptions& options) {
  RETURN_IF_ERROR(module.status());
  ASSIGN_OR_RETURN(const Program program, Program::Compile(*std::move(module), options.compile));
  return Runner::Create(program, options.run);
}

absl::StatusOr<Session> Session::Create(const Checkpoint& model, int64_t batch,
                                        int64_t prompt_length, int64_t total_length,
                                        const SessionOptions& options) {
  Session session;
  session.config_ = model.config;
  session.options_ = options;
  session.weights_ = model.weights;
  // One pass rounds keys and values to bf16 anyway.
  const bool one_pass = options.compile.precision == hlo::Precision::kDefault;
  session.prompt_sizes_ = {.batch = batch,
                           .length = prompt_length,
                           .cache_length = total_length,
                           .from_start = true,
                           .cache_type = one_pass ? ElementType::kBf16 : ElementType::kF32};
  ASSIGN_OR_RETURN(session.prefill_, session.PrepareStep(session.prompt_sizes_));
  return session;
}

absl::StatusOr<Tensor> Session::Prefill(std::span<const int32_t> ids) {
  // A NaN that was decoded before would spread through the mask.
  if (std::exchange(position_, 0) > prompt_sizes_.length) caches_.clear();
  device_seconds_ = 0;
  if (!prefill_) {
    ASSIGN_OR_RETURN(prefill_, PrepareStep(prompt_sizes_));
  }
  if (caches_.empty()) {
    for (const Shape& cache : CacheShapes(config_, prompt_sizes_))
      caches_.emplace_back(cache.type, cache.dims);
  }
  return Step(*prefill_, ids);
}

absl::StatusOr<Tensor> Session::Decode(std::span<const int32_t> ids) {
  StepSizes sizes = prompt_sizes_;
  if (position_ == 0 || position_ >= sizes.cache_length) {
    return Error("error: decoding needs a prefill before it, and room in the cache of ",
                 sizes.cache_length,
                 " tokens\nhint: call Prefill, or create the session for more tokens");
  }
  sizes.length = 1;
  sizes.from_start = false;
  sizes.attended = AttendedLength(position_ + 1, sizes.cache_length);
  std::unique_ptr<Runner>& decoder = decoders_[*sizes.attended];
  if (!decoder) {
    ASSIGN_OR_RETURN(decoder, PrepareStep(sizes));
  }
  return Step(*decoder, ids);
}

absl::StatusOr<std::unique_ptr<Runner>> Session::PrepareStep(const StepSizes& sizes) const {
  return Prepare(BuildGpt2Step(config_, WeightShapes(weights_), sizes), options_);
}

absl::StatusOr<Tensor> Session::Step(Runner& runner, std::span<const int32_t> ids) {
  const int64_t length = std::ssize(ids) / prompt_sizes_.batch;
  std::vector<Tensor> arguments = weights_;
  arguments.push_back(IdsTensor(ids, prompt_sizes_.batch));
  arguments.push_back(Tensor::Scalar(ElementType::kS32, static_cast<double>(position_)));
  arguments.push_back(Tensor::Scalar(ElementType::kS32, static_cast<double>(length - 1)));
  std::ranges::move(caches_, std::back_inserter(arguments));
  // If the run fails, the caches are gone with it, and only a prefill can follow.
  caches_.clear();
  const int64_t start = std::exchange(position_, 0);
  ASSIGN_OR_RETURN(Outcome outcome, runner.Run(std::move(arguments)));
  std::ranges::move(std::span(outcome.results).subspan(1), std::back_inserter(caches_));
  position_ = start + length;
  device_seconds_ += outcome.timeline.device.seconds;
  return std::move(outcome.results[0]);
}

std::span<const float> LogitsOf(const Tensor& logits, int64_t row) {
  const int64_t vocabulary = logits.dims()[1];
  return {reinterpret_cast<const float*>(logits.data()) + row * vocabulary,
          static_cast<size_t>(vocabulary)};
}

Tensor IdsTensor(std::span<const int32_t> ids, int64_t batch) {
  Tensor tensor = Tensor::Uninitialized(ElementType::kS32, {batch, std::ssize(ids) / batch});
  std::ranges::copy(std::as_bytes(ids), tensor.mutable_data());
  return tensor;
}

}  // namespace systola::models
