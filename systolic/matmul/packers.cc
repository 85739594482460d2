#include "systolic/matmul/packers.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "systolic/kernels/loop_tiling.h"
#include "systolic/matmul/multiply.h"

namespace systola {
namespace {

const isa::VectorProgram& Streamed(const isa::Contraction& contraction, const MatmulPlan& plan) {
  return plan.swapped ? contraction.rhs() : contraction.lhs();
}

const isa::VectorProgram& Panels(const isa::Contraction& contraction, const MatmulPlan& plan) {
  return plan.swapped ? contraction.lhs() : contraction.rhs();
}

// Blocks are long in the direction in which the operand lies in memory.
PackingBlock RowBlock(const isa::Contraction& contraction, const MatmulPlan& plan) {
  const bool along_k = RunsAlong(Streamed(contraction, plan), contraction, plan.depth);
  const int64_t cols = std::min<int64_t>(along_k ? 1024 : 2 * kChunk, plan.chunks * kChunk);
  return {std::min(3 * kTileLanes / cols, plan.max_block_rows), cols};
}

PackingBlock PanelBlock(const isa::Contraction& contraction, const MatmulPlan& plan) {
  const bool along_k = RunsAlong(Panels(contraction, plan), contraction, plan.depth);
  const int64_t cols =
      std::min<int64_t>(along_k ? 32 : 256, plan.packed_panels() * plan.format->panel_width);
  return {std::min(2 * kTileLanes / cols / kChunk, plan.chunks) * kChunk, cols};
}

// Where each row of a block starts when it is packed, in turn, and how far apart its chunks are.
class RowPlaces {
 public:
  RowPlaces(const MatmulPlan& plan, int64_t rows, std::byte* out)
      : plan_(plan), rows_(rows), out_(out) {}

  std::pair<std::byte*, int64_t> Next() {
    if (row_ == group_.end()) group_ = EvenPiece(rows_, GroupCount(plan_, rows_), groups_++);
    const int64_t chunk_bytes = plan_.format->streamed_chunk_bytes;
    return {out_ + group_.begin * plan_.row_bytes() + (row_++ - group_.begin) * chunk_bytes,
            group_.count * chunk_bytes};
  }

