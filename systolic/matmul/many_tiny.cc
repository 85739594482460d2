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

// Makes a block of an operand's lines, in the order in which they lie in memory.
class Operand {
 public:
  Operand(const isa::Contraction& contraction, const isa::VectorProgram& program,
          const isa::Axis& own, const isa::Axis& k)
      : side_(own.size),
        depth_(k.size),
        block_depth_(std::min(depth_, kBlockDepth)),
        along_k_(RunsAlong(program, contraction, k)),
        prologue_(AcrossBatch(contraction, program, along_k_ ? own : k, along_k_ ? k : own)) {}

  int64_t scratch_bytes() const { return prologue_.scratch_bytes(); }
  int64_t lines() const { return side_ * block_depth_; }
  int64_t own_step() const { return along_k_ ? block_depth_ : 1; }
  int64_t k_step() const { return along_k_ ? 1 : side_; }

  void Make(std::byte* scratch, std::byte* const* buffers, Range depth, Range batch,
            float* out) const {
    const auto make = [&](Range rows, float* first) {
      prologue_.Run(scratch, buffers, 0, rows, batch, LinesAt(first));
      HWY_DYNAMIC_DISPATCH(RoundLines)(first, rows.count);
    };
    if (!along_k_ || depth.count == depth_) {
      return make({depth.begin * side_, depth.count * side_}, out);
    }
    for (int64_t i = 0; i < side_; ++i) {
      make({i * depth_ + depth.begin, depth.count}, out + i * own_step() * kLine);
    }
  }

 private:
  int64_t side_;
  int64_t depth_;
  int64_t block_depth_;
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
    const int64_t batch = axes_.batch.size;
    context.workers.Run(
        CeilDiv(batch, kLine),
        [&](Workers::Share& share) {
          for (int64_t task = 0; share.Next(task);) {
            RunBlock(share.scratch(), context.buffers, FixedPiece(batch, kLine, task));
          }
        },
        batch * sum_lines() * axes_.k.size / kParallelWork);
    return absl::OkStatus();
  }

 private:
  int64_t sum_lines() const { return axes_.m.size * axes_.n.size; }

  // Lanes past the end of the batch compute on whatever the scratch holds, and are not stored.
  void RunBlock(std::byte* scratch, std::byte* const* buffers, Range batch) const {
    auto* const lhs = reinterpret_cast<float*>(scratch);
    float* const rhs = lhs + lhs_.lines() * kLine;
    float* const sums = rhs + rhs_.lines() * kLine;
    scratch = reinterpret_cast<std::byte*>(sums + sum_lines() * kLine);
    std::memset(sums, 0, sum_lines() * kLineBytes);
    for (int64_t block = 0; block * kBlockDepth < axes_.k.size; ++block) {
      const Range depth = FixedPiece(axes_.k.size, kBlockDepth, block);
      lhs_.Make(scratch, buffers, depth, batch, lhs);
      rhs_.Make(scratch, buffers, depth, batch, rhs);
      for (int64_t m = 0; m < axes_.m.size; ++m) {
        for (int64_t n = 0; n < axes_.n.size; ++n) {
          HWY_DYNAMIC_DISPATCH(AddProducts)(lhs + m * lhs_.own_step() * kLine, lhs_.k_step(),
                                            rhs + n * rhs_.own_step() * kLine, rhs_.k_step(),
                                            depth.count, sums + (m * axes_.n.size + n) * kLine);
        }
      }
    }
    epilogue_.Run(scratch, buffers, 0, {0, sum_lines()}, batch, LinesAt(sums));
  }

  isa::ContractionAxes axes_;
  Operand lhs_;
  Operand rhs_;
  MatrixProgram epilogue_;
};

}  // namespace

bool IsManyTiny(const isa::Contraction& contraction) {
  const isa::ContractionAxes axes(contraction);
  const int64_t side = std::max(axes.m.size, axes.n.size);
  return contraction.passes() == 1 && axes.batch.size >= kLeastBatch && side <= kLongestSide &&
         (side <= kThinSide || axes.m.size * axes.n.size * axes.k.size <= kMostWork);
}

std::unique_ptr<HostKernel> PlanManyTiny(const isa::Contraction& contraction) {
  return std::make_unique<ManyTiny>(contraction);
}

}  // namespace systola
#endif
