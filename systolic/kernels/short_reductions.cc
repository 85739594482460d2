#include "systolic/kernels/short_reductions.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "systolic/instruction_set.h"
#include "systolic/kernels/program_edits.h"
#include "tensor/reduction_order.h"

namespace systola {
namespace {

using Op = isa::VectorOp;
using Values = std::vector<int>;

constexpr int64_t kLongestRow = 2 * kReduceLanes;
// Also bounds the depth of the Unroller's recursion.
constexpr int64_t kMostOps = 512;
// Fewer do not repay the time to plan a long program.
constexpr int64_t kFewestRows = 1024;
// From here on it is faster to read a row as vectors than each of its elements with a stride.
constexpr int64_t kShortestFullRow = 16;

bool Computes(const Op& op) { return op.code() != Op::ARGUMENT && op.code() != Op::RESULT; }

bool OnlyRowsAreContiguous(const isa::Loop& loop) {
  return std::ranges::any_of(loop.program().ops(), [&](const Op& op) {
    const std::span<const int64_t> strides = op.view().strides();
    return op.code() == Op::LOAD && loop.reduced_dims() == 1 && strides.back() == 1 &&
           std::ranges::count(strides, 1) == 1 && std::ranges::count(strides, 0) == 0;
  });
}

// Emits each op when it is first needed, so that few values are live at a time.
class Unroller {
 public:
  explicit Unroller(const isa::Loop& loop)
      : loop_(loop),
        kept_dims_(loop.sizes_size() - loop.reduced_dims()),
        length_(Product(std::span(loop.sizes()).subspan(kept_dims_))),
        varies_(VariesFrom(loop.program(), kept_dims_)) {}

  int64_t length() const { return length_; }

  int64_t CountOps() const {
    int64_t count = 0;
    for (int i = 0; i < loop_.program().ops_size(); ++i) {
      const Op& op = loop_.program().ops(i);
      count += op.code() == Op::REDUCE
                   ? length_ * std::ranges::count_if(CombinerOf(op).ops(), Computes) + 1
                   : CopiesOf(i);
    }
    return count;
  }

  isa::Loop Run() && {
    std::vector<Op> writes;
    for (int i = 0; i < loop_.program().ops_size(); ++i) {
      for (int64_t at = 0; isa::WritesMemory(loop_.program().ops(i)) && at < CopiesOf(i); ++at) {
        writes.push_back(CopyOf(i, at));
      }
    }
    for (Op& write : writes) Append(program_, std::move(write));
    isa::Loop unrolled;
    unrolled.mutable_sizes()->Assign(loop_.sizes().begin(), loop_.sizes().begin() + kept_dims_);
    *unrolled.mutable_program() = WithoutDeadOps(program_);
    return unrolled;
  }

 private:
  int64_t CopiesOf(int position) const { return varies_[position] ? length_ : 1; }

  const isa::VectorProgram& CombinerOf(const Op& reduce) const {
    return loop_.combiners(static_cast<int>(reduce.immediate()));
  }

  // The op for element `at` of the row.
  Op CopyOf(int position, int64_t at) {
    Op op = loop_.program().ops(position);
    for (int& operand : *op.mutable_operands()) operand = ValueOf(operand, at);
    for (int d = op.view().strides_size() - 1; d >= kept_dims_; at /= loop_.sizes(d--)) {
      isa::View& view = *op.mutable_view();
      view.set_offset(view.offset() + at % loop_.sizes(d) * view.strides(d));
      view.mutable_strides()->RemoveLast();
    }
    return op;
  }

  int ValueOf(int position, int64_t at) {
    const Op& op = loop_.program().ops(position);
    if (op.code() == Op::REDUCE) return ResultsOf(position)[0];
    if (op.code() == Op::REDUCE_RESULT) return ResultsOf(op.operands(0))[op.immediate()];
    const std::pair key(position, varies_[position] ? at : 0);
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    const int value = Append(program_, CopyOf(position, key.second));
    return values_[key] = value;
  }

  Values ValuesOf(std::span<const int> positions, int64_t at) {
    Values values;
    for (const int position : positions) values.push_back(ValueOf(position, at));
    return values;
  }

  Values ResultsOf(int position) {
    if (const auto found = results_.find(position); found != results_.end()) return found->second;
    const Op& reduce = loop_.program().ops(position);
    const Values folded = Fold(reduce, 0, 1);
    const Values initial = ValuesOf(std::span(reduce.operands()).last(folded.size()), 0);
    return results_[position] = Combine(reduce, initial, folded);
  }

  // A lane once the lanes have been folded down to `lanes` of them.
  Values Fold(const Op& reduce, int64_t lane, int64_t lanes) {
    const auto elements = std::span(reduce.operands()).first(reduce.operands_size() / 2);
    if (lanes == kReduceLanes) {
      Values sum = ValuesOf(elements, lane);
      for (int64_t at = lane + kReduceLanes; at < length_; at += kReduceLanes) {
        sum = Combine(reduce, sum, ValuesOf(elements, at));
      }
      return sum;
    }
    Values own = Fold(reduce, lane, 2 * lanes);
    if (lane + lanes >= length_) return own;
    return Combine(reduce, own, Fold(reduce, lane + lanes, 2 * lanes));
  }

  Values Combine(const Op& reduce, const Values& left, const Values& right) {
    Values results(left.size());
    Values moved_to;
    for (Op op : CombinerOf(reduce).ops()) {
      for (int& operand : *op.mutable_operands()) operand = moved_to[operand];
      const uint64_t number = op.immediate();
      if (op.code() == Op::ARGUMENT) {
        moved_to.push_back(number < left.size() ? left[number] : right[number - left.size()]);
      } else if (op.code() == Op::RESULT) {
        moved_to.push_back(results[number] = op.operands(0));
      } else {
        moved_to.push_back(Append(program_, std::move(op)));
      }
    }
    return results;
  }

  const isa::Loop& loop_;
  int kept_dims_;
  int64_t length_;
  std::vector<bool> varies_;
  isa::VectorProgram program_;
  absl::flat_hash_map<std::pair<int, int64_t>, int> values_;
  absl::flat_hash_map<int, Values> results_;
};

}  // namespace

std::optional<isa::Loop> UnrollShortReductions(const isa::Loop& loop) {
  if (loop.reduced_dims() == 0 || loop.ordered_dims() > 0) return std::nullopt;
  Unroller unroller(loop);
  if (unroller.length() > kLongestRow || unroller.CountOps() > kMostOps ||
      Product(loop.sizes()) / unroller.length() < kFewestRows) {
    return std::nullopt;
  }
  if (unroller.length() >= kShortestFullRow && OnlyRowsAreContiguous(loop)) return std::nullopt;
  return std::move(unroller).Run();
}

}  // namespace systola
