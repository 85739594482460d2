#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/pod/exchange.h"

namespace systola {

// This rank's share of a pod's devices, run in rounds: each goes on until it needs another device
// or the host, the ranks tell each other where theirs stand, and all that can be served is.
//
// Arguments and results are those of its first device, then of its second, and so on. A batch of
// infeed or outfeed has a leading axis with an entry for each of its devices.
class Pod final : public Machine {
 public:
  // `ranks` must outlive it. 0 threads means one for each core.
  Pod(std::shared_ptr<const isa::Executable> executable, Ranks& ranks, int threads,
      HostPlanner plan_host);

  const isa::Executable& executable() const override { return *executable_; }
  FeedShare feed_share() const override;
  absl::Status Start(std::vector<Tensor> arguments, bool time_kernels) override;
  absl::StatusOr<Yield> Resume() override;
  absl::Status Infeed(std::span<const Tensor> batch) override;
  std::vector<Tensor> Outfeed() override;
  absl::Status ErrorAtStep(std::string_view what) const override;
  double device_seconds() const override;
  std::vector<Tensor> TakeResults() override;
  const Timeline& timeline() const override { return timeline_; }

  // After a yield.
  const isa::Step& current_step() const { return executable_->steps(feed_step_); }

 private:
  absl::Status RunRound();
  absl::Status Advance(int device);
  // True if any device can go on.
  absl::StatusOr<bool> Serve();
  absl::StatusOr<bool> ServeAlone(int device);
  absl::StatusOr<bool> ServeInfeed(int device);
  void Release(int device);
  absl::StatusOr<std::optional<Yield>> NeedForHost();
  absl::Status Finish();

  std::shared_ptr<const isa::Executable> executable_;
  Workers workers_;
  // With enough devices, each thread runs some of them by itself, on workers of its own.
  std::deque<Workers> lanes_;
  PodState state_;
  Meetings meetings_;
  Exchange exchange_;
  std::vector<bool> runnable_;  // By device, on every rank, as are the next two.
  std::vector<int64_t> batches_taken_;
  std::vector<std::deque<int>> outfeed_steps_;

  // The batches that some device has yet to take, the last of which is number `batches_given_`.
  std::deque<std::vector<Tensor>> infeed_;
  int64_t batches_given_ = 0;
  std::vector<std::deque<std::vector<Tensor>>> outfeed_;  // Of this rank's devices.
  int feed_step_ = 0;
  Timeline timeline_;
};

// The shapes with one more leading dimension.
std::vector<Shape> WithEntries(std::vector<Shape> shapes, int64_t entries);
// Whether the tensors are the arrays with an entry for each of `devices`. The error is a bare
// cause.
absl::Status MatchEntries(std::span<const Tensor> tensors,
                          const google::protobuf::RepeatedPtrField<isa::Array>& arrays,
                          int devices);

}  // namespace systola
