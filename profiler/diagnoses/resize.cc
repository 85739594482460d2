#include "profiler/diagnoses/resize.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "driver/random_inputs.h"
#include "hlo/shape_inference.h"
#include "profiler/diagnoses/dimensions.h"

namespace systola::profiler {
namespace {

using hlo::Instruction;
using hlo::Opcode;
namespace attr = hlo::attr;

// A reshape may pass a change on to another, but not through many.
constexpr int kRounds = 4;

bool IsWhole(double size) { return size >= 0.5 && std::abs(size - std::round(size)) < 1e-6; }

class Resizer {
 public:
  explicit Resizer(hlo::Module& module) : module_(module), dimensions_(module) {}

  Dimensions& dimensions() { return dimensions_; }
  void Scale(int dimension, double factor) {
    factors_.try_emplace(dimensions_.ClassOf(dimension), factor);
  }

  // Where a reshape splits off a last dimension of `elastic_size`, that one makes up for the
  // others.
  bool Apply(int64_t elastic_size = 0) {
    if (factors_.empty()) return false;
    for (const Dimensions::Regrouping& group : dimensions_.regroupings()) {
      for (const std::vector<int>* side : {&group.from, &group.to}) {
        for (const int dimension : *side) ++regrouped_[dimensions_.ClassOf(dimension)];
      }
    }
    for (int round = 0; round < 2 * kRounds; ++round) {
      for (const Dimensions::Regrouping& group : dimensions_.regroupings())
        Balance(group, elastic_size, /*may_wait=*/round < kRounds);
    }
    hlo::ParameterCache parameters;
    for (const auto& computation : module_.computations) {
      for (const auto& instruction : computation->instructions) {
        if (!Rewrite(*instruction, parameters)) return false;
      }
    }
    return true;
  }

 private:
  double FactorOf(int dimension) {
    const auto found = factors_.find(dimensions_.ClassOf(dimension));
    return found == factors_.end() ? 1 : found->second;
  }

  double FactorOf(const std::vector<int>& dimensions) {
    double factor = 1;
    for (const int dimension : dimensions) factor *= FactorOf(dimension);
    return factor;
  }

  bool TryToScale(int dimension, double factor) {
    const bool can = FactorOf(dimension) == 1 &&
                     IsWhole(static_cast<double>(dimensions_.SizeOf(dimension)) * factor);
    if (can) Scale(dimension, factor);
    return can;
  }

  void Balance(const Dimensions::Regrouping& group, int64_t elastic_size, bool may_wait) {
    const bool from_leads = FactorOf(group.from) != 1;
    const std::vector<int>& changed = from_leads ? group.from : group.to;
    const std::vector<int>& other = from_leads ? group.to : group.from;
    const double excess = FactorOf(changed) / FactorOf(other);
    if (std::abs(excess - 1) < 1e-9) return;
    if (dimensions_.SizeOf(changed.back()) == elastic_size) {
      if (TryToScale(changed.back(), 1 / excess)) return;
      // A later reshape may yet show that these wider heads are fewer too.
      if (may_wait && changed.size() > 1) return;
    }
    // One that no other reshape made may only count repeats, as of heads that queries share.
    for (const int least_reshapes : {elastic_size > 0 ? 2 : 1, 1}) {
      for (const int dimension : std::views::reverse(other)) {
        if (regrouped_[dimensions_.ClassOf(dimension)] >= least_reshapes &&
            TryToScale(dimension, excess)) {
          return;
        }
      }
    }
  }

  int64_t Scaled(int64_t size, int dimension) {
    return std::llround(static_cast<double>(size) * FactorOf(dimension));
  }

  void ScaleShape(Shape& shape, int& next) {
    for (int64_t& size : shape.dims) size = Scaled(size, next++);
    for (Shape& element : shape.elements) ScaleShape(element, next);
  }

  void ScaleAttributes(Instruction& instruction) {
    const Instruction& operand = *instruction.operands[0];
    if (const hlo::Slices* found = instruction.attributes.Find(attr::kSlice)) {
      hlo::Slices slices = *found;
      for (int d = 0; d < std::ssize(slices); ++d) {
        const int cut = dimensions_.Of(operand, d);
        const bool follows = FactorOf(dimensions_.Of(instruction, d)) != 1;
        if (follows) slices[d].start = Scaled(slices[d].start, cut);
        if (follows || (slices[d].limit == dimensions_.SizeOf(cut) && slices[d].stride > 1))
          slices[d].limit = Scaled(slices[d].limit, cut);
      }
      instruction.attributes.Set(attr::kSlice, std::move(slices));
    }
    for (const hlo::Key<Dims> key : {attr::kSliceSizes, attr::kDynamicSliceSizes}) {
      Dims sizes = instruction.Get(key);
      for (int d = 0; d < std::ssize(sizes); ++d) {
        if (sizes[d] == dimensions_.SizeOf(dimensions_.Of(operand, d)))
          sizes[d] = operand.shape.dims[d];
      }
      if (!sizes.empty()) instruction.attributes.Set(key, std::move(sizes));
    }
  }

