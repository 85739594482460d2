#include "systolic/kernels/column_passes.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "systolic/instruction_set.h"
#include "systolic/kernels/loop_kernel.h"
#include "systolic/kernels/loop_tiling.h"
#include "systolic/kernels/program_edits.h"
#include "systolic/vector/scratch_layout.h"
#include "tensor/reduction_order.h"

namespace systola {
namespace {

using Op = isa::VectorOp;

// Each pass repeats the work that leads up to it.
constexpr int kMostRounds = 8;
// They are kept in scratch, which no memory limit counts.
constexpr int64_t kMostResults = 1 << 22;

bool IsReduction(const Op& op) { return op.code() == Op::REDUCE || op.code() == Op::REDUCE_RESULT; }

// Makes the passes. Their buffers have numbers of their own: first those of the loop that they
// use, then one for each result of a reduction.
class Splitter {
 public:
  Splitter(const isa::Loop& loop, const HostPlanning& planning) : loop_(loop) {
    absl::flat_hash_map<int, int> numbers;
    for (Op& op : *loop_.mutable_program()->mutable_ops()) {
      if (!isa::TouchesMemory(op)) continue;
      const auto [entry, is_new] = numbers.try_emplace(op.view().buffer(), numbers.size());
      if (is_new) {
        outer_buffers_.push_back(entry->first);
        buffer_bytes_.push_back(planning.buffer_bytes[entry->first]);
      }
      op.mutable_view()->set_buffer(entry->second);
    }
    const int64_t rows = Product(std::span(loop.sizes()).first(last_dim()));
    for (const Op& op : loop.program().ops()) {
      int round = 0;
      for (const int operand : op.operands()) round = std::max(round, round_of_[operand]);
      round_of_.push_back(op.code() == Op::REDUCE ? round + 1 : round);
      buffer_of_.push_back(static_cast<int>(buffer_bytes_.size()));
      if (IsReduction(op)) buffer_bytes_.push_back(rows * ByteWidth(isa::TypeOf(op)));
    }
  }

  const std::vector<int>& outer_buffers() const { return outer_buffers_; }
  const std::vector<int64_t>& buffer_bytes() const { return buffer_bytes_; }
  int rounds() const { return std::ranges::max(round_of_); }

  // Stores the results of the reductions that need only those of earlier rounds.
  isa::Loop Round(int round) const {
    isa::VectorProgram program = WithoutWrites(LoadingResultsBefore(round));
    for (int i = 0; i < std::ssize(round_of_); ++i) {
      const Op& op = loop_.program().ops(i);
      if (!IsReduction(op) || round_of_[i] != round) continue;
      const int store = Append(program, Op::STORE, isa::TypeOf(op), {i});
      *program.mutable_ops(store)->mutable_view() = ViewOfResult(i);
    }
    isa::Loop pass = loop_;
    *pass.mutable_program() = WithoutDeadOps(program);
    return pass;
  }

  // Makes either the writes that move along a row, or those of one value for each.
  isa::Loop Writes(bool along_rows) const {
    const std::vector<bool> varies = VariesFrom(loop_.program(), last_dim());
    isa::VectorProgram program = WithoutWrites(LoadingResultsBefore(rounds() + 1));
    for (int i = program.ops_size(); i < loop_.program().ops_size(); ++i) {
      if (varies[i] == along_rows) Append(program, loop_.program().ops(i));
    }
    isa::Loop pass;
    *pass.mutable_sizes() = loop_.sizes();
    if (!along_rows) pass.set_sizes(last_dim(), 1);
    *pass.mutable_program() = WithoutDeadOps(program);
    return pass;
  }

 private:
  int last_dim() const { return loop_.sizes_size() - 1; }

  isa::View ViewOfResult(int position) const {
    const Dims strides = RowMajorStrides(std::span(loop_.sizes()).first(last_dim()));
    isa::View view;
    view.set_buffer(buffer_of_[position]);
    view.mutable_strides()->Assign(strides.begin(), strides.end());
    view.add_strides(0);
    return view;
  }

