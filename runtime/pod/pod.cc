#include "runtime/pod/pod.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/interrupt.h"
#include "runtime/host_link.h"

namespace systola {
namespace {

using isa::Collective;

// With this many devices for each thread, an uneven share costs less than sharing each kernel.
constexpr int kManyDevicesEach = 4;

}  // namespace

std::vector<Shape> WithEntries(std::vector<Shape> shapes, int64_t entries) {
  for (Shape& shape : shapes) shape.dims.insert(shape.dims.begin(), entries);
  return shapes;
}

absl::Status MatchEntries(std::span<const Tensor> tensors,
                          const google::protobuf::RepeatedPtrField<isa::Array>& arrays,
                          int devices) {
  google::protobuf::RepeatedPtrField<isa::Array> stacked;
  for (const Shape& shape : WithEntries(isa::ShapesOf(arrays), devices))
    *stacked.Add() = isa::MakeArray(0, shape);
  return MatchArrays(tensors, stacked);
}

Pod::Pod(std::shared_ptr<const isa::Executable> executable, Ranks& ranks, int threads,
         HostPlanner plan_host)
    : executable_(std::move(executable)),
      workers_(threads),
      state_{*executable_, ranks, ranks.OwnDevices(isa::DeviceCount(*executable_))},
      meetings_(*executable_),
      exchange_(state_, meetings_, workers_),
      timeline_(EmptyTimeline(*executable_)) {
  const int count = state_.own.count;
  const int lanes = workers_.count();
  if (lanes > 1 && (count % lanes == 0 || count >= kManyDevicesEach * lanes)) {
    for (int lane = 0; lane < lanes; ++lane) lanes_.emplace_back(1);
  }
  const int plans = lanes_.empty() ? 1 : lanes;
  for (int d = 0; d < count; ++d) {
    state_.devices.push_back(
        d < plans ? std::make_unique<Device>(executable_, lanes_.empty() ? workers_ : lanes_[d],
                                             plan_host)
                  : state_.devices[d % plans]->Twin());
  }
}

Machine::FeedShare Pod::feed_share() const {
  const FeedShare share = FeedShareOf(*executable_);
  const double in_batch = std::max(state_.own.count, 1);
  return {share.of_host / in_batch, share.of_link / in_batch};
}

absl::Status Pod::Start(std::vector<Tensor> arguments, bool time_kernels) {
  const int64_t each = executable_->parameters_size();
  if (std::ssize(arguments) != each * state_.own.count) {
    return Error("the program takes ", each, " arrays for each of ", state_.own.count,
                 " devices, but was given ", arguments.size());
  }
  const int devices = isa::DeviceCount(*executable_);
  state_.positions.assign(devices, 0);
  runnable_.assign(devices, true);
  batches_taken_.assign(devices, 0);
  outfeed_steps_.assign(devices, {});
  outfeed_.assign(state_.own.count, {});
  infeed_.clear();
  batches_given_ = 0;
  exchange_.Reset();
  timeline_.collectives.clear();
  auto next = std::make_move_iterator(arguments.begin());
  for (const auto& device : state_.devices) {
    RETURN_IF_ERROR(device->Start({next, next + each}, time_kernels));
    next += each;
  }
  return absl::OkStatus();
}

absl::StatusOr<Machine::Yield> Pod::Resume() {
  while (true) {
    RETURN_IF_ERROR(RunRound());
    ASSIGN_OR_RETURN(const bool moved, Serve());
    ASSIGN_OR_RETURN(const std::optional<Yield> need, NeedForHost());
    if (need) return *need;
    if (moved) continue;
    if (std::ranges::max(state_.positions) != kFinished)
      return meetings_.Deadlock(state_.positions);
    RETURN_IF_ERROR(Finish());
    return Yield::kDone;
  }
}

absl::Status Pod::RunRound() {
  if (std::ranges::count(runnable_, true) == 0) return absl::OkStatus();
  std::vector<absl::Status> outcomes(state_.own.count);
  const auto run_lane = [&](int64_t lane, int64_t lanes) {
    for (int64_t d = lane; d < state_.own.count; d += lanes) {
      const int device = state_.own.first + static_cast<int>(d);
      if (runnable_[device]) outcomes[d] = Advance(device);
    }
  };
  if (lanes_.empty()) {
    run_lane(0, 1);
  } else {
    InterruptScope* callers = InterruptScope::Current();
    workers_.Run(std::ssize(lanes_), [&](Workers::Share& share) {
      const InterruptScope::Joined interrupts(callers);
      for (int64_t lane = 0; share.Next(lane);) run_lane(lane, std::ssize(lanes_));
    });
  }
  runnable_.assign(runnable_.size(), false);
  state_.ranks.ShareEntries(reinterpret_cast<std::byte*>(state_.positions.data()),
                            static_cast<int>(state_.positions.size()), sizeof(int));
  for (const absl::Status& outcome : outcomes) RETURN_IF_ERROR(outcome);
  const auto failed = std::ranges::find(state_.positions, kFailed);
  if (failed == state_.positions.end()) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(executable_->source().file_name(), ": error: device ",
                                         failed - state_.positions.begin(),
                                         " failed, on another rank"));
}

