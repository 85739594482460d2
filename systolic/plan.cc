#include "systolic/plan.h"

#include <algorithm>
#include <array>

namespace systola::isa {
namespace {

struct Blocks {
  int64_t size;
  int64_t count;
};

// The whole blocks along an axis, then what is left.
std::array<Blocks, 2> Cut(int64_t total, int64_t block) {
  return {{{block, total / block}, {total % block, total % block != 0 ? 1 : 0}}};
}

double SliceCycles(const Extents& slice, int passes, const Plan& plan, const Chip& chip) {
  double tiles_per_strip = 0;
  for (const Blocks& k : Cut(slice.k, plan.block_k())) {
    tiles_per_strip += static_cast<double>(passes * k.count * CeilDiv(k.size, chip.mxu_rows()));
  }
  double cycles = 0;
  int64_t last_rows = 0;
  for (const Blocks& batch : Cut(slice.batch, plan.block_batch())) {
    for (const Blocks& m : Cut(slice.m, plan.block_m())) {
      for (const Blocks& n : Cut(slice.n, plan.block_n())) {
        const auto blocks = static_cast<double>(batch.count * m.count * n.count);
        if (blocks == 0) continue;
        const Waves waves = WavesOf({batch.size, m.size, n.size}, chip);
        last_rows = waves.piece_rows;
        cycles += blocks * tiles_per_strip * static_cast<double>(waves.count) *
                  static_cast<double>(TilePeriod(last_rows, chip));
      }
    }
  }
  // The first weights go in before any row, and the last tile drains instead of awaiting another.
  const int64_t ends = 2 * chip.mxu_rows() + chip.mxu_columns() - 2 + last_rows;
  return cycles + static_cast<double>(ends - TilePeriod(last_rows, chip));
}

}  // namespace

int64_t TilePeriod(int64_t rows, const Chip& chip) {
  const int64_t busy = rows + (chip.overlap_tiles() ? 0 : chip.mxu_rows() + chip.mxu_columns() - 2);
  return chip.weight_double_buffering() ? std::max<int64_t>(busy, chip.mxu_rows())
                                        : busy + chip.mxu_rows();
}

Extents CoreSlice(const ContractionAxes& axes, const Plan& plan, const Chip& chip) {
  const auto share = [&](const Axis& axis, Plan::Axis which) {
    return plan.core_axis() == which ? CeilDiv(axis.size, chip.cores()) : axis.size;
  };
  return {share(axes.batch, Plan::BATCH), share(axes.m, Plan::M), share(axes.n, Plan::N),
          axes.k.size};
}

Waves WavesOf(const Extents& block, const Chip& chip) {
  const int64_t strips = block.batch * CeilDiv(block.n, chip.mxu_columns());
  const auto steps = [&](const Waves& waves) {
    return static_cast<double>(waves.count) *
           static_cast<double>(TilePeriod(waves.piece_rows, chip));
  };
  Waves best{};
  for (int64_t pieces = 1; pieces <= std::min<int64_t>(chip.mxus_per_core(), block.m);
       pieces *= 2) {
    const Waves waves{pieces, RoundUp(CeilDiv(block.m, pieces), chip.row_padding()),
                      CeilDiv(strips * pieces, chip.mxus_per_core())};
    if (pieces == 1 || steps(waves) < steps(best)) best = waves;
  }
  return best;
}

double ArrayCycles(const ContractionAxes& axes, int passes, const Plan& plan, const Chip& chip) {
  const Extents first = CoreSlice(axes, plan, chip);
  const double cycles = SliceCycles(first, passes, plan, chip);
  // The last core has less to do, but its rows may be cut into fewer pieces, which drain later.
  const auto rest = [](const Axis& axis, int64_t share) { return (axis.size - 1) % share + 1; };
  const Extents last{rest(axes.batch, first.batch), rest(axes.m, first.m), rest(axes.n, first.n),
                     first.k};
  if (last.batch == first.batch && last.m == first.m && last.n == first.n) return cycles;
  return std::max(cycles, SliceCycles(last, passes, plan, chip));
}

uint64_t MaskOf(const Dims& dims) {
  uint64_t mask = 0;
  for (int64_t d : dims) mask |= uint64_t{1} << d;
  return mask;
}

Footprint::Footprint(const Contraction& contraction)
    : sum_bytes_(ByteWidth(static_cast<ElementType>(contraction.accumulator_type()))) {
  const ContractionAxes axes(contraction);
  const uint64_t k = MaskOf(axes.k.dims);
  for (const VectorProgram* program :
       {&contraction.lhs(), &contraction.rhs(), &contraction.epilogue()}) {
    const std::vector<uint64_t> varying = VaryingDims(*program, ~k, 0);
    for (int i = 0; i < program->ops_size(); ++i) {
      if (!TouchesMemory(program->ops(i))) continue;
      const auto varies = [&](const Axis& axis) { return (varying[i] & MaskOf(axis.dims)) != 0; };
      slots_.push_back({ByteWidth(TypeOf(program->ops(i))), varies(axes.batch), varies(axes.m),
                        varies(axes.n), varies(axes.k)});
    }
  }
}

double Footprint::Bytes(const Plan& plan) const {
  const auto bytes = [&](const Slot& slot) {
    const auto extent = [](bool varies, int64_t block) {
      return varies ? static_cast<double>(block) : 1;
    };
    return slot.element_bytes * extent(slot.batch, plan.block_batch()) *
           extent(slot.m, plan.block_m()) * extent(slot.n, plan.block_n()) *
           extent(slot.k, plan.block_k());
  };
  double total = bytes({sum_bytes_, true, true, true, false});
  for (const Slot& slot : slots_) total += (plan.double_buffered() ? 2 : 1) * bytes(slot);
  return total;
}

int64_t BytesPerPoint(const Loop& loop) {
  int64_t bytes = 0;
  for (const VectorOp& op : loop.program().ops())
    bytes += TouchesMemory(op) ? ByteWidth(TypeOf(op)) : 0;
  return bytes;
}

}  // namespace systola::isa
