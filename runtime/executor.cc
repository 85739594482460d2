#include "runtime/executor.h"

#include <optional>
#include <utility>

#include "infeed/feed_session.h"
#include "runtime/host_link.h"

namespace systola {
namespace {

// The host's own error, and then the instruction that it stopped.
absl::Status Followed(const absl::Status& cause, const absl::Status& effect) {
  return {cause.code(), absl::StrCat(cause.message(), "\n", effect.message())};
}

double BytesOf(std::span<const Tensor> batch) {
  double bytes = 0;
  for (const Tensor& array : batch) bytes += static_cast<double>(array.bytes().size());
  return bytes;
}

// One run's dealings with the host, through a session's queues or else through its own.
class FeedLoop {
 public:
  FeedLoop(Machine& machine, const Feeds& feeds, double start)
      : machine_(machine), feeds_(feeds), start_(start) {
    if (feeds.source || feeds.session != nullptr) Connect();
  }

  absl::Status Run() {
    for (double device_before = 0;; device_before = device_seconds_) {
      const double resumed = WallNow();
      ASSIGN_OR_RETURN(const Machine::Yield yield, machine_.Resume());
      end_ = WallNow();
      device_seconds_ = machine_.device_seconds();
      if (host_ == nullptr) {
        if (yield == Machine::Yield::kDone) return absl::OkStatus();
        Connect();
      }
      meter_->Compute({resumed, end_}, device_seconds_ - device_before);
      if (yield == Machine::Yield::kDone) return Finish();
      RETURN_IF_ERROR(yield == Machine::Yield::kInfeed ? ServeInfeed() : ServeOutfeed());
    }
  }

  double wall_start() const { return start_; }
  double wall_seconds() const { return end_ - start_; }
  std::optional<InfeedReport> Report() const {
    return own_meter_ ? own_meter_->Report() : std::nullopt;
  }

 private:
  void Connect() {
    if (feeds_.session != nullptr) {
      host_ = &feeds_.session->host();
      meter_ = &feeds_.session->meter();
    } else {
      host_ = &own_host_.emplace(feeds_);
      meter_ = &own_meter_.emplace(
          HostModel{feeds_.queue_depth, feeds_.host_workers, feeds_.prefill_queue});
      if (feeds_.prefill_queue && feeds_.source) {
        host_->FillInfeed();
        start_ = WallNow();
      }
    }
    link_.emplace(machine_.executable().chip(), machine_.feed_share());
    meter_->BeginCall(start_, link_->call_seconds());
  }

  absl::Status InfeedError(std::string_view cause, std::string_view hint) const {
    return machine_.ErrorAtStep(
        absl::StrCat("asks for batch ", meter_->batches() + 1, ", but ", cause, "\nhint: ", hint));
  }

  absl::Status ServeInfeed() {
    const int64_t queued = host_->queued();
    const absl::StatusOr<std::optional<Batch>> taken = host_->TakeInfeed();
    if (!taken.ok()) {
      RETURN_IF_ERROR(SinkError(host_->sink_status()));
      return Followed(taken.status(),
                      machine_.ErrorAtStep(absl::StrCat("gets no batch ", meter_->batches() + 1,
                                                        ", as the host has failed")));
    }
    const std::optional<Batch>& batch = *taken;
    if (!batch) {
      return InfeedError(absl::StrCat("the host's data ended after ", meter_->batches()),
                         "give one batch for each time that the infeed runs");
    }
    const double arrived = WallNow();
    if (const absl::Status fits = machine_.Infeed(batch->arrays); !fits.ok()) {
      return InfeedError(fits.message(), "give each batch the infeed's shapes");
    }
    meter_->Take(batch->work, queued, {end_, WallNow()}, arrived);
    meter_->Model(link_->Infeed(BytesOf(batch->arrays), batch->work.cpu));
    return absl::OkStatus();
  }

  absl::Status ServeOutfeed() {
    if (!feeds_.sink && !feeds_.drop_outfeed) {
      return machine_.ErrorAtStep("sends a batch that nobody takes\nhint: give the feeds a sink");
    }
    // By the time that the sink fails, the machine stands elsewhere.
    undrained_ = machine_.ErrorAtStep("is not drained, as the host has failed");
    std::vector<Tensor> batch = machine_.Outfeed();
    const double bytes = BytesOf(batch);
    RETURN_IF_ERROR(SinkError(host_->PutOutfeed(std::move(batch))));
    meter_->Send({end_, WallNow()});
    meter_->Model(link_->Outfeed(bytes, host_->sink_seconds()));
    return absl::OkStatus();
  }

  absl::Status SinkError(const absl::Status& sink) const {
    return sink.ok() || undrained_.ok() ? sink : Followed(sink, undrained_);
  }

  absl::Status Finish() {
    meter_->EndCall(end_);
    RETURN_IF_ERROR(SinkError(own_host_ ? host_->Finish() : host_->DrainOutfeed()));
    return CheckAllTaken(machine_.executable(), feeds_, meter_->batches());
  }

  Machine& machine_;
  const Feeds& feeds_;
  double start_;
  double end_ = 0;  // Of the latest compute.
  double device_seconds_ = 0;
  absl::Status undrained_;
  // All are unset while the run has needed no host.
  std::optional<HostLink> link_;
  std::optional<Host> own_host_;
  std::optional<FeedMeter> own_meter_;
  Host* host_ = nullptr;
  FeedMeter* meter_ = nullptr;
};

}  // namespace

absl::Status CheckAllTaken(const isa::Executable& executable, const Feeds& feeds, int64_t taken) {
  if (!feeds.batches || taken >= *feeds.batches) return absl::OkStatus();
  std::string taker = ": error: the program";
  for (const isa::Step& step : executable.steps()) {
    if (step.infeed().arrays().empty() || step.origins().empty()) continue;
    taker = absl::StrCat(":", step.origins(0).line(), ": error: ", step.origins(0).name());
  }
  return Error(executable.source().file_name(), taker, " leaves the feed undrained: the run took ",
               taken, " of the host's ", *feeds.batches,
               " batches\nhint: give one batch for each time that the infeed runs");
}

absl::StatusOr<Outcome> Execute(Machine& machine, std::vector<Tensor> arguments, const Feeds& feeds,
                                bool time_kernels) {
  const double start = WallNow();
  if (const absl::Status bound = machine.Start(std::move(arguments), time_kernels); !bound.ok()) {
    return Error(machine.executable().source().file_name(), ": error: ", bound.message());
  }
  FeedLoop loop(machine, feeds, start);
  RETURN_IF_ERROR(loop.Run());
  Outcome outcome{machine.TakeResults(), machine.timeline()};
  outcome.timeline.wall_start = loop.wall_start();
  outcome.timeline.wall_seconds = loop.wall_seconds();
  outcome.timeline.infeed = loop.Report();
  return outcome;
}

}  // namespace systola