absl::Status Pod::Advance(int device) {
  Device& own = state_.At(device);
  state_.positions[device] = kFailed;
  while (true) {
    ASSIGN_OR_RETURN(const Yield yield, own.Resume());
    if (yield != Yield::kCollective ||
        own.current_step().collective().kind() < Collective::REPLICA_ID) {
      state_.positions[device] = yield == Yield::kDone ? kFinished : own.counter();
      return absl::OkStatus();
    }
    const Collective& question = own.current_step().collective();
    const int partitions = executable_->pod().partitions();
    const int64_t id =
        question.kind() == Collective::REPLICA_ID ? device / partitions : device % partitions;
    const std::span<std::byte> answer = state_.BytesOf(device, question.outputs(0));
    std::memcpy(answer.data(), &id, answer.size());
    own.FinishCollective();
  }
}

absl::StatusOr<bool> Pod::Serve() {
  for (const std::span<const int> group : meetings_.Complete(state_.positions)) {
    RETURN_IF_ERROR(exchange_.Meet(group));
    for (int device : group) Release(device);
  }
  for (int device = 0; device < std::ssize(runnable_); ++device) {
    if (runnable_[device] || state_.positions[device] == kFinished) continue;
    ASSIGN_OR_RETURN(runnable_[device], ServeAlone(device));
  }
  while (std::ssize(infeed_) > batches_given_ - std::ranges::min(batches_taken_))
    infeed_.pop_front();
  return std::ranges::count(runnable_, true) > 0;
}

absl::StatusOr<bool> Pod::ServeAlone(int device) {
  const isa::Step& step = executable_->steps(state_.positions[device]);
  if (step.has_infeed()) return ServeInfeed(device);
  if (step.has_outfeed()) {
    outfeed_steps_[device].push_back(state_.positions[device]);
    if (state_.own.Has(device))
      outfeed_[device - state_.own.first].push_back(state_.At(device).Outfeed());
    return true;
  }
  bool served = step.collective().kind() == Collective::SEND;
  if (served) exchange_.Send(device);
  if (step.collective().kind() == Collective::RECEIVE) {
    ASSIGN_OR_RETURN(served, exchange_.Receive(device));
  }
  if (served) Release(device);
  return served;
}

absl::StatusOr<bool> Pod::ServeInfeed(int device) {
  const int64_t behind = batches_given_ - batches_taken_[device];
  if (behind == 0) return false;
  ++batches_taken_[device];
  if (!state_.own.Has(device)) return true;
  std::vector<Tensor> entries;
  for (const Tensor& array : infeed_[infeed_.size() - behind])
    entries.push_back(array.Entry(device - state_.own.first));
  const absl::Status fits = state_.At(device).Infeed(entries);
  if (fits.ok()) return true;
  return state_.At(device).ErrorAtStep(
      absl::StrCat("on device ", device, ": ", fits.message(),
                   "\nhint: all devices must take batches of one shape"));
}

void Pod::Release(int device) {
  runnable_[device] = true;
  if (!state_.own.Has(device)) return;
  Device& own = state_.At(device);
  if (device == state_.own.first && std::ssize(timeline_.collectives) < kMaxCollectiveSpans &&
      isa::UsesLinks(own.current_step().collective())) {
    const StepTotals& step = timeline_.steps[own.counter()];
    timeline_.collectives.push_back({own.counter(), own.device_seconds() + step.link_start,
                                     own.device_seconds() + step.link_end});
  }
  own.FinishCollective();
}