  bool Rewrite(Instruction& instruction, hlo::ParameterCache& parameters) {
    const Shape before = instruction.shape;
    int next = dimensions_.Of(instruction, 0);
    ScaleShape(instruction.shape, next);
    if (instruction.operands.empty()) {
      if (!instruction.literal.empty() && instruction.shape != before)
        instruction.literal = RandomInputs(Leaves(instruction.shape), instruction.id);
      return true;
    }
    ScaleAttributes(instruction);
    absl::StatusOr<Shape> inferred = hlo::InferShape(instruction, parameters);
    if (!inferred.ok()) return false;
    if (*inferred != instruction.shape) instruction.shape = *std::move(inferred);
    return true;
  }

  hlo::Module& module_;
  Dimensions dimensions_;
  // By class: its factor, and the number of reshapes that split or merge it.
  absl::flat_hash_map<int, double> factors_;
  absl::flat_hash_map<int, int> regrouped_;
};

std::vector<const Instruction*> ContractionsOf(const hlo::Module& module) {
  std::vector<const Instruction*> found;
  for (const auto& computation : module.computations) {
    for (const auto& instruction : computation->instructions) {
      if (instruction->opcode == Opcode::kDot || instruction->opcode == Opcode::kConvolution)
        found.push_back(instruction.get());
    }
  }
  return found;
}

// Those of an operand that the arrays multiply over: no batch of a dot, and no window.
Dims MultipliedDims(const Instruction& contraction, int operand) {
  if (contraction.opcode == Opcode::kDot) {
    return OtherDims(contraction.operands[operand]->shape.rank(),
                     contraction.Get(operand == 0 ? attr::kLhsBatchDims : attr::kRhsBatchDims));
  }
  const hlo::ConvLabels& labels = contraction.Get(attr::kDimLabels);
  return operand == 0 ? Dims() : Dims{labels.kernel_input_feature, labels.kernel_output_feature};
}

std::vector<int> MultipliedOfSize(const Instruction& contraction, int64_t size,
                                  const Dimensions& dimensions) {
  std::vector<int> found;
  for (int operand = 0; operand < 2; ++operand) {
    for (const int64_t d : MultipliedDims(contraction, operand)) {
      const int dimension = dimensions.Of(*contraction.operands[operand], d);
      if (dimensions.SizeOf(dimension) == size) found.push_back(dimension);
    }
  }
  return found;
}

}  // namespace

bool Resize(hlo::Module& module, int64_t size, int64_t new_size) {
  Resizer resizer(module);
  for (const Instruction* contraction : ContractionsOf(module)) {
    for (const int dimension : MultipliedOfSize(*contraction, size, resizer.dimensions()))
      resizer.Scale(dimension, static_cast<double>(new_size) / static_cast<double>(size));
  }
  return resizer.Apply();
}

bool MergeHeads(hlo::Module& module, int64_t width, int64_t times) {
  Resizer resizer(module);
  Dimensions& dimensions = resizer.dimensions();
  // The first matmul over some heads is that of queries and keys. It shows whether the heads have
  // this width, and which dimensions are positions, though they may have that size too.
  absl::flat_hash_map<int, bool> is_merged;
  absl::flat_hash_set<int> positions;
  for (const Instruction* dot : ContractionsOf(module)) {
    const Instruction& lhs = *dot->operands[0];
    const Dims& batch = dot->Get(attr::kLhsBatchDims);
    const Dims& summed = dot->Get(attr::kLhsContractingDims);
    const auto axis = std::find_if(batch.rbegin(), batch.rend(),
                                   [&](int64_t d) { return lhs.shape.dims[d] > 1; });
    if (axis == batch.rend() || lhs.shape.dims[*axis] % times != 0) continue;
    const int heads = dimensions.Of(lhs, *axis);
    const auto [merged, is_first] = is_merged.try_emplace(
        dimensions.ClassOf(heads), summed.size() == 1 && lhs.shape.dims[summed[0]] == width);
    for (int64_t d = std::ssize(batch); is_first && d < dot->shape.rank(); ++d)
      positions.insert(dimensions.ClassOf(dimensions.Of(*dot, d)));
    if (!merged->second) continue;
    resizer.Scale(heads, 1 / static_cast<double>(times));
    for (const int dimension : MultipliedOfSize(*dot, width, dimensions)) {
      if (!positions.contains(dimensions.ClassOf(dimension)))
        resizer.Scale(dimension, static_cast<double>(times));
    }
  }
  return resizer.Apply(width);
}

}  // namespace systola::profiler
