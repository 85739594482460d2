#include "systolic/matmul/many_tiny.h"

#include <algorithm>
#include <cstring>

#include "systolic/kernels/matrix_program.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/matmul/many_tiny.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/highway.h"
#include "systolic/vector/bf16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A line holds one element of each of this many matrices.
constexpr int64_t kLine = 64;

void RoundLines(float* lines, int64_t count) {
  const hn::CappedTag<float, 16> d;
  for (int64_t i = 0; i < count * kLine; i += hn::Lanes(d)) {
    hn::StoreU(NearestBf16(d, hn::LoadU(d, lines + i)), d, lines + i);
  }
}

// Adds `depth` products to a line of sums. The steps are those of k, in lines.
void AddProducts(const float* lhs, int64_t lhs_step, const float* rhs, int64_t rhs_step,
                 int64_t depth, float* sums) {
  const hn::CappedTag<float, 16> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> held[kLine / kLanes];
  for (size_t v = 0; v < std::size(held); ++v) held[v] = hn::LoadU(d, sums + v * kLanes);
  for (int64_t k = 0; k < depth; ++k, lhs += lhs_step * kLine, rhs += rhs_step * kLine) {
    for (size_t v = 0; v < std::size(held); ++v) {
      held[v] = hn::MulAdd(hn::LoadU(d, lhs + v * kLanes), hn::LoadU(d, rhs + v * kLanes), held[v]);
    }
  }
  for (size_t v = 0; v < std::size(held); ++v) hn::StoreU(held[v], d, sums + v * kLanes);
}

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {
namespace {

HWY_EXPORT(RoundLines);
HWY_EXPORT(AddProducts);

using HWY_NAMESPACE::kLine;
constexpr int64_t kLineBytes = kLine * sizeof(float);
constexpr int64_t kLeastBatch = 16;
// Panels do better past these, in multiply-adds for one of the batch, unless both sides are thin.
constexpr int64_t kLongestSide = 12;
constexpr int64_t kMostWork = 2048;
constexpr int64_t kThinSide = 4;
constexpr int64_t kTileLines = 32;
constexpr int64_t kBlockDepth = 32;
constexpr int64_t kBlockSide = 32;
// Multiply-adds that repay waking a thread.
constexpr int64_t kParallelWork = 1 << 14;

// With a row for each pair of `outer` and `inner`, and a column for each of the batch.
MatrixProgram AcrossBatch(const isa::Contraction& contraction, const isa::VectorProgram& program,
                          isa::Axis outer, const isa::Axis& inner) {
  outer.dims.insert(outer.dims.end(), inner.dims.begin(), inner.dims.end());
  outer.size *= inner.size;
  return {program,
          isa::ToDims(contraction.sizes()),
          {{}, outer, isa::ContractionAxes(contraction).batch},
          kTileLines,
          kLine};
}

Tile LinesAt(float* first) { return {reinterpret_cast<std::byte*>(first), kLineBytes}; }

// Calls `run(rows, line)` for the runs of AcrossBatch's rows that make up a block. Its lines have
// `inner.count` for each of `outer`.
template <typename Run>
void ForEachRun(Range outer, Range inner, int64_t inner_size, Run run) {
  if (inner.count == inner_size) {
    return run({outer.begin * inner_size, outer.count * inner_size}, 0);
  }
  for (int64_t i = 0; i < outer.count; ++i) {
    run({(outer.begin + i) * inner_size + inner.begin, inner.count}, i * inner.count);
  }
}

// In the order of memory; or, if that runs along the batch, so as to make the longest tiles.
bool GoesAlongK(const isa::Contraction& contraction, const isa::VectorProgram& program,
                const isa::Axis& own, const isa::Axis& k) {
  const auto run_length = [&](const isa::Axis& axis) {
    return axis.dims.empty() ? 1 : contraction.sizes(static_cast<int>(axis.dims.back()));
  };
  return RunsAlong(program, contraction, k) ||
         (!RunsAlong(program, contraction, own) && run_length(k) > run_length(own));
}

// Makes a block of an operand's lines.
class Operand {
 public:
  // How many lines apart its neighbours lie.
  struct Steps {
    int64_t own;
    int64_t k;
  };

  Operand(const isa::Contraction& contraction, const isa::VectorProgram& program,
          const isa::Axis& own, const isa::Axis& k)
      : side_(own.size),
        depth_(k.size),
        along_k_(GoesAlongK(contraction, program, own, k)),
        prologue_(AcrossBatch(contraction, program, along_k_ ? own : k, along_k_ ? k : own)) {}

  int64_t scratch_bytes() const { return prologue_.scratch_bytes(); }
  int64_t lines() const { return std::min(side_, kBlockSide) * std::min(depth_, kBlockDepth); }

  Steps Make(std::byte* scratch, std::byte* const* buffers, Range own, Range depth, Range batch,
             float* out) const {
    const auto make = [&](Range rows, int64_t line) {
      prologue_.Run(scratch, buffers, 0, rows, batch, LinesAt(out + line * kLine));
      HWY_DYNAMIC_DISPATCH(RoundLines)(out + line * kLine, rows.count);
    };
    if (along_k_) {
      ForEachRun(own, depth, depth_, make);
      return {.own = depth.count, .k = 1};
    }
    ForEachRun(depth, own, side_, make);
    return {.own = 1, .k = own.count};
  }

 private:
  int64_t side_;
  int64_t depth_;
  bool along_k_;
  MatrixProgram prologue_;
};

class ManyTiny final : public HostKernel {
 public:
  explicit ManyTiny(const isa::Contraction& contraction)
      : axes_(contraction),
        lhs_(contraction, contraction.lhs(), axes_.m, axes_.k),
        rhs_(contraction, contraction.rhs(), axes_.n, axes_.k),
        epilogue_(AcrossBatch(contraction, contraction.epilogue(), axes_.m, axes_.n)) {}

  int64_t scratch_bytes() const override {
    return (lhs_.lines() + rhs_.lines() + sum_lines()) * kLineBytes +
           std::max({lhs_.scratch_bytes(), rhs_.scratch_bytes(), epilogue_.scratch_bytes()});
  }

  absl::Status Run(const KernelContext& context) override {
    const int64_t batch_blocks = CeilDiv(axes_.batch.size, kLine);
    const int64_t n_blocks = CeilDiv(axes_.n.size, kBlockSide);
    const int64_t tasks = CeilDiv(axes_.m.size, kBlockSide) * n_blocks * batch_blocks;
    const double work = static_cast<double>(axes_.batch.size * axes_.m.size * axes_.n.size) *
                        static_cast<double>(axes_.k.size);
    context.workers.Run(
        tasks,
        [&](Workers::Share& share) {
          for (int64_t task = 0; share.Next(task);) {
            RunBlock(share.scratch(), context.buffers,
                     FixedPiece(axes_.batch.size, kLine, task % batch_blocks),
                     FixedPiece(axes_.m.size, kBlockSide, task / batch_blocks / n_blocks),
                     FixedPiece(axes_.n.size, kBlockSide, task / batch_blocks % n_blocks));
          }
        },
        static_cast<int64_t>(std::min(work / kParallelWork, static_cast<double>(tasks))));
    return absl::OkStatus();
  }

 private:
  int64_t sum_lines() const {
    return std::min(axes_.m.size, kBlockSide) * std::min(axes_.n.size, kBlockSide);
  }

  // Lanes past the end of the batch compute on whatever the scratch holds, and are not stored.
  void RunBlock(std::byte* scratch, std::byte* const* buffers, Range batch, Range ms,
                Range ns) const {
    auto* const lhs = reinterpret_cast<float*>(scratch);
    float* const rhs = lhs + lhs_.lines() * kLine;
    float* const sums = rhs + rhs_.lines() * kLine;
    scratch = reinterpret_cast<std::byte*>(sums + sum_lines() * kLine);
    std::memset(sums, 0, sum_lines() * kLineBytes);
    for (int64_t block = 0; block * kBlockDepth < axes_.k.size; ++block) {
      const Range depth = FixedPiece(axes_.k.size, kBlockDepth, block);
      const Operand::Steps left = lhs_.Make(scratch, buffers, ms, depth, batch, lhs);
      const Operand::Steps right = rhs_.Make(scratch, buffers, ns, depth, batch, rhs);
      for (int64_t m = 0; m < ms.count; ++m) {
        for (int64_t n = 0; n < ns.count; ++n) {
          HWY_DYNAMIC_DISPATCH(AddProducts)(lhs + m * left.own * kLine, left.k,
                                            rhs + n * right.own * kLine, right.k, depth.count,
                                            sums + (m * ns.count + n) * kLine);
        }
      }
    }
    ForEachRun(ms, ns, axes_.n.size, [&](Range rows, int64_t line) {
      epilogue_.Run(scratch, buffers, 0, rows, batch, LinesAt(sums + line * kLine));
    });
  }

  isa::ContractionAxes axes_;
  Operand lhs_;
  Operand rhs_;
  MatrixProgram epilogue_;
};

}  // namespace

bool IsManyTiny(const isa::Contraction& contraction) {
  const isa::ContractionAxes axes(contraction);
  if (contraction.passes() != 1 || axes.batch.size < kLeastBatch) return false;
  const auto [thin, side] = std::minmax(axes.m.size, axes.n.size);
  // As in a depthwise convolution: panels would be gathered an element at a time, and used once.
  const isa::VectorProgram& larger = side == axes.m.size ? contraction.lhs() : contraction.rhs();
  if (thin <= kThinSide && RunsAlong(larger, contraction, axes.batch)) return true;
  return side <= kLongestSide && (side <= kThinSide || thin * side * axes.k.size <= kMostWork);
}

std::unique_ptr<HostKernel> PlanManyTiny(const isa::Contraction& contraction) {
  return std::make_unique<ManyTiny>(contraction);
}

}  // namespace systola
#endif