absl::StatusOr<std::optional<Machine::Yield>> Pod::NeedForHost() {
  if (std::ranges::none_of(outfeed_steps_, &std::deque<int>::empty)) {
    feed_step_ = outfeed_steps_[0].front();
    const std::vector<Shape> shapes = isa::ShapesOf(current_step().outfeed().arrays());
    for (const std::deque<int>& steps : outfeed_steps_) {
      if (steps.front() == feed_step_ ||
          isa::ShapesOf(executable_->steps(steps.front()).outfeed().arrays()) == shapes)
        continue;
      return ErrorAt(*executable_, steps.front(),
                     "is mismatched with device 0's outfeed\nhint: all devices must send out "
                     "batches of one shape");
    }
    return Yield::kOutfeed;
  }
  for (int device = 0; device < std::ssize(runnable_); ++device) {
    const int step = state_.positions[device];
    if (runnable_[device] || step == kFinished || !executable_->steps(step).has_infeed()) continue;
    feed_step_ = step;
    return Yield::kInfeed;
  }
  return std::nullopt;
}

absl::Status Pod::Infeed(std::span<const Tensor> batch) {
  RETURN_IF_ERROR(MatchEntries(batch, current_step().infeed().arrays(), state_.own.count));
  infeed_.emplace_back(batch.begin(), batch.end());
  ++batches_given_;
  return absl::OkStatus();
}

std::vector<Tensor> Pod::Outfeed() {
  std::vector<Tensor> batch;
  for (const Shape& shape :
       WithEntries(isa::ShapesOf(current_step().outfeed().arrays()), state_.own.count)) {
    Tensor stacked = Tensor::Uninitialized(shape.type, shape.dims);
    std::byte* next = stacked.mutable_data();
    for (const auto& queue : outfeed_) {
      const Tensor& entry = queue.front()[batch.size()];
      next = std::copy_n(entry.data(), entry.bytes().size(), next);
    }
    batch.push_back(std::move(stacked));
  }
  for (auto& queue : outfeed_) queue.pop_front();
  for (std::deque<int>& steps : outfeed_steps_) steps.pop_front();
  return batch;
}

absl::Status Pod::ErrorAtStep(std::string_view what) const {
  return ErrorAt(*executable_, feed_step_, what);
}

double Pod::device_seconds() const {
  double latest = 0;
  for (const auto& device : state_.devices) latest = std::max(latest, device->device_seconds());
  return latest;
}

// The timeline takes the runs of the slowest device of any rank, and the wall time of this rank's.
absl::Status Pod::Finish() {
  RETURN_IF_ERROR(exchange_.CheckAllReceived());
  for (int device = 0; device < std::ssize(outfeed_steps_); ++device) {
    if (outfeed_steps_[device].empty()) continue;
    return ErrorAt(*executable_, outfeed_steps_[device].front(),
                   absl::StrCat("is mismatched: device ", device,
                                " sends out more batches than another"
                                "\nhint: every device must run its outfeeds equally often"));
  }
  const size_t steps = timeline_.steps.size();
  std::vector<double> table(state_.ranks.count() * (steps + 1), -1);  // Runs, then seconds.
  const std::span<double> own =
      std::span(table).subspan(state_.ranks.rank() * (steps + 1), steps + 1);
  for (StepTotals& step : timeline_.steps) step.wall_seconds = 0;
  for (const auto& device : state_.devices) {
    const bool is_slowest = device->device_seconds() > own[steps];
    if (is_slowest) own[steps] = device->device_seconds();
    for (size_t s = 0; s < steps; ++s) {
      const StepTotals& totals = device->timeline().steps[s];
      timeline_.steps[s].wall_seconds += totals.wall_seconds;
      if (!is_slowest) continue;
      own[s] = totals.runs;
      timeline_.steps[s].each = totals.each;
    }
  }
  state_.ranks.ShareEntries(reinterpret_cast<std::byte*>(table.data()), state_.ranks.count(),
                            static_cast<int64_t>(own.size_bytes()));
  size_t slowest = 0;
  for (size_t row = 0; row < table.size(); row += steps + 1) {
    if (table[row + steps] > table[slowest + steps]) slowest = row;
  }
  for (size_t s = 0; s < steps; ++s) timeline_.steps[s].runs = table[slowest + s];
  SumDeviceCost(timeline_);
  if (!state_.devices.empty()) timeline_.step_spans = state_.devices[0]->timeline().step_spans;
  return absl::OkStatus();
}

std::vector<Tensor> Pod::TakeResults() {
  std::vector<Tensor> results;
  for (const auto& device : state_.devices)
    std::ranges::move(device->TakeResults(), std::back_inserter(results));
  return results;
}

}  // namespace systola
