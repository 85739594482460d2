#include "systolic/kernels/scatter_kernel.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "google/protobuf/util/message_differencer.h"
#include "systolic/instruction_set.h"
#include "systolic/kernels/loop_tiling.h"
#include "systolic/kernels/matrix_program.h"
#include "systolic/kernels/program_edits.h"
#include "systolic/vector/scratch_layout.h"

namespace systola {
namespace {

using Op = isa::VectorOp;
using enum ElementType;

// A larger window fills tiles by itself, and a few updates do not repay two programs.
constexpr int64_t kLargestWindow = 2 * kTileLanes;
constexpr int64_t kFewestUpdates = 4;
constexpr int64_t kSkipped = -1;
constexpr int64_t kUpdatesAhead = 8;

// A window's elements, as runs that are contiguous in the destination.
struct Window {
  std::vector<int64_t> run_offsets;  // In elements.
  int64_t run_length = 1;

  int64_t size() const { return std::ssize(run_offsets) * run_length; }
};

using ApplyFunction = void (*)(std::span<const int64_t> places, const Window& window,
                               const std::byte* updates, std::byte* destination);

template <typename Element, bool kAdds>
void ApplyRun(const Element* __restrict updates, int64_t length, std::byte* __restrict run) {
  for (int64_t i = 0; i < length; ++i, run += sizeof(Element)) {
    Element value;
    std::memcpy(&value, run, sizeof(value));
    value = kAdds ? value + updates[i] : updates[i];
    std::memcpy(run, &value, sizeof(value));
  }
}

template <typename Element, bool kAdds>
void Apply(std::span<const int64_t> places, const Window& window, const std::byte* update_bytes,
           std::byte* destination) {
  const auto* const updates = reinterpret_cast<const Element*>(update_bytes);
  const auto at = [destination](int64_t place) { return destination + place * sizeof(Element); };
  if (window.size() == 1) {
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] != kSkipped) ApplyRun<Element, kAdds>(updates + i, 1, at(places[i]));
    }
    return;
  }
  const int64_t length = window.run_length;
  for (size_t i = 0; i < places.size(); ++i) {
    if (i + kUpdatesAhead < places.size() && places[i + kUpdatesAhead] != kSkipped) {
      for (int64_t e = 0; e < length; e += kCacheLine / sizeof(Element)) {
        __builtin_prefetch(at(places[i + kUpdatesAhead] + e));
      }
    }
    if (places[i] == kSkipped) continue;
    const Element* update = updates + i * window.size();
    for (const int64_t offset : window.run_offsets) {
      ApplyRun<Element, kAdds>(std::exchange(update, update + length), length,
                               at(places[i] + offset));
    }
  }
}

ApplyFunction ApplyFor(ElementType type, bool adds) {
  const bool wide = ByteWidth(type) == 8;
  if (!adds) return wide ? Apply<uint64_t, false> : Apply<uint32_t, false>;
  if (IsFloat(type)) return wide ? Apply<double, true> : Apply<float, true>;
  return wide ? Apply<uint64_t, true> : Apply<uint32_t, true>;
}

// What the scatter adds to the element that it overwrites, if that is what it does.
std::optional<int> AddendOf(const isa::VectorProgram& program, const Op& scatter) {
  const Op& sum = program.ops(scatter.operands(0));
  for (int side = 0; sum.code() == Op::ADD && side < 2; ++side) {
    const Op& old = program.ops(sum.operands(side));
    if (old.code() == Op::LOAD &&
        google::protobuf::util::MessageDifferencer::Equals(old.view(), scatter.view()) &&
        absl::c_equal(old.operands(), std::span(scatter.operands()).subspan(1))) {
      return sum.operands(1 - side);
    }
  }
  return std::nullopt;
}

isa::VectorProgram Giving(isa::VectorProgram program, int value) {
  Append(program, Op::RESULT, isa::TypeOf(program.ops(value)), {value});
  return WithoutDeadOps(program);
}

// Gives the element at which each update's window starts, or kSkipped.
isa::VectorProgram PlacesOf(const isa::Loop& loop, const Op& scatter) {
  isa::VectorProgram program = WithoutWrites(loop.program());
  const auto constant = [&](ElementType type, int64_t value) {
    return Append(program, Op::CONSTANT, type, {}, value);
  };
  int place = Append(program, Op::IOTA, kS64, {});
  isa::View& start = *program.mutable_ops(place)->mutable_view() = scatter.view();
  start.clear_indices();
  for (int d = loop.ordered_dims(); d < loop.sizes_size(); ++d) start.set_strides(d, 0);
  std::optional<int> inside;
  for (int i = 0; i < scatter.view().indices_size(); ++i) {
    const isa::View::Index& range = scatter.view().indices(i);
    const int index = Append(program, Op::CONVERT, kS64, {scatter.operands(1 + i)});
    // A negative index is a very large one without its sign.
    const int bits = Append(program, Op::BITCAST_CONVERT, kU64, {index});
    const int fits = Append(program, Op::LE, kPred, {bits, constant(kU64, range.limit())});
    inside = inside ? Append(program, Op::AND, kPred, {*inside, fits}) : fits;
    const int step = Append(program, Op::MULTIPLY, kS64, {index, constant(kS64, range.stride())});
    place = Append(program, Op::ADD, kS64, {place, step});
  }
  if (inside) place = Append(program, Op::SELECT, kS64, {*inside, place, constant(kS64, kSkipped)});
  return Giving(std::move(program), place);
}