  isa::VectorProgram LoadingResultsBefore(int round) const {
    isa::VectorProgram program = loop_.program();
    for (int i = 0; i < program.ops_size(); ++i) {
      Op& op = *program.mutable_ops(i);
      if (!IsReduction(op) || round_of_[i] >= round) continue;
      op.set_code(Op::LOAD);
      op.clear_operands();
      *op.mutable_view() = ViewOfResult(i);
    }
    return program;
  }

  isa::Loop loop_;
  std::vector<int> outer_buffers_;
  std::vector<int64_t> buffer_bytes_;
  // By op: how many rounds of reductions lead to it; and, of a reduction, where its result is kept.
  std::vector<int> round_of_;
  std::vector<int> buffer_of_;
};

class ColumnPasses final : public HostKernel {
 public:
  ColumnPasses(const Splitter& splitter, std::span<const isa::Loop> passes, int threads)
      : outer_buffers_(splitter.outer_buffers()) {
    const HostPlanning planning{.threads = threads, .buffer_bytes = splitter.buffer_bytes()};
    int64_t passes_shared_bytes = 0;
    for (const isa::Loop& pass : passes) {
      if (pass.program().ops().empty()) continue;
      passes_.push_back(std::make_unique<LoopKernel>(pass, planning));
      scratch_bytes_ = std::max(scratch_bytes_, passes_.back()->scratch_bytes());
      passes_shared_bytes = std::max(passes_shared_bytes, passes_.back()->shared_scratch_bytes());
    }
    ScratchLayout layout;
    layout.Take(passes_shared_bytes);
    for (const int64_t bytes : std::span(planning.buffer_bytes).subspan(outer_buffers_.size())) {
      result_offsets_.push_back(layout.Take(bytes));
    }
    shared_scratch_bytes_ = layout.bytes();
  }

  int64_t scratch_bytes() const override { return scratch_bytes_; }
  int64_t shared_scratch_bytes() const override { return shared_scratch_bytes_; }

  absl::Status Run(const KernelContext& context) override {
    std::vector<std::byte*> buffers;
    buffers.reserve(outer_buffers_.size() + result_offsets_.size());
    for (const int buffer : outer_buffers_) buffers.push_back(context.buffers[buffer]);
    for (const int64_t offset : result_offsets_) buffers.push_back(context.shared_scratch + offset);
    for (const auto& pass : passes_) {
      RETURN_IF_ERROR(
          pass->Run({buffers.data(), nullptr, context.workers, context.shared_scratch}));
    }
    return absl::OkStatus();
  }

 private:
  std::vector<int> outer_buffers_;
  std::vector<int64_t> result_offsets_;
  std::vector<std::unique_ptr<LoopKernel>> passes_;
  int64_t scratch_bytes_ = 0;
  int64_t shared_scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<HostKernel> PlanColumnPasses(const isa::Loop& loop, const HostPlanning& planning) {
  // Shorter rows are held many at a time, and transposed in the cache.
  if (loop.ordered_dims() > 0 || !isa::NeedsWholeRows(loop) ||
      *loop.sizes().rbegin() <= kReduceBlock) {
    return nullptr;
  }
  const int64_t rows = Product(loop.sizes()) / *loop.sizes().rbegin();
  if (rows > kMostResults / std::ranges::count_if(loop.program().ops(), IsReduction)) {
    return nullptr;
  }
  const Splitter splitter(loop, planning);
  if (splitter.rounds() > kMostRounds || !ChooseTiling(splitter.Round(1)).reduces_rows) {
    return nullptr;
  }
  std::vector<isa::Loop> passes;
  for (int round = 1; round <= splitter.rounds(); ++round) passes.push_back(splitter.Round(round));
  // A row's one value may replace what is read all along the row, and so is written last.
  const isa::Loop along_rows = splitter.Writes(true);
  const isa::Loop for_each_row = splitter.Writes(false);
  for (const Op& op : along_rows.program().ops()) {
    if (isa::WritesMemory(op) && Touches(for_each_row.program(), op.view().buffer())) {
      return nullptr;
    }
  }
  passes.insert(passes.end(), {along_rows, for_each_row});
  return std::make_unique<ColumnPasses>(splitter, passes, planning.threads);
}

}  // namespace systola
