#include "systolic/vector/strips.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/vector/strips.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/highway.h"
#include "systolic/vector/simd_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<uint32_t, 16>;
using V = hn::Vec<D>;
using Halves = hn::Rebind<uint16_t, D>;

constexpr int64_t kLanes = hn::MaxLanes(D());
constexpr int64_t kVectorBytes = 4 * kLanes;
constexpr int kWidest = 8;

// Vector i of the strip at a row and a column is at
// data + row * row_stride + column * column_bytes + i * step.
struct Operand {
  uint8_t* data;
  int64_t row_stride;
  int64_t column_bytes;
  int64_t step;
};

struct Instruction {
  int code;
  uint32_t immediate;
  Operand operands[2];
};

constexpr int CodeOf(SimdOp op, int held) {
  return StripOp::kCompute + 3 * static_cast<int>(op) + held;
}

// An operand of one strip: `kVectors` whole vectors, or with 0 the first `lanes` of one.
template <int kVectors>
class Cursor {
 public:
  HWY_INLINE Cursor(const Operand& operand, int64_t row, int64_t col, int64_t lanes)
      : data_(operand.data + row * operand.row_stride + col * operand.column_bytes),
        step_(operand.step),
        lanes_(lanes) {}

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> Load(Tag tag, int i) const {
    const hn::Repartition<uint8_t, Tag> bytes;
    if constexpr (kVectors > 0) return hn::BitCast(tag, hn::LoadU(bytes, data_ + i * step_));
    return hn::BitCast(tag, hn::LoadN(bytes, data_, lanes_ * sizeof(hn::TFromD<Tag>)));
  }

  template <class Vector>
  HWY_INLINE void Store(Vector vector, int i) const {
    const hn::Repartition<uint8_t, hn::DFromV<Vector>> bytes;
    if constexpr (kVectors > 0)
      return hn::StoreU(hn::BitCast(bytes, vector), bytes, data_ + i * step_);
    hn::StoreN(hn::BitCast(bytes, vector), bytes, data_, lanes_ * sizeof(hn::TFromV<Vector>));
  }

 private:
  uint8_t* data_;
  int64_t step_;
  int64_t lanes_;
};

template <class Op, int kHeld>
HWY_INLINE V Apply(V immediate_bits, V held_bits, V first_bits, V second_bits) {
  const hn::Rebind<typename Op::Lane, D> d;
  const auto immediate = hn::BitCast(d, immediate_bits);
  const auto held = hn::BitCast(d, held_bits);
  const auto first = hn::BitCast(d, first_bits);
  const auto second = hn::BitCast(d, second_bits);
  if constexpr (Op::kArity == 1) {
    return hn::BitCast(D(), Op::Apply(d, immediate, held));
  } else if constexpr (Op::kArity == 2) {
    return hn::BitCast(
        D(), Op::Apply(d, immediate, kHeld == 0 ? held : first, kHeld == 0 ? first : held));
  } else {
    return hn::BitCast(D(), Op::Apply(d, immediate, kHeld == 0 ? held : first,
                                      kHeld == 0   ? first
                                      : kHeld == 1 ? held
                                                   : second,
                                      kHeld == 2 ? held : second));
  }
}

#define SYSTOLA_EACH_VECTOR HWY_UNROLL(8) for (int i = 0; i < kCount; ++i)

