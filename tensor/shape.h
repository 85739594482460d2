#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tensor/element_type.h"

namespace systola {

// Sizes, strides, indices or dimension numbers.
using Dims = absl::InlinedVector<int64_t, 6>;

inline constexpr int kMaxRank = 32;
inline constexpr int64_t kMaxDevices = int64_t{1} << 20;  // Of a pod.
// Small enough that a size in bytes, or the sum of thousands of them, cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 46;

int64_t Product(std::span<const int64_t> values);
// Whether sizes are within kMaxRank and kMaxElements (counting a 0 as 1), and none is negative.
bool WithinLimits(std::span<const int64_t> sizes);
Dims RowMajorStrides(std::span<const int64_t> sizes);
// {0, 1, ..., count - 1}.
Dims Sequence(int64_t count);
// {values[positions[0]], values[positions[1]], ...}.
Dims Pick(std::span<const int64_t> values, std::span<const int64_t> positions);
// The numbers below `rank` that are in neither list, ascending.
Dims OtherDims(int64_t rank, std::span<const int64_t> taken, std::span<const int64_t> also = {});
// Steps a row-major index. False, with the index back at zero, after the last one.
bool NextIndex(std::span<int64_t> index, std::span<const int64_t> sizes);

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// Where a program says that an array's elements lie. Only `bitcast` gives it meaning: tensors
// here are always row-major.
struct Layout {
  Dims minor_to_major;
  std::string details;  // What follows the colon, as written: "T(8,128)(2,1)S(1)".

  bool operator==(const Layout&) const = default;
};

// An array, a token or a tuple.
struct Shape {
  ElementType type = ElementType::kTuple;
  Dims dims;
  std::vector<Shape> elements;  // Of a tuple.
  std::optional<Layout> layout;
  uint32_t dynamic_dims = 0;  // Bit d is set if dims[d] is an upper bound, as in f32[<=8].

  static Shape Array(ElementType type, Dims dims = {}) { return {type, std::move(dims)}; }
  static Shape Tuple(std::vector<Shape> elements) { return {.elements = std::move(elements)}; }
  static Shape Token() { return {ElementType::kToken}; }

  bool is_array() const { return IsArrayType(type); }
  bool is_tuple() const { return type == ElementType::kTuple; }
  int64_t rank() const { return std::ssize(dims); }
  int64_t element_count() const { return Product(dims); }
  // Of all its arrays in host memory.
  int64_t byte_size() const;
  Shape WithType(ElementType new_type) const { return Array(new_type, dims); }

  // Compares types and sizes; layouts and dynamic bounds do not count.
  bool operator==(const Shape& other) const {
    return type == other.type && dims == other.dims && elements == other.elements;
  }
};

// The arrays in a shape, depth first. Tokens hold no data and are left out.
std::vector<Shape> Leaves(const Shape& shape);
int64_t LeafCount(const Shape& shape);

// As HLO text writes it: "(f32[2,<=3], token[])", and with layouts "f32[2,3]{1,0}".
std::string ToString(const Shape& shape);
std::string ToStringWithLayout(const Shape& shape);

}  // namespace systola
