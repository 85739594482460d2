#include "systolic/kernels/sort_key.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "systolic/instruction_set.h"
#include "systolic/kernels/program_edits.h"
#include "systolic/vector/tile.h"

namespace systola {
namespace {

using Op = isa::VectorOp;

// Whether op `left` computes from the first elements just what op `right` does from the second.
bool Mirrors(const isa::VectorProgram& program, int left, int right) {
  absl::flat_hash_set<std::pair<int, int>> seen;
  std::vector<std::pair<int, int>> pending = {{left, right}};
  while (!pending.empty()) {
    const Op& a = program.ops(pending.back().first);
    const Op& b = program.ops(pending.back().second);
    pending.pop_back();
    const bool is_argument = a.code() == Op::ARGUMENT;
    if (a.code() != b.code() || a.type() != b.type() || (is_argument && a.immediate() % 2 != 0) ||
        a.immediate() + (is_argument ? 1 : 0) != b.immediate()) {
      return false;
    }
    for (int i = 0; i < a.operands_size(); ++i) {
      const std::pair operands(a.operands(i), b.operands(i));
      if (seen.insert(operands).second) pending.push_back(operands);
    }
  }
  return true;
}

}  // namespace

std::optional<uint64_t> SortKey::Rank(uint64_t lane) const {
  const bool wide = LaneBytes(type) == 8;
  const uint64_t sign = uint64_t{1} << (wide ? 63 : 31);
  const uint64_t all = sign | (sign - 1);
  if (IsFloat(type) && !total_order) {
    const uint64_t exponent = wide ? uint64_t{0x7ff} << 52 : 0xff << 23;
    if ((lane & ~sign) > exponent) return std::nullopt;
    if ((lane & exponent) == 0) lane = 0;  // Both zeros and the subnormals compare equal.
  }
  if (IsFloat(type)) lane ^= (lane & sign) != 0 ? all : sign;
  if (IsSigned(type)) lane ^= sign;
  return descending ? lane ^ all : lane;
}

std::optional<SortKey> FindSortKey(const isa::VectorProgram& comparator) {
  const Op& verdict = comparator.ops(comparator.ops().rbegin()->operands(0));
  if (verdict.code() != Op::LT && verdict.code() != Op::GT) return std::nullopt;
  const int left = verdict.operands(0);
  const int right = verdict.operands(1);
  const bool straight = Mirrors(comparator, left, right);
  if (!straight && !Mirrors(comparator, right, left)) return std::nullopt;
  isa::VectorProgram program = comparator;
  Op& result = *program.mutable_ops()->rbegin();
  result.set_operands(0, left);
  result.set_type(comparator.ops(left).type());
  return SortKey{.program = WithoutDeadOps(program),
                 .type = isa::TypeOf(result),
                 .descending = (verdict.code() == Op::GT) == straight,
                 .total_order = verdict.immediate() != 0};
}

}  // namespace systola
