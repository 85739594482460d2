#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "hlo/attribute.h"
#include "hlo/opcode.h"
#include "hlo/shared_text.h"
#include "tensor/shape.h"
#include "tensor/tensor.h"

namespace systola::hlo {

struct Computation;

// Attributes with no effect on values (sharding, metadata, frontend_attributes), as written.
using Annotation = std::pair<std::string, SharedText>;
using Annotations = absl::InlinedVector<Annotation, 1>;

// What the user wrote. An instruction that a pass derives from another shares its origin.
struct Origin {
  std::string name;
  // Of the opcode in the HLO text, from 1; 0 if the instruction was built and not parsed.
  int line = 0;
  int column = 0;
  // The framework's own, from `metadata` and the stack frame tables.
  SharedText op_name;
  SharedText source_file;
  int source_line = 0;
  Annotations annotations;
};

struct Instruction {
  Opcode opcode = Opcode::kConstant;
  Shape shape;
  absl::InlinedVector<Instruction*, 3> operands;
  Attributes attributes;
  // while: condition, body. conditional: the branches, true before false. select-and-scatter:
  // select, scatter. Others have at most one.
  absl::InlinedVector<Computation*, 2> callees;
  // A constant's arrays, depth first. Empty if the dump elided them as {...}.
  std::vector<Tensor> literal;
  std::shared_ptr<const Origin> origin;  // May be null.
  int id = 0;                            // Its position in its computation: an index for tables.

  template <typename T>
  const T& Get(Key<T> key) const {
    return attributes.Get(key);
  }
  // The origin's, or the opcode's. Not unique: the printer makes it so.
  std::string_view name() const;
};

struct Computation {
  std::string name;
  // Operands come before their users, so a loop over this list is a post-order walk.
  std::vector<std::unique_ptr<Instruction>> instructions;
  Instruction* root = nullptr;
  Annotations annotations;

  Instruction* Append(Instruction instruction);
  // In order of their numbers, which the verifier has checked.
  std::vector<Instruction*> Parameters() const;
};

// A result that may take over a parameter's memory. The paths lead through tuples.
struct Alias {
  Dims output_path;
  int64_t parameter = 0;
  Dims parameter_path;
};

struct Module {
  std::string name;
  // Callees come before their callers.
  std::vector<std::unique_ptr<Computation>> computations;
  Computation* entry = nullptr;
  std::vector<Alias> aliases;
  int64_t replica_count = 1;
  int64_t num_partitions = 1;
  Annotations annotations;  // The rest of the header.

  // Where it was parsed from, for messages. `text` is null if it was built.
  std::string file_name;
  std::shared_ptr<const std::string> text;
  // For the user, but no reason to stop: an unknown attribute, a sharding that was ignored.
  std::vector<std::string> notices;

  // Appends an empty computation. Whoever gives it callers calls SortComputations afterwards.
  Computation* AddComputation(std::string computation_name);
  // Restores the order of `computations`, and drops those that the entry never reaches.
  void SortComputations();
  Module Clone() const;

  // "file:line:column: error: CAUSE", the line, a caret, and "hint: HINT" unless it is empty.
  absl::Status ErrorAt(int line, int column, std::string_view cause,
                       std::string_view hint = "") const;
  absl::Status ErrorAt(const Instruction& instruction, std::string_view cause,
                       std::string_view hint = "") const;
};

// Whether the instruction itself, or anything that it calls, acts beyond its result.
class SideEffects {
 public:
  explicit SideEffects(const Module& module);
  bool Has(const Instruction& instruction) const;

 private:
  absl::flat_hash_set<const Computation*> computations_;
};

}  // namespace systola::hlo
