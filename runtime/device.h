#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "runtime/device_memory.h"
#include "runtime/engines.h"
#include "runtime/machine.h"
#include "systolic/kernels/host_kernel.h"

namespace systola {

// A program counter and its buffers, on one engine.
class Device final : public Machine {
 public:
  // Makes the host plan of a valid executable that has no refusal. `workers` must outlive it.
  Device(std::shared_ptr<const isa::Executable> executable, Workers& workers,
         HostPlanner plan_host = PlanFastHost);
  // Another device of a pod, with its own buffers. It shares this one's host plan and workers, so
  // the two never run at once.
  std::unique_ptr<Device> Twin() const;

  const isa::Executable& executable() const override { return *executable_; }
  absl::Status Start(std::vector<Tensor> arguments, bool time_kernels) override;
  absl::StatusOr<Yield> Resume() override;
  absl::Status Infeed(std::span<const Tensor> batch) override;
  std::vector<Tensor> Outfeed() override;
  absl::Status ErrorAtStep(std::string_view what) const override;
  double device_seconds() const override { return device_seconds_; }
  std::vector<Tensor> TakeResults() override { return memory_.TakeResults(); }
  const Timeline& timeline() const override { return timeline_; }

  // After a yield: the step that it stands at.
  const isa::Step& current_step() const { return executable_->steps(counter_); }

  // For a pod, which does the work of a kCollective and then moves the device on.
  int counter() const { return counter_; }
  std::byte* address(int buffer) const { return memory_.addresses()[buffer]; }
  void FinishCollective() { Retire(); }

 private:
  Device(const Device& twin);

  // A step, with no protobuf left in it.
  struct Operation {
    enum Kind : uint8_t {
      kNothing,
      kKernel,
      kJump,
      kJumpUnless,
      kSwitch,
      kInfeed,
      kOutfeed,
      kCollective
    };

    Kind kind = kNothing;
    HostKernel* kernel = nullptr;
    int selector = 0;
    bool selector_is_pred = true;
    std::vector<int> targets;
  };

  void LinkControlFlow();
  absl::StatusOr<Yield> RunUntilYield();
  absl::Status RunKernel(HostKernel& kernel, const KernelContext& context);
  int CaseOf(const Operation& operation) const;
  void Retire();

  std::shared_ptr<const isa::Executable> executable_;
  Workers& workers_;
  std::shared_ptr<const HostPlan> plan_;
  DeviceMemory memory_;
  std::vector<Operation> operations_;
  std::shared_ptr<Buffer> shared_scratch_;

  int counter_ = 0;
  bool time_kernels_ = false;
  bool is_twin_ = false;  // A twin keeps no spans.
  int spans_left_ = 0;
  Interval kernel_time_;  // Of the current step.
  double device_seconds_ = 0;
  Timeline timeline_;
};

}  // namespace systola
