#include "runtime/device.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/interrupt.h"
#include "infeed/host.h"
#include "tensor/flush_subnormals.h"

namespace systola {
namespace {

using isa::Control;

}  // namespace

Device::Device(std::shared_ptr<const isa::Executable> executable, Workers& workers,
               HostPlanner plan_host)
    : executable_(std::move(executable)),
      workers_(workers),
      plan_(std::make_shared<HostPlan>(plan_host(*executable_, workers.count()))),
      memory_(executable_, plan_->arena),
      timeline_(EmptyTimeline(*executable_)) {
  int64_t scratch_bytes = 0;
  int64_t shared_bytes = 0;
  for (const isa::Step& step : executable_->steps()) {
    Operation& operation = operations_.emplace_back();
    // A transfer of nothing needs no host.
    if (!step.infeed().arrays().empty()) operation.kind = Operation::kInfeed;
    if (!step.outfeed().arrays().empty()) operation.kind = Operation::kOutfeed;
    if (step.has_collective()) operation.kind = Operation::kCollective;
    operation.kernel = plan_->kernels[operations_.size() - 1].get();
    if (operation.kernel == nullptr) continue;
    operation.kind = Operation::kKernel;
    scratch_bytes = std::max(scratch_bytes, operation.kernel->scratch_bytes());
    shared_bytes = std::max(shared_bytes, operation.kernel->shared_scratch_bytes());
  }
  workers.ReserveScratch(scratch_bytes);
  shared_scratch_ = std::make_shared<Buffer>(shared_bytes);
  LinkControlFlow();
}

Device::Device(const Device& twin)
    : executable_(twin.executable_),
      workers_(twin.workers_),
      plan_(twin.plan_),
      memory_(executable_, plan_->arena),
      operations_(twin.operations_),
      shared_scratch_(twin.shared_scratch_),
      is_twin_(true),
      timeline_(twin.timeline_) {}

std::unique_ptr<Device> Device::Twin() const { return std::unique_ptr<Device>(new Device(*this)); }

void Device::LinkControlFlow() {
  // For each open loop or conditional: its control steps so far.
  std::vector<std::vector<int>> open;
  const auto jump = [&](int from, Operation::Kind kind, int to) {
    operations_[from].kind = kind;
    operations_[from].targets.push_back(to);
  };
  for (int s = 0; s < executable_->steps_size(); ++s) {
    if (!executable_->steps(s).has_control()) continue;
    const Control& control = executable_->steps(s).control();
    operations_[s].selector = control.selector().buffer();
    operations_[s].selector_is_pred = isa::TypeOf(control.selector()) == ElementType::kPred;
    if (control.kind() == Control::WHILE || control.kind() == Control::SWITCH) open.emplace_back();
    const std::vector<int>& steps = open.back();
    if (control.kind() == Control::REPEAT) {
      jump(steps[1], Operation::kJumpUnless, s + 1);
      jump(s, Operation::kJump, steps[0] + 1);
      open.pop_back();
    } else if (control.kind() == Control::END) {
      // A branch starts after its CASE, and ends by running into the next one.
      for (int branch : std::span(steps).subspan(1)) {
        jump(steps[0], Operation::kSwitch, branch + 1);
        jump(branch, Operation::kJump, s + 1);
      }
      open.pop_back();
    } else {
      open.back().push_back(s);
    }
  }
}

absl::Status Device::Start(std::vector<Tensor> arguments, bool time_kernels) {
  counter_ = 0;
  device_seconds_ = timeline_.overhead.seconds;
  time_kernels_ = time_kernels;
  for (StepTotals& step : timeline_.steps) step.runs = step.wall_seconds = 0;
  timeline_.step_spans.clear();
  spans_left_ = time_kernels && !is_twin_ ? kMaxStepSpans - 1 : 0;
  if (spans_left_ > 0) {
    timeline_.step_spans.reserve(kMaxStepSpans);
    timeline_.step_spans.push_back({StepSpan::kCall});
  }
  return memory_.Bind(std::move(arguments));
}

absl::StatusOr<Device::Yield> Device::Resume() {
  absl::StatusOr<Yield> yield = Yield::kDone;
  workers_.Enter([&] { yield = RunUntilYield(); });
  if (yield.ok() && *yield == Yield::kDone) SumDeviceCost(timeline_);
  return yield;
}

void Device::Retire() {
  if (spans_left_ > 0) {
    --spans_left_;
    timeline_.step_spans.push_back({counter_, std::exchange(kernel_time_, {})});
  }
  StepTotals& totals = timeline_.steps[counter_++];
  ++totals.runs;
  device_seconds_ += totals.each.seconds;
}

int Device::CaseOf(const Operation& operation) const {
  const std::byte* selector = memory_.addresses()[operation.selector];
  if (operation.selector_is_pred) return *selector != std::byte{0} ? 0 : 1;
  int32_t index;
  std::memcpy(&index, selector, sizeof(index));
  return index;
}

absl::Status Device::ErrorAtStep(std::string_view what) const {
  const auto& origins = current_step().origins();
  const isa::Origin& origin = origins.empty() ? isa::Origin::default_instance() : origins[0];
  return Error(executable_->source().file_name(), ":", origin.line(), ": error: ", origin.name(),
               " ", what);
}

absl::Status Device::RunKernel(HostKernel& kernel, const KernelContext& context) {
  StepTotals& totals = timeline_.steps[counter_];
  const double start = time_kernels_ ? WallNow() : 0;
  if (const absl::Status status = kernel.Run(context); !status.ok()) {
    return ErrorAtStep(absl::StrCat("cannot run: ", status.message()));
  }
  if (time_kernels_) {
    kernel_time_ = {start, WallNow()};
    totals.wall_seconds += kernel_time_.length();
  }
  if (const std::optional<int64_t> counted = kernel.counted_array_cycles()) {
    totals.each.array_cycles = static_cast<double>(*counted);
  }
  return absl::OkStatus();
}

absl::StatusOr<Device::Yield> Device::RunUntilYield() {
  const FlushSubnormals flush;
  const KernelContext context{memory_.addresses(), memory_.owners(), workers_,
                              shared_scratch_->mutable_data()};
  while (counter_ < std::ssize(operations_)) {
    const Operation& operation = operations_[counter_];
    switch (operation.kind) {
      case Operation::kKernel:
        RETURN_IF_ERROR(RunKernel(*operation.kernel, context));
        [[fallthrough]];
      case Operation::kNothing:
        Retire();
        break;
      case Operation::kJump:
        RETURN_IF_ERROR(InterruptScope::Poll());
        counter_ = operation.targets[0];
        break;
      case Operation::kJumpUnless:
        counter_ = CaseOf(operation) == 0 ? counter_ + 1 : operation.targets[0];
        break;
      case Operation::kSwitch:
        counter_ =
            operation.targets[std::min<size_t>(CaseOf(operation), operation.targets.size() - 1)];
        break;
      case Operation::kInfeed:
        return Yield::kInfeed;
      case Operation::kOutfeed:
        return Yield::kOutfeed;
      case Operation::kCollective:
        return Yield::kCollective;
    }
  }
  return Yield::kDone;
}

absl::Status Device::Infeed(std::span<const Tensor> batch) {
  const auto& arrays = current_step().infeed().arrays();
  RETURN_IF_ERROR(MatchArrays(batch, arrays));
  for (int i = 0; i < arrays.size(); ++i) {
    std::ranges::copy_n(batch[i].data(), std::ssize(batch[i].bytes()),
                        memory_.addresses()[arrays[i].buffer()]);
  }
  Retire();
  return absl::OkStatus();
}

std::vector<Tensor> Device::Outfeed() {
  std::vector<Tensor> batch;
  for (const isa::Array& array : current_step().outfeed().arrays()) {
    Tensor& tensor =
        batch.emplace_back(Tensor::Uninitialized(isa::TypeOf(array), isa::ToDims(array.dims())));
    std::ranges::copy_n(memory_.addresses()[array.buffer()], std::ssize(tensor.bytes()),
                        tensor.mutable_data());
  }
  Retire();
  return batch;
}

}  // namespace systola
