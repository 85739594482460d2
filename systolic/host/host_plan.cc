#include "systolic/host/host_plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "systolic/host/row_chain.h"
#include "systolic/kernels/column_passes.h"
#include "systolic/kernels/loop_kernel.h"
#include "systolic/kernels/scatter_kernel.h"
#include "systolic/kernels/short_reductions.h"
#include "systolic/kernels/tiny_loop.h"
#include "systolic/matmul/generic_contraction.h"
#include "systolic/matmul/many_tiny.h"
#include "systolic/matmul/matmul_kernel.h"

namespace systola {
namespace {

std::unique_ptr<HostKernel> PlanLoop(const isa::Loop& loop, const HostPlanning& planning) {
  if (std::unique_ptr<HostKernel> tiny = PlanTinyLoop(loop)) return tiny;
  if (std::unique_ptr<HostKernel> scatter = PlanScatter(loop)) return scatter;
  if (const std::optional<isa::Loop> unrolled = UnrollShortReductions(loop)) {
    return std::make_unique<LoopKernel>(*unrolled, planning);
  }
  if (std::unique_ptr<HostKernel> passes = PlanColumnPasses(loop, planning)) return passes;
  return std::make_unique<LoopKernel>(loop, planning);
}

std::unique_ptr<HostKernel> PlanKernel(const isa::Step& step, const HostPlanning& planning) {
  if (step.has_loop()) return PlanLoop(step.loop(), planning);
  if (step.has_sort()) return PlanSort(step.sort(), planning);
  if (!step.has_contraction()) return nullptr;
  if (!RunsOnArray(step)) return PlanGenericContraction(step.contraction());
  if (IsManyTiny(step.contraction())) return PlanManyTiny(step.contraction());
  return std::make_unique<MatmulKernel>(step.contraction(), planning);
}

}  // namespace

std::vector<bool> ReadOnlyBuffers(const isa::Executable& executable) {
  std::vector<bool> read_only;
  for (const isa::Buffer& buffer : executable.buffers()) {
    read_only.push_back(buffer.kind() == isa::Buffer::CONSTANT ||
                        buffer.kind() == isa::Buffer::PARAMETER);
  }
  for (const isa::Array& result : executable.results()) read_only[result.buffer()] = false;
  return read_only;
}

Arena PlainArena(const isa::Executable& executable) {
  return PackTemporaries(
      executable, [](const isa::Buffer& buffer) { return RoundUp(buffer.bytes(), kCacheLine); });
}

HostPlan PlanFastHost(const isa::Executable& executable, int threads) {
  HostProgram program(executable);
  NarrowOperands(program);
  HostPlanning planning{threads, ReadOnlyBuffers(executable), program.buffer_bytes};
  HostPlan plan;
  plan.kernels.resize(executable.steps_size());
  // Steps that run as one kernel all happen at the time of the first.
  std::vector<int> time_of(executable.steps_size());
  std::iota(time_of.begin(), time_of.end(), 0);
  for (int s = 0; s < executable.steps_size(); ++s) {
    if (time_of[s] != s) continue;
    const std::optional<RowChain> chain = FindRowChain(program, s);
    if (chain && IsWorthJoining(*chain)) {
      std::fill_n(time_of.begin() + s, chain->step_count(), s);
      for (const RowChain::Passed& passed : chain->passed) planning.buffer_bytes[passed.buffer] = 0;
      plan.kernels[s] = PlanRowChain(*chain, planning);
    } else {
      plan.kernels[s] = PlanKernel(program.step(s), planning);
    }
  }
  std::vector<Lifetime> lifetimes(executable.buffers_size());
  for (int b = 0; b < executable.buffers_size(); ++b) {
    const isa::Buffer& buffer = executable.buffers(b);
    if (buffer.kind() != isa::Buffer::TEMPORARY) continue;
    const auto time = [&](int step) {
      return step >= 0 && step < executable.steps_size() ? time_of[step] : step;
    };
    lifetimes[b] = {RoundUp(planning.buffer_bytes[b], kCacheLine), time(buffer.first_step()),
                    time(buffer.last_step())};
  }
  plan.arena = Pack(lifetimes);
  return plan;
}

}  // namespace systola
