#include "systolic/matmul/generic_contraction.h"

#include <cstring>

#include "systolic/kernels/matrix_program.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/matmul/generic_contraction.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// sums += lhs * rhs, in ascending k. All three are padded to whole register tiles.
template <typename T, int kRows>
void AccumulateTiles(Tile lhs, Tile rhs, Tile sums, int64_t rows, int64_t depth, int64_t cols) {
  const hn::CappedTag<T, 16> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int kVectors = 2;
  const auto at = [](Tile tile, int64_t row) { return reinterpret_cast<T*>(tile.row(row)); };
  for (int64_t top = 0; top < rows; top += kRows) {
    for (int64_t left = 0; left < cols; left += kVectors * kLanes) {
      hn::Vec<decltype(d)> held[kRows * kVectors];
      const auto place = [&](int i) {
        return at(sums, top + i / kVectors) + left + i % kVectors * kLanes;
      };
      HWY_UNROLL(8)
      for (int i = 0; i < kRows * kVectors; ++i) held[i] = hn::LoadU(d, place(i));
      for (int64_t k = 0; k < depth; ++k) {
        HWY_UNROLL(8)
        for (int i = 0; i < kRows * kVectors; ++i) {
          held[i] = hn::MulAdd(hn::Set(d, at(lhs, top + i / kVectors)[k]),
                               hn::LoadU(d, at(rhs, k) + left + i % kVectors * kLanes), held[i]);
        }
      }
      HWY_UNROLL(8)
      for (int i = 0; i < kRows * kVectors; ++i) hn::StoreU(held[i], d, place(i));
    }
  }
}

template <typename T>
void Accumulate(Tile lhs, Tile rhs, Tile sums, int64_t rows, int64_t depth, int64_t cols) {
  if (rows <= 2) return AccumulateTiles<T, 1>(lhs, rhs, sums, rows, depth, cols);
  AccumulateTiles<T, 4>(lhs, rhs, sums, rows, depth, cols);
}

void AccumulateBlock(ElementType type, Tile lhs, Tile rhs, Tile sums, int64_t rows, int64_t depth,
                     int64_t cols) {
  if (type == ElementType::kF64) return Accumulate<double>(lhs, rhs, sums, rows, depth, cols);
  if (type == ElementType::kS64) return Accumulate<uint64_t>(lhs, rhs, sums, rows, depth, cols);
  Accumulate<uint32_t>(lhs, rhs, sums, rows, depth, cols);
}

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {
namespace {

HWY_EXPORT(AccumulateBlock);

// Integers and f64, which do not take the array's bf16 arithmetic.
class GenericContraction final : public HostKernel {
 public:
  explicit GenericContraction(const isa::Contraction& contraction)
      : type_(static_cast<ElementType>(contraction.accumulator_type())),
        axes_(contraction),
        lhs_(Prepare(contraction, contraction.lhs(), axes_.m, axes_.k)),
        rhs_(Prepare(contraction, contraction.rhs(), axes_.k, axes_.n)),
        epilogue_(Prepare(contraction, contraction.epilogue(), axes_.m, axes_.n)) {}

  int64_t scratch_bytes() const override {
    return 3 * kBlockBytes +
           std::max({lhs_.scratch_bytes(), rhs_.scratch_bytes(), epilogue_.scratch_bytes()});
  }

  absl::Status Run(const KernelContext& context) override {
    const int64_t row_blocks = CeilDiv(axes_.m.size, kSide);
    const int64_t col_blocks = CeilDiv(axes_.n.size, kSide);
    context.workers.Run(axes_.batch.size * row_blocks * col_blocks, [&](Workers::Share& share) {
      for (int64_t task = 0; share.Next(task);) {
        RunBlock(share.scratch(), context.buffers, task / col_blocks / row_blocks,
                 FixedPiece(axes_.m.size, kSide, task / col_blocks % row_blocks),
                 FixedPiece(axes_.n.size, kSide, task % col_blocks));
      }
    });
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kSide = 64;
  static_assert(kSide % 32 == 0, "Accumulate works in whole register tiles");
  static constexpr int64_t kBlockBytes = kSide * kSide * 8;

  MatrixProgram Prepare(const isa::Contraction& contraction, const isa::VectorProgram& program,
                        const isa::Axis& rows, const isa::Axis& cols) const {
    return {program, isa::ToDims(contraction.sizes()), {axes_.batch, rows, cols}, kSide / 2, kSide};
  }

  void RunBlock(std::byte* scratch, std::byte* const* buffers, int64_t batch, Range rows,
                Range cols) const {
    const int64_t lane_bytes = LaneBytes(type_);
    const Tile lhs{scratch, kSide * lane_bytes};
    const Tile rhs{scratch + kBlockBytes, lhs.row_stride};
    const Tile sums{scratch + 2 * kBlockBytes, lhs.row_stride};
    scratch += 3 * kBlockBytes;
    std::memset(sums.data, 0, rows.count * sums.row_stride);
    for (int64_t k = 0; k * kSide < axes_.k.size; ++k) {
      const Range depth = FixedPiece(axes_.k.size, kSide, k);
      lhs_.Run(scratch, buffers, batch, rows, depth, lhs, lane_bytes);
      rhs_.Run(scratch, buffers, batch, depth, cols, rhs, lane_bytes);
      HWY_DYNAMIC_DISPATCH(AccumulateBlock)(type_, lhs, rhs, sums, rows.count, depth.count,
                                            cols.count);
    }
    epilogue_.Run(scratch, buffers, batch, rows, cols, sums, lane_bytes);
  }

  ElementType type_;
  isa::ContractionAxes axes_;
  MatrixProgram lhs_;
  MatrixProgram rhs_;
  MatrixProgram epilogue_;
};

}  // namespace

std::unique_ptr<HostKernel> PlanGenericContraction(const isa::Contraction& contraction) {
  return std::make_unique<GenericContraction>(contraction);
}

}  // namespace systola
#endif
