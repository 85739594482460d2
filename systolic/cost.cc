#include "systolic/cost.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "systolic/accesses.h"
#include "systolic/plan.h"

namespace systola {
namespace {

using Arrays = google::protobuf::RepeatedPtrField<isa::Array>;

// Estimates, neither published nor fitted. docs/timing.md says how much hangs on each.
constexpr double kPassesFor64Bits = 16;
constexpr double kScalarKernelCycles = 10;
constexpr double kCyclesPerOrderedPoint = 30;
constexpr double kCyclesPerCrossLaneRegister = 8;
// A transfer any smaller does not reach HBM's rate, so smaller blocks shorten no pipeline.
constexpr double kLeastTransferBytes = 256 << 10;
// Of the rows that a window streams, this share may be a border of padding. The rest is skipped.
constexpr double kUnskippedPadding = 0.2;
// Taps share a register if it holds this many, or if there are too many to take one at a time.
constexpr int64_t kLeastPackedTaps = 8;
constexpr int64_t kMostSeparateTaps = 32;

double Real(int64_t count) { return static_cast<double>(count); }
double Count(int64_t total, int64_t block) { return Real(CeilDiv(total, block)); }
double Hertz(const Chip& chip) { return chip.clock_ghz() * 1e9; }

double Together(double a, double b, double unhidden_share) {
  return std::max(a, b) + unhidden_share * std::min(a, b);
}

// `blocks` is how many follow each other through one core's double buffers; 1 if there are none.
Cost Pipelined(const Chip& chip, const Demand& demand, double array_seconds, double blocks) {
  const double lanes_per_second = Hertz(chip) * chip.cores() * chip.sublanes() * chip.lanes();
  Cost cost{.array_seconds = array_seconds,
            .vector_seconds = demand.vector_slots /
                              (lanes_per_second * chip.vector_alus() * chip.vector_efficiency()),
            .cross_lane_seconds = demand.cross_lane_slots * kCyclesPerCrossLaneRegister /
                                  (lanes_per_second * chip.cross_lane_units()),
            .hbm_seconds = demand.hbm_bytes / (chip.hbm_gb_per_s() * 1e9 * chip.hbm_efficiency()),
            .hbm_bytes = demand.hbm_bytes};
  const double compute =
      Together(array_seconds, std::max(cost.vector_seconds, cost.cross_lane_seconds),
               chip.array_interference());
  // The first block's DMA and the last block's work have nothing to hide behind.
  const double stages = std::clamp(demand.hbm_bytes / kLeastTransferBytes, 1.0, blocks);
  cost.seconds = Together(compute, cost.hbm_seconds,
                          chip.dma_interference() + (1 - chip.dma_interference()) / stages);
  return cost;
}

Cost Launched(const Chip& chip, Cost cost) {
  cost.seconds += chip.kernel_overhead_us() * 1e-6;
  return cost;
}

// The traffic that a first sweep saves by taking its input from the arrays. If it writes over that
// input, the contraction's write stands for its own.
double SavedByProducer(const isa::Loop& loop, const Sweep& sweep,
                       const isa::Executable& executable) {
  const int input = isa::ProducedInput(loop, executable);
  if (input < 0) return 0;
  const double bytes = HbmBytes(executable.buffers(input));
  const bool in_place = std::ranges::any_of(loop.program().ops(), [&](const isa::VectorOp& op) {
    return isa::WritesMemory(op) && op.view().buffer() == input;
  });
  return std::min(bytes, sweep.largest_load_bytes) +
         (in_place ? std::min(bytes, sweep.largest_store_bytes) : 0);
}

// A last sweep that joins its reader writes nothing, and what the reader is charged for the result
// pays for as much of the sweep's input.
double SavedByConsumer(const Sweep& sweep) {
  return sweep.largest_store_bytes + std::min(sweep.largest_load_bytes, sweep.largest_store_bytes);
}

Cost LoopCost(const isa::Step& step, const isa::Executable& executable) {
  const isa::Loop& loop = step.loop();
  const isa::Plan& plan = step.plan();
  const Chip& chip = executable.chip();
  // The scalar unit does these between kernels.
  if (loop.sizes().empty()) return {.seconds = kScalarKernelCycles / Hertz(chip)};
  const double blocks =
      plan.double_buffered() ? Count(Product(loop.sizes()), plan.block_points()) : 1;
  absl::InlinedVector<Sweep, 3> sweeps = SweepsOf(loop, executable);
  Cost total;
  for (Sweep& sweep : sweeps) {
    const bool in_producer = plan.joins_producer() && &sweep == &sweeps.front();
    const bool in_consumer = plan.joins_consumer() && &sweep == &sweeps.back();
    Demand& demand = sweep.demand;
    if (isa::IsFetchedByReaders(step)) {
      demand.hbm_bytes = 0;
    } else if (in_consumer) {
      demand.hbm_bytes -= SavedByConsumer(sweep);
    } else if (in_producer) {
      demand.hbm_bytes -= SavedByProducer(loop, sweep, executable);
    }
    const Cost cost = Pipelined(chip, demand, 0, blocks);
    total.Add(in_producer || in_consumer ? cost : Launched(chip, cost), 1);
  }
  total.seconds += ScatterSeconds(loop, chip);
  return total;
}

double Traffic(const Arrays& arrays, const isa::Executable& executable) {
  double bytes = 0;
  for (const isa::Array& array : arrays) bytes += HbmBytes(executable.buffers(array.buffer()));
  return bytes;
}

// A bitonic network, which is how a vector unit sorts.
Demand SortDemand(const isa::Sort& sort, const isa::Executable& executable) {
  const Shape shape = isa::ShapeOf(sort.inputs(0));
  const double levels = std::ceil(std::log2(Real(shape.dims[sort.dimension()])));
  const double exchanges = Real(shape.element_count()) / 2 * levels * (levels + 1) / 2;
  return {Traffic(sort.inputs(), executable) + Traffic(sort.outputs(), executable),
          exchanges * (SlotsOf(sort.comparator()) + 4 * sort.inputs_size())};
}

double StepsPerCycle(const isa::Contraction& contraction, const Chip& chip) {
  const auto operand = static_cast<ElementType>(contraction.operand_type());
  const auto sum = static_cast<ElementType>(contraction.accumulator_type());
  if (BitWidth(sum) == 64) return chip.bf16_rate() / kPassesFor64Bits;
  // The chips that double their rate for int8 double it again for int4.
  if (!IsFloat(operand) && BitWidth(operand) == 4 && chip.int8_rate() == 2 * chip.bf16_rate())
    return 2 * chip.int8_rate();
  if (BitWidth(operand) <= 8) return IsFloat(operand) ? chip.fp8_rate() : chip.int8_rate();
  // Wider integers are multiplied a byte of each operand at a time.
  const int bytes = ByteWidth(operand);
  return IsFloat(sum) ? chip.bf16_rate() : chip.int8_rate() / (bytes * bytes);
}

// The steps that a TPU takes over a window for each one of the plan's. It skips holes and wide
// padding, but starts each tap's channels on a register of their own.
double WindowFactor(const isa::Contraction& contraction, const isa::Executable& executable) {
  const Chip& chip = executable.chip();
  const int64_t k = isa::ContractionAxes(contraction).k.size;
  const int64_t channels = isa::ChannelsPerTap(contraction, executable);
  const int64_t taps = k / channels;
  const bool packed = channels * kLeastPackedTaps <= chip.lanes() || taps > kMostSeparateTaps;
  const int64_t depth =
      packed ? k : taps * RoundUp(channels, std::min(chip.lanes(), chip.mxu_rows()));
  const double useful = std::max(isa::UsefulShare(contraction, executable), 1 / Real(k));
  return Count(depth, chip.mxu_rows()) / Count(k, chip.mxu_rows()) *
         std::min(useful / (1 - kUnskippedPadding), 1.0);
}

// A multiply and an add for each product, and then a sum across lanes if k is long.
Cost OnVectorUnit(const isa::Step& step, const isa::Executable& executable) {
  const isa::Contraction& contraction = step.contraction();
  const isa::ContractionAxes axes(contraction);
  const Chip& chip = executable.chip();
  const double sums = Real(axes.batch.size) * Real(axes.m.size) * Real(axes.n.size);
  Demand demand{
      .vector_slots = 2 * sums * Real(axes.k.size) * (Emulates64Bits(step) ? kPassesFor64Bits : 1),
      .cross_lane_slots = axes.k.size * 2 >= chip.lanes() ? sums * chip.lanes() : 0};
  for (const isa::VectorProgram* program : isa::ProgramsOf(step))
    demand.Add(DemandOf(*program, contraction, executable));
  return Launched(chip, Pipelined(chip, demand, 0, INFINITY));
}

Cost ContractionStepCost(const isa::Step& step, const isa::Executable& executable) {
  const ContractionCost on_arrays(step.contraction(), executable);
  const isa::ContractionAxes& axes = on_arrays.axes();
  Cost cost = on_arrays.Of(step.plan());
  cost.flops = std::round(cost.flops * isa::UsefulShare(step.contraction(), executable));
  // Many thin products, as in a depthwise convolution, would each take a whole tile.
  if (axes.batch.size > 1 && std::min(axes.m.size, axes.n.size) < executable.chip().sublanes()) {
    Cost other = OnVectorUnit(step, executable);
    other.array_cycles = cost.array_cycles;
    other.flops = cost.flops;
    if (other.seconds < cost.seconds) cost = other;
  }
  const Demand relayouts = RelayoutsOf(step.contraction(), executable);
  if (relayouts.cross_lane_slots == 0) return cost;
  cost.Add(Launched(executable.chip(), Pipelined(executable.chip(), relayouts, 0, INFINITY)), 1);
  return cost;
}

}  // namespace

void Cost::Add(const Cost& other, double times) {
  seconds += times * other.seconds;
  array_seconds += times * other.array_seconds;
  vector_seconds += times * other.vector_seconds;
  cross_lane_seconds += times * other.cross_lane_seconds;
  hbm_seconds += times * other.hbm_seconds;
  array_cycles += times * other.array_cycles;
  hbm_bytes += times * other.hbm_bytes;
  flops += times * other.flops;
  link_seconds += times * other.link_seconds;
  exposed_link_seconds += times * other.exposed_link_seconds;
  for (size_t i = 0; i < link_bytes.size(); ++i) link_bytes[i] += times * other.link_bytes[i];
}

ContractionCost::ContractionCost(const isa::Contraction& contraction,
                                 const isa::Executable& executable)
    : chip_(executable.chip()),
      axes_(contraction),
      passes_(contraction.passes()),
      steps_per_cycle_(StepsPerCycle(contraction, chip_) / WindowFactor(contraction, executable)),
      lhs_(DemandOf(contraction.lhs(), contraction, executable)),
      rhs_(DemandOf(contraction.rhs(), contraction, executable)),
      epilogue_(DemandOf(contraction.epilogue(), contraction, executable)) {}

Cost ContractionCost::Of(const isa::Plan& plan) const {
  const isa::Extents slice = isa::CoreSlice(axes_, plan, chip_);
  const double m_blocks = Count(slice.m, plan.block_m());
  const double n_blocks = Count(slice.n, plan.block_n());
  const double k_blocks = Count(slice.k, plan.block_k());
  // A block that holds all of k serves every pass, and stays while the inner loop leaves it alone.
  const auto visits = [&](double other_blocks, bool stays) {
    return k_blocks > 1 ? other_blocks * passes_ : stays ? 1 : other_blocks;
  };
  Demand demand = epilogue_;
  demand.Add(lhs_,
             visits(n_blocks, !plan.n_outermost() || m_blocks == 1) * Count(axes_.n.size, slice.n));
  demand.Add(rhs_,
             visits(m_blocks, plan.n_outermost() || n_blocks == 1) * Count(axes_.m.size, slice.m));

  const double cycles = isa::ArrayCycles(axes_, passes_, plan, chip_);
  const double step_seconds = 1 / (steps_per_cycle_ * Hertz(chip_) * chip_.array_efficiency());
  const double blocks = Count(slice.batch, plan.block_batch()) * m_blocks * n_blocks * k_blocks;
  Cost cost = Pipelined(chip_, demand, cycles * step_seconds, plan.double_buffered() ? blocks : 1);
  // Filling and draining the arrays is part of a kernel's start and finish, not on top of them.
  const double fill_and_drain = (2 * chip_.mxu_rows() + chip_.mxu_columns() - 2) * step_seconds;
  cost.seconds += std::max(chip_.kernel_overhead_us() * 1e-6 - fill_and_drain, 0.0);
  cost.array_cycles = cycles;
  cost.flops =
      2 * Real(axes_.batch.size) * Real(axes_.m.size) * Real(axes_.n.size) * Real(axes_.k.size);
  return cost;
}

Cost CostOf(const isa::Step& step, const isa::Executable& executable) {
  const auto in_one_block = [&](const Demand& demand) {
    return Launched(executable.chip(), Pipelined(executable.chip(), demand, 0, 1));
  };
  switch (step.kind_case()) {
    case isa::Step::kLoop:
      return LoopCost(step, executable);
    case isa::Step::kContraction:
      return ContractionStepCost(step, executable);
    case isa::Step::kSort:
      return in_one_block(SortDemand(step.sort(), executable));
    case isa::Step::kInfeed:
      return in_one_block({Traffic(step.infeed().arrays(), executable)});
    case isa::Step::kOutfeed:
      return in_one_block({Traffic(step.outfeed().arrays(), executable)});
    case isa::Step::kOpaque:
      return in_one_block({Traffic(step.opaque().inputs(), executable) +
                           Traffic(step.opaque().outputs(), executable)});
    default:
      return {};
  }
}

double ScatterSeconds(const isa::Loop& loop, const Chip& chip) {
  if (loop.ordered_dims() == 0) return 0;
  const std::span<const int64_t> ordered = std::span(loop.sizes()).first(loop.ordered_dims());
  return Real(Product(ordered)) * kCyclesPerOrderedPoint / Hertz(chip);
}

Cost ProgramCost(const Chip& chip) { return {.seconds = chip.program_overhead_us() * 1e-6}; }

bool Emulates64Bits(const isa::Step& step) {
  std::vector<const isa::VectorProgram*> programs = isa::ProgramsOf(step);
  programs.push_back(&step.sort().comparator());
  return std::ranges::any_of(programs, [](const isa::VectorProgram* program) {
    return std::ranges::any_of(
        program->ops(), [](const isa::VectorOp& op) { return BitWidth(isa::TypeOf(op)) == 64; });
  });
}

}  // namespace systola
