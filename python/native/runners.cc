#include <exception>
#include <memory>
#include <vector>

#include "base/interrupt.h"
#include "cli/settings.h"
#include "python/native/bindings.h"

namespace systola::python {
namespace {

// Carries an exception from Python code, on any of a run's threads, to the run's caller.
class Callbacks {
 public:
  template <typename Call>
  absl::Status Guard(Call call) {
    const HeldGil held;
    try {
      call();
      return absl::OkStatus();
    } catch (const std::exception&) {
      if (!first_) first_ = std::current_exception();
      return absl::CancelledError();
    }
  }

  void Rethrow() const {
    if (first_) std::rethrow_exception(first_);
  }

 private:
  std::exception_ptr first_;
};

Feeds FeedsOf(nb::handle host, Callbacks& callbacks) {
  using Arrays = std::optional<std::vector<Tensor>>;
  Feeds feeds{.queue_depth = nb::cast<int>(host.attr("queue_depth")),
              .host_workers = nb::cast<int>(host.attr("host_workers"))};
  const auto work = std::make_shared<HostWork>();
  feeds.source = [host, work, &callbacks](int64_t /*index*/) -> absl::StatusOr<Arrays> {
    const double start = WallNow();
    Arrays batch;
    RETURN_IF_ERROR(callbacks.Guard([&] {
      batch = nb::cast<Arrays>(host.attr("next_batch")());
      work->cpu[Stage::kSource] = nb::cast<double>(host.attr("batch_seconds"));
    }));
    work->spans = {{.stage = Stage::kSource, .time = {start, WallNow()}}};
    return batch;
  };
  feeds.work = [work] { return *work; };
  feeds.sink = [host, &callbacks](std::vector<Tensor> batch) {
    return callbacks.Guard([&] { host.attr("take_outfeed")(std::move(batch)); });
  };
  return feeds;
}

std::pair<std::vector<Tensor>, Timeline> Run(Runner& runner, const nb::list& arguments,
                                             const nb::list& given_up, nb::handle host) {
  std::vector<Tensor> tensors;
  tensors.reserve(arguments.size());
  for (const nb::handle argument : arguments) {
    tensors.push_back(nb::cast<const Tensor&>(argument));
    if (tensors.back().buffer() == nullptr) throw nb::value_error("an argument was donated");
  }
  for (const nb::handle argument : given_up) nb::cast<Tensor&>(argument) = {};

  Callbacks callbacks;
  const Feeds feeds = host.is_none() ? Feeds() : FeedsOf(host, callbacks);
  const InterruptScope interrupts([&] {
    return callbacks.Guard([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!host.is_none()) host.attr("check")();
    });
  });
  absl::StatusOr<Outcome> outcome =
      WithoutGil([&] { return runner.Run(std::move(tensors), feeds); });
  // A batch that was only prefetched may have failed harmlessly.
  if (!outcome.ok()) callbacks.Rethrow();
  Check(outcome.status());
  return {std::move(outcome->results), std::move(outcome->timeline)};
}

std::unique_ptr<Runner> Create(const Program& program, const cli::Options& options, bool per_device,
                               bool time_kernels) {
  RunOptions run = cli::RunOptionsOf(options);
  run.per_device = per_device;
  run.time_kernels = time_kernels;
  return ValueOf(WithoutGil([&] { return Runner::Create(program, run); }));
}

}  // namespace

void BindRunners(nb::module_& module) {
  nb::class_<Runner>(module, "Runner")
      .def_static("create", Create)
      .def("run", Run, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace systola::python