 private:
  const MatmulPlan& plan_;
  int64_t rows_;
  std::byte* out_;
  int64_t row_ = 0;
  int64_t groups_ = 0;
  Range group_;
};

const Packing& PackingOf(const MatmulFormat& format, const MatrixProgram& plain) {
  return plain.plain_type() == ElementType::kF32 ? format.from_f32 : format.from_bf16;
}

// Values that are ready to pack.
struct Source {
  Tile values;
  const Packing* packing;
  int64_t element_bytes;
};

// The operand's own memory, if its prologue does nothing that packing would not do anyway.
std::optional<Source> InPlace(const MatrixProgram& prologue, const MatmulPlan& plan,
                              std::byte* const* buffers, int64_t batch, Range rows, Range cols) {
  const std::optional<ElementType> type = prologue.plain_type();
  if (!type || plan.parts > 1) return std::nullopt;
  const Tile values = prologue.InPlace(buffers, batch, rows, cols);
  if (values.data == nullptr) return std::nullopt;
  return Source{values, &PackingOf(*plan.format, prologue), ByteWidth(*type)};
}

std::string CacheKey(const isa::Contraction& contraction, const MatmulPlan& plan) {
  // Every format's layout follows the vectors' width, even where its panels' width does not.
  std::string key =
      absl::StrCat(plan.format->name, WideningFormat().panel_width, " parts ", plan.parts);
  const isa::Axis* const axes[] = {&plan.batch, &plan.depth, &plan.cols};
  const auto append_by_axis = [&](const google::protobuf::RepeatedField<int64_t>& values) {
    for (const isa::Axis* axis : axes) {
      absl::StrAppend(&key, "|", absl::StrJoin(Pick(isa::ToDims(values), axis->dims), ","));
    }
  };
  append_by_axis(contraction.sizes());
  for (isa::VectorOp op : Panels(contraction, plan).ops()) {
    if (op.has_view()) {
      append_by_axis(op.view().strides());
      op.mutable_view()->clear_strides();
      op.mutable_view()->clear_buffer();
    }
    absl::StrAppend(&key, ";", op.ByteSizeLong(), ":", op.SerializeAsString());
  }
  return key;
}

}  // namespace

RowPacker::RowPacker(const isa::Contraction& contraction, const MatmulPlan& plan)
    : plan_(plan),
      block_(RowBlock(contraction, plan)),
      prologue_(Streamed(contraction, plan), isa::ToDims(contraction.sizes()),
                {plan.batch, plan.rows, plan.depth}, block_.rows, block_.cols) {
  const int64_t length = prologue_.run_length();
  if (!prologue_.plain_type() || plan.parts > 1) return;
  if (length % kChunk != 0 && length != plan.depth.size) return;
  run_offsets_ = prologue_.RunOffsets();
  run_chunks_ = length / kChunk;
}

void RowPacker::Pack(std::byte* scratch, std::byte* const* buffers, int64_t batch, Range rows,
                     std::byte* out) const {
  if (run_chunks_ > 0) PackInPlace(buffers, batch, rows, out);
  PackThroughScratch(scratch, buffers, batch, rows, out);
}

void RowPacker::PackInPlace(std::byte* const* buffers, int64_t batch, Range rows,
                            std::byte* out) const {
  const Packing& packing = PackingOf(*plan_.format, prologue_);
  RowPlaces places(plan_, rows.count, out);
  for (Range straight = {rows.begin, 0}; straight.end() < rows.end();) {
    straight = prologue_.StraightRows({straight.end(), rows.end() - straight.end()});
    const Tile values = prologue_.InPlace(buffers, batch, straight, {0, 1});
    for (int64_t r = 0; r < straight.count; ++r) {
      auto [to, chunk_stride] = places.Next();
      for (const int64_t offset : run_offsets_) {
        packing.row(values.row(r) + offset, run_chunks_, kHigh, to, chunk_stride);
        to += run_chunks_ * chunk_stride;
      }
    }
  }
}

void RowPacker::PackThroughScratch(std::byte* scratch, std::byte* const* buffers, int64_t batch,
                                   Range rows, std::byte* out) const {
  const Tile staged = {scratch, block_.cols * 4};
  const int64_t packed = std::ssize(run_offsets_) * run_chunks_ * kChunk;
  for (int64_t k = packed; k < plan_.depth.size; k += block_.cols) {
    const int64_t depth = std::min(block_.cols, plan_.depth.size - k);
    RowPlaces places(plan_, rows.count, out);
    for (int64_t i = 0; i * block_.rows < rows.count; ++i) {
      const Range slab = FixedPiece(rows, block_.rows, i);
      prologue_.Run(scratch + block_.bytes(), buffers, batch, slab, {k, depth}, staged);
      for (int64_t r = 0; r < slab.count; ++r) {
        auto* const values = reinterpret_cast<float*>(staged.row(r));
        std::fill(values + depth, values + RoundUp(depth, kChunk), -0.0F);
        const auto [to, chunk_stride] = places.Next();
        for (int part = 0; part < plan_.parts; ++part) {
          plan_.format->from_f32.row(
              staged.row(r), CeilDiv(depth, kChunk), static_cast<Part>(part),
              to + k / kChunk * chunk_stride + part * rows.count * plan_.row_bytes(), chunk_stride);
        }
      }
    }
  }
}

PanelPacker::PanelPacker(const isa::Contraction& contraction, const MatmulPlan& plan)
    : plan_(plan),
      block_(PanelBlock(contraction, plan)),
      prologue_(Panels(contraction, plan), isa::ToDims(contraction.sizes()),
                {plan.batch, plan.depth, plan.cols}, block_.rows, block_.cols),
      cache_key_(plan.panel_source == PanelSource::kCached ? CacheKey(contraction, plan) : "") {}

void PanelPacker::Pack(std::byte* scratch, std::byte* const* buffers, int64_t batch, Range depth,
                       Range cols, std::byte* out, Overflow* overflow) const {
  for (int64_t c = 0; c < cols.count; c += block_.cols) {
    const Range block = FixedPiece(cols, block_.cols, c / block_.cols);
    const int64_t width = plan_.format->panel_width;
    // Whole panels may be read in place, which a ragged one beside them would prevent.
    const int64_t whole = prologue_.plain_type() ? block.count / width * width : 0;
    for (const Range piece :
         {Range{block.begin, whole}, Range{block.begin + whole, block.count - whole}}) {
      if (piece.count == 0) continue;
      PackBlock(scratch, buffers, batch, depth, piece,
                out + (piece.begin - cols.begin) / width * plan_.panel_bytes(), overflow);
    }
  }
}

void PanelPacker::PackBlock(std::byte* scratch, std::byte* const* buffers, int64_t batch,
                            Range slab, Range cols, std::byte* out, Overflow* overflow) const {
  const int64_t width = plan_.format->panel_width;
  Prefetcher prefetcher;
  for (int64_t k = slab.begin; k < slab.end(); k += block_.rows) {
    const int64_t depth = std::min(block_.rows, slab.end() - k);
    const int64_t padded_depth = RoundUp(depth, kChunk);
    const bool ragged = depth < padded_depth || cols.count % width != 0;
    prefetcher.Clear();
    if (k + depth < slab.end()) {
      prologue_.Prefetch(buffers, batch, FixedPiece(plan_.depth.size, depth, k / depth + 1), cols,
                         prefetcher);
    }
    std::optional<Source> source;
    if (!ragged) source = InPlace(prologue_, plan_, buffers, batch, {k, depth}, cols);
    if (!source) {
      source = {{scratch, block_.cols * 4}, &plan_.format->from_f32, 4};
      for (int64_t r = 0; ragged && r < padded_depth; ++r) {
        auto* const values = reinterpret_cast<float*>(source->values.row(r));
        std::fill(values + (r < depth ? cols.count : 0), values + RoundUp(cols.count, width), 0.0F);
      }
      prologue_.Run(scratch + block_.bytes(), buffers, batch, {k, depth}, cols, source->values);
    }
    for (int part = 0; part < plan_.parts; ++part) {
      for (int64_t c = 0; c < cols.count; c += width) {
        prefetcher.Fetch(CeilDiv(prefetcher.lines() * width, cols.count));
        source->packing->panel(source->values.data + c * source->element_bytes,
                               source->values.row_stride, padded_depth, static_cast<Part>(part),
                               out + part * plan_.part_bytes() + c / width * plan_.panel_bytes() +
                                   k / kChunk * plan_.format->panel_chunk_bytes,
                               overflow);
      }
    }
  }
}

}  // namespace systola