Window WindowOf(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
  Window window;
  for (; !sizes.empty() && strides[sizes.size() - 1] == window.run_length;
       sizes = sizes.first(sizes.size() - 1)) {
    window.run_length *= sizes.back();
  }
  Dims index(sizes.size(), 0);
  do {
    window.run_offsets.push_back(absl::c_inner_product(index, strides, int64_t{0}));
  } while (NextIndex(std::span(index), sizes));
  return window;
}

// With a row for each update, or a column if it is one element.
MatrixProgram OverUpdates(const isa::Loop& loop, const isa::VectorProgram& program,
                          int64_t updates_at_once, const isa::Axis& window) {
  const isa::Axis updates = isa::AxisOf(loop.sizes(), 0, loop.ordered_dims());
  const Dims sizes = isa::ToDims(loop.sizes());
  if (window.size == 1) return {program, sizes, {{}, {}, updates}, 1, updates_at_once};
  return {program, sizes, {{}, updates, window}, updates_at_once, window.size};
}

class ScatterKernel final : public HostKernel {
 public:
  ScatterKernel(const isa::Loop& loop, const Op& scatter, const isa::VectorProgram& places,
                const isa::VectorProgram& updates, bool adds)
      : buffer_(scatter.view().buffer()),
        element_bytes_(ByteWidth(isa::TypeOf(scatter))),
        apply_(ApplyFor(isa::TypeOf(scatter), adds)),
        window_(WindowOf(std::span(loop.sizes()).subspan(loop.ordered_dims()),
                         std::span(scatter.view().strides()).subspan(loop.ordered_dims()))),
        count_(isa::AxisOf(loop.sizes(), 0, loop.ordered_dims()).size),
        block_(std::min(std::clamp<int64_t>(8 * kTileLanes / window_.size(), 1, kTileLanes / 2),
                        count_)),
        places_(OverUpdates(loop, places, block_, {})),
        updates_(OverUpdates(loop, updates, block_,
                             isa::AxisOf(loop.sizes(), loop.ordered_dims(), loop.sizes_size()))) {
    ScratchLayout layout;
    layout.Take(std::max(places_.scratch_bytes(), updates_.scratch_bytes()));
    places_offset_ = layout.Take(block_ * static_cast<int64_t>(sizeof(int64_t)));
    updates_offset_ = layout.Take(block_ * window_.size() * element_bytes_);
    scratch_bytes_ = layout.bytes();
  }

  int64_t scratch_bytes() const override { return scratch_bytes_; }

  absl::Status Run(const KernelContext& context) override {
    std::byte* const scratch = context.workers.own_scratch();
    const Tile places = {scratch + places_offset_};
    const Tile updates = {scratch + updates_offset_, window_.size() * element_bytes_};
    const Range window = {0, window_.size()};
    for (int64_t i = 0; i * block_ < count_; ++i) {
      const Range block = FixedPiece(count_, block_, i);
      places_.Run(scratch, context.buffers, 0, {0, 1}, block, places, sizeof(int64_t));
      updates_.Run(scratch, context.buffers, 0, window.count == 1 ? window : block,
                   window.count == 1 ? block : window, updates, element_bytes_);
      apply_(std::span(reinterpret_cast<const int64_t*>(places.data), block.count), window_,
             updates.data, context.buffers[buffer_]);
    }
    return absl::OkStatus();
  }

 private:
  int buffer_;
  int64_t element_bytes_;
  ApplyFunction apply_;
  Window window_;
  int64_t count_;
  int64_t block_;  // Of updates.
  MatrixProgram places_;
  MatrixProgram updates_;
  int64_t places_offset_;
  int64_t updates_offset_;
  int64_t scratch_bytes_;
};

}  // namespace

std::unique_ptr<HostKernel> PlanScatter(const isa::Loop& loop) {
  const isa::VectorProgram& program = loop.program();
  if (loop.reduced_dims() > 0 ||
      isa::AxisOf(loop.sizes(), 0, loop.ordered_dims()).size < kFewestUpdates ||
      isa::AxisOf(loop.sizes(), loop.ordered_dims(), loop.sizes_size()).size > kLargestWindow ||
      absl::c_count_if(program.ops(), isa::WritesMemory) != 1) {
    return nullptr;
  }
  const Op& scatter = *program.ops().rbegin();
  if (scatter.code() != Op::SCATTER || ByteWidth(isa::TypeOf(scatter)) < 4) return nullptr;
  const std::optional<int> addend = AddendOf(program, scatter);
  const isa::VectorProgram places = PlacesOf(loop, scatter);
  const isa::VectorProgram updates =
      Giving(WithoutWrites(program), addend.value_or(scatter.operands(0)));
  const int buffer = scatter.view().buffer();
  if (Touches(places, buffer) || Touches(updates, buffer) ||
      VariesFrom(places, loop.ordered_dims()).back()) {
    return nullptr;
  }
  return std::make_unique<ScatterKernel>(loop, scatter, places, updates, addend.has_value());
}

}  // namespace systola
