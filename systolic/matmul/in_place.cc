#include "systolic/matmul/in_place.h"

#include <algorithm>
#include <cstring>

#include "tensor/buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systolic/matmul/in_place.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.

#include "hwy/highway.h"
#include "systolic/matmul/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace systola::HWY_NAMESPACE {
namespace {

// The sums stay in the cache, and take this many products for each load and store.
constexpr int kStep = 8;
static_assert(kChunk % kStep == 0);

// Adds kDepth rows of one vector's columns, the first of which is row `k` and column `col`.
template <class From, int kDepth>
HWY_INLINE void AddVector(const InPlaceProduct& product, const std::byte* values, int64_t stride,
                          int64_t k, int64_t col) {
  const DF d;
  VF b[kDepth];
  for (int i = 0; i < kDepth; ++i)
    b[i] = hn::BitCast(d, From::Floats(values + i * stride, 0, kHigh));
  const float* a = reinterpret_cast<const float*>(product.streamed) +
                   k / kChunk * product.rows * kChunk + k % kChunk;
  for (int64_t r = 0; r < product.rows; ++r, a += kChunk) {
    float* const sums = reinterpret_cast<float*>(product.sums.row(r)) + col;
    VF sum = k == 0 ? hn::Zero(d) : hn::LoadU(d, sums);
    for (int i = 0; i < kDepth; ++i) sum = hn::MulAdd(hn::Set(d, a[i]), b[i], sum);
    hn::StoreU(sum, d, sums);
  }
}

template <class From, int kDepth>
HWY_INLINE void AddRows(const InPlaceProduct& product, int64_t k, int64_t bytes_ahead) {
  constexpr int64_t kVectorBytes = kLanes * From::kBytes;
  const int64_t stride = product.matrix.row_stride;
  const std::byte* values = product.matrix.row(k);
  int64_t col = 0;
  for (; col + kLanes <= product.cols; col += kLanes, values += kVectorBytes) {
    if (col * From::kBytes % kCacheLine == 0) {
      for (int i = 0; i < kDepth; ++i) __builtin_prefetch(values + i * stride + bytes_ahead);
    }
    AddVector<From, kDepth>(product, values, stride, k, col);
  }
  if (col == product.cols) return;
  std::byte padded[kDepth][kVectorBytes] = {};
  for (int i = 0; i < kDepth; ++i) {
    std::memcpy(padded[i], values + i * stride, (product.cols - col) * From::kBytes);
  }
  AddVector<From, kDepth>(product, padded[0], kVectorBytes, k, col);
}

// By value, so that the compiler knows that no store changes it.
template <class From>
void MultiplyFrom(const InPlaceProduct product) {
  const int64_t rows_ahead = std::max<int64_t>(kStreamAhead / (product.cols * From::kBytes), kStep);
  const int64_t bytes_ahead = rows_ahead * product.matrix.row_stride;
  int64_t k = 0;
  for (; k + kStep <= product.depth; k += kStep) AddRows<From, kStep>(product, k, bytes_ahead);
  for (; k < product.depth; ++k) AddRows<From, 1>(product, k, bytes_ahead);
}

void MultiplyEither(const InPlaceProduct& product) {
  if (product.type == ElementType::kF32) return MultiplyFrom<FromF32>(product);
  MultiplyFrom<FromBf16>(product);
}

}  // namespace
}  // namespace systola::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola {

HWY_EXPORT(MultiplyEither);

void MultiplyInPlace(const InPlaceProduct& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyEither)(product);
}

}  // namespace systola
#endif
