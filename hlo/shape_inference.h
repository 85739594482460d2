#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "hlo/module.h"

namespace systola::hlo {

inline constexpr int kMaxTupleDepth = 64;
// Of one shape, counting the elements of nested tuples too.
inline constexpr int64_t kMaxTupleElements = int64_t{1} << 20;

// Checks an instruction's operands, attributes and callees against one another, and gives the shape
// of its result, within limits. What they leave open (a broadcast's sizes, a dot's element type) is
// taken from `instruction.shape`, which may otherwise be left empty. The operands' shapes are
// trusted. An error has a cause and a hint but no place: see PlaceError.
absl::StatusOr<Shape> InferShape(const Instruction& instruction);

// For many instructions of a module that is not changing: finds each callee's parameters once.
using ParameterCache = absl::flat_hash_map<const Computation*, std::vector<Instruction*>>;
absl::StatusOr<Shape> InferShape(const Instruction& instruction, ParameterCache& cache);

// An error of InferShape, as Module::ErrorAt shows it.
absl::Status PlaceError(const Module& module, const Instruction& instruction,
                        const absl::Status& error);

}  // namespace systola::hlo