template <int kVectors>
HWY_INLINE void RunStrip(std::span<const Instruction> program, int64_t row, int64_t col,
                         int64_t lanes) {
  constexpr int kCount = std::max(kVectors, 1);
  const D d;
  V held[kCount];
  SYSTOLA_EACH_VECTOR held[i] = hn::Zero(d);
  for (const Instruction& instruction : program) {
    const Cursor<kVectors> first(instruction.operands[0], row, col, lanes);
    // A partial load is long, so it is written once and not for each op.
    V partial[2] = {};
    if (kVectors == 0 && instruction.code >= StripOp::kCompute) {
      partial[0] = first.Load(d, 0);
      partial[1] = Cursor<kVectors>(instruction.operands[1], row, col, lanes).Load(d, 0);
    }
    const auto compute = [&]<class Op, int kHeld>() HWY_ATTR {
      if constexpr (kHeld < Op::kArity) {
        const Cursor<kVectors> second(instruction.operands[1], row, col, lanes);
        const V immediate = hn::Set(d, instruction.immediate);
        SYSTOLA_EACH_VECTOR {
          held[i] =
              Apply<Op, kHeld>(immediate, held[i], kVectors > 0 ? first.Load(d, i) : partial[0],
                               kVectors > 0 ? second.Load(d, i) : partial[1]);
        }
      }
    };
    switch (instruction.code) {
      case StripOp::kLoad:
        SYSTOLA_EACH_VECTOR held[i] = first.Load(d, i);
        break;
      case StripOp::kLoadBf16:
        SYSTOLA_EACH_VECTOR held[i] = hn::ShiftLeft<16>(hn::PromoteTo(d, first.Load(Halves(), i)));
        break;
      case StripOp::kStore:
        SYSTOLA_EACH_VECTOR first.Store(held[i], i);
        break;
      case StripOp::kStoreBf16:
        SYSTOLA_EACH_VECTOR first.Store(hn::TruncateTo(Halves(), hn::ShiftRight<16>(held[i])), i);
        break;
#define SYSTOLA_CASE(name, position)                                             \
  case CodeOf(SimdOp::k##name, position):                                        \
    [[clang::always_inline]] compute.template operator()<ops::name, position>(); \
    break;
#define SYSTOLA_CASES(name) SYSTOLA_CASE(name, 0) SYSTOLA_CASE(name, 1) SYSTOLA_CASE(name, 2)
        SYSTOLA_SIMD_OPS(SYSTOLA_CASES)  // NOLINT(bugprone-branch-clone)
      default:
        __builtin_unreachable();
    }
  }
}

// A chain's ops with their operands found, for one tile.
class Program {
 public:
  HWY_INLINE explicit Program(const StripCall& call) : size_(call.ops.size()) {
    for (size_t i = 0; i < size_; ++i) {
      const StripOp& op = call.ops[i];
      const bool halves = op.kind == StripOp::kLoadBf16 || op.kind == StripOp::kStoreBf16;
      instructions_[i] = {
          op.kind == StripOp::kCompute ? CodeOf(op.op, op.held) : op.kind,
          op.immediate,
          {Find(op.places[0], call.tiles, halves ? 2 : 4), Find(op.places[1], call.tiles, 4)}};
    }
  }

  std::span<const Instruction> instructions() const { return {instructions_, size_}; }

  HWY_INLINE void StartRow(int64_t row) {
    for (int i = 0; i < splat_count_; ++i) {
      if (row > 0 && uniforms_[i]->row_stride == 0) continue;
      uint32_t lane;
      hwy::CopyBytes<sizeof(lane)>(uniforms_[i]->row(row), &lane);
      hn::Store(hn::Set(D(), lane), D(), splats_[i]);
    }
  }

  bool SplatsVaryByRow() const {
    return std::any_of(uniforms_, uniforms_ + splat_count_,
                       [](const Tile* tile) { return tile->row_stride != 0; });
  }

  // From now on, a strip's vectors lie one below the other.
  void TurnDown() {
    for (Instruction& instruction : std::span(instructions_, size_)) {
      for (Operand& operand : instruction.operands) {
        if (operand.column_bytes != 0) operand.step = operand.row_stride;
      }
    }
  }

 private:
  HWY_INLINE Operand Find(StripOp::Place place, const Tile* tiles, int64_t element_bytes) {
    if (place.kind != StripOp::Place::kTile) return {spills_[place.number], 0, 0, kVectorBytes};
    const Tile& tile = tiles[place.number];
    if (tile.uniform) {
      uniforms_[splat_count_] = &tile;
      return {reinterpret_cast<uint8_t*>(splats_[splat_count_++]), 0, 0, 0};
    }
    return {reinterpret_cast<uint8_t*>(tile.data), tile.row_stride, element_bytes,
            element_bytes * kLanes};
  }

  HWY_ALIGN uint8_t spills_[kStripSpills][kWidest * kVectorBytes];
  // A uniform operand is read from one vector that is full of its lane.
  HWY_ALIGN uint32_t splats_[2 * kMaxStripOps][kLanes];
  const Tile* uniforms_[2 * kMaxStripOps];
  Instruction instructions_[kMaxStripOps];
  size_t size_;
  int splat_count_ = 0;
};

// The columns that are too few for a strip of their row, in whole groups of rows.
HWY_NOINLINE void RunDown(Program& program, int64_t rows, int64_t first_col, int64_t end_col) {
  program.TurnDown();
  for (int64_t row = 0; row < rows; row += kWidest) {
    for (int64_t col = first_col; col < end_col; col += kLanes) {
      RunStrip<kWidest>(program.instructions(), row, col, kLanes);
    }
  }
}

void RunStrips(const StripCall& call) {
  constexpr int64_t kWide = kWidest * kLanes;
  Program program(call);
  const int64_t lines = call.prefetcher != nullptr
                            ? call.lines_to_fetch / (call.rows * CeilDiv(call.cols, kWide)) + 1
                            : 0;
  const int64_t strips_end = call.cols - call.cols % (kWide / 2);
  const int64_t vectors_end = call.cols - call.cols % kLanes;
  const bool turns = strips_end < vectors_end && !program.SplatsVaryByRow();
  const int64_t rows_down = turns ? call.rows - call.rows % kWidest : 0;
  for (int64_t row = 0; row < call.rows; ++row) {
    program.StartRow(row);
    int64_t col = 0;
    for (; col + kWide <= call.cols; col += kWide) {
      if (lines > 0) call.prefetcher->Fetch(lines);
      RunStrip<kWidest>(program.instructions(), row, col, kLanes);
    }
    if (lines > 0 && col < call.cols) call.prefetcher->Fetch(lines);
    if (col < strips_end) RunStrip<kWidest / 2>(program.instructions(), row, col, kLanes);
    for (col = row < rows_down ? vectors_end : strips_end; col < call.cols; col += kLanes) {
      RunStrip<0>(program.instructions(), row, col, std::min(kLanes, call.cols - col));
    }
  }
  if (rows_down > 0) RunDown(program, rows_down, strips_end, vectors_end);
}

StripFunction FindStripFunction() { return RunStrips; }

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {

HWY_EXPORT(FindStripFunction);

StripFunction SimdStripFunction() { return HWY_DYNAMIC_DISPATCH(FindStripFunction)(); }

}  // namespace systola
#endif
