#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/module.h"

namespace systola::profiler {

// Which dimensions of an inlined module must grow and shrink together: a model's vocabulary, say,
// wherever it occurs, but no other dimension that merely has its size.
class Dimensions {
 public:
  // Dimensions that a reshape merges into each other, on both of its sides.
  struct Regrouping {
    std::vector<int> from;
    std::vector<int> to;
  };

  explicit Dimensions(const hlo::Module& module);

  // A number for one dimension. Those of a tuple are counted through its arrays in turn.
  int Of(const hlo::Instruction& instruction, int64_t dimension) const {
    return firsts_.at(&instruction) + static_cast<int>(dimension);
  }
  int64_t SizeOf(int dimension) const { return sizes_[dimension]; }
  // The same for all that go together.
  int ClassOf(int dimension);
  const std::vector<Regrouping>& regroupings() const { return regroupings_; }

 private:
  void Link(const hlo::Instruction& instruction);
  void LinkContraction(const hlo::Instruction& instruction);
  void LinkIndexing(const hlo::Instruction& instruction);
  void LinkReshape(const hlo::Instruction& reshape);
  void LinkControl(const hlo::Instruction& instruction);
  void Join(int a, int b);
  void JoinAll(const hlo::Instruction& a, int offset, const hlo::Instruction& b);
  int OffsetIn(const hlo::Instruction& tuple, int64_t element);

  absl::flat_hash_map<const hlo::Instruction*, int> firsts_;
  absl::flat_hash_map<const hlo::Instruction*, std::vector<int>> tuple_offsets_;
  std::vector<int64_t> sizes_;
  std::vector<int> parents_;
  std::vector<Regrouping> regroupings_;
};

}  // namespace systola::profiler
