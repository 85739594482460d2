#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "systolic/executable.pb.h"
#include "tensor/shape.h"

// Small readers of the Executable's messages, shared by the compiler, the engine and the clock.
namespace systola::isa {

// Raised whenever steps written before would be misread. Older files are compiled again.
inline constexpr int kFormatVersion = 2;

// The longest row along which a loop may use the result of its own reduction.
inline constexpr int64_t kMaxWholeRow = int64_t{1} << 17;

template <typename Message>
ElementType TypeOf(const Message& message) {
  return static_cast<ElementType>(message.type());
}

inline Dims ToDims(const google::protobuf::RepeatedField<int64_t>& field) {
  return {field.begin(), field.end()};
}

inline Shape ShapeOf(const Array& array) {
  return Shape::Array(TypeOf(array), ToDims(array.dims()));
}

Array MakeArray(int buffer, const Shape& shape);
std::vector<Shape> ShapesOf(const google::protobuf::RepeatedPtrField<Array>& arrays);

inline bool WritesMemory(const VectorOp& op) {
  return op.code() == VectorOp::STORE || op.code() == VectorOp::SCATTER;
}

inline bool TouchesMemory(const VectorOp& op) {
  return op.code() == VectorOp::LOAD || WritesMemory(op);
}

inline bool IsComparison(VectorOp::Code code) {
  return code >= VectorOp::EQ && code <= VectorOp::GE;
}

// Whether values have an entry for each device, as they do once a pod was asked for.
inline bool RunsOnPod(const Executable& executable) { return executable.source().has_pod(); }

inline int DeviceCount(const Executable& executable) {
  return executable.has_pod() ? executable.pod().devices() : 1;
}

// Whether it moves data over the links, and so has an Await.
inline bool UsesLinks(const Collective& collective) {
  return collective.kind() < Collective::RECEIVE;
}

// Whether each of its groups is a source and a target.
inline bool HasPairs(const Collective& collective) {
  return collective.kind() >= Collective::PERMUTE && collective.kind() <= Collective::RECEIVE;
}

// Some of the dimensions of a kernel's index space.
struct Axis {
  Dims dims;
  int64_t size = 1;  // Their product.
};

// The dimensions from `begin` up to `end`.
Axis AxisOf(const google::protobuf::RepeatedField<int64_t>& sizes, int begin, int end);

struct ContractionAxes {
  explicit ContractionAxes(const Contraction& contraction);

  Axis batch, m, n, k;
};

// The programs that a step runs over its index space: none for a sort, a transfer or control.
std::vector<const VectorProgram*> ProgramsOf(const Step& step);

// For each op, a bit for every dimension of the space along which its value changes. `arguments`
// has those of an ARGUMENT, and `reduced` those that a REDUCE sums over.
std::vector<uint64_t> VaryingDims(const VectorProgram& program, uint64_t arguments,
                                  uint64_t reduced);

// Whether the loop needs a reduction's result all along the reduced dimension, as softmax does.
bool NeedsWholeRows(const Loop& loop);

// How many points of the index space have an address of their own in the view: all but those that
// differ only along dimensions that it broadcasts.
int64_t DistinctPoints(const View& view, const google::protobuf::RepeatedField<int64_t>& sizes);

// Calls `visit(buffer, is_write)` for each mention of a buffer, and puts its result in its place.
void MapBuffers(Step& step, absl::FunctionRef<int(int, bool)> visit);

// "loop", "contraction", "while", "all-reduce" and so on.
std::string KindName(const Step& step);

}  // namespace systola::isa
