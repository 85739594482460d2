#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/base/no_destructor.h"
#include "tensor/shape.h"

namespace systola::hlo {

enum class Comparison : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };
enum class Precision : uint8_t { kDefault, kHigh, kHighest };

struct SliceDim {
  int64_t start = 0;
  int64_t limit = 0;
  int64_t stride = 1;

  bool operator==(const SliceDim&) const = default;
};

struct PadDim {
  int64_t low = 0;
  int64_t high = 0;
  int64_t interior = 0;

  bool operator==(const PadDim&) const = default;
};

struct WindowDim {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t pad_low = 0;
  int64_t pad_high = 0;
  int64_t base_dilation = 1;    // lhs_dilate
  int64_t window_dilation = 1;  // rhs_dilate
  bool reversed = false;        // rhs_reversal

  bool operator==(const WindowDim&) const = default;
};

// A convolution's dim_labels, such as b01f_01io->b01f, as dimension numbers.
struct ConvLabels {
  int64_t input_batch = 0;
  int64_t input_feature = 0;
  Dims input_spatial;
  int64_t kernel_input_feature = 0;
  int64_t kernel_output_feature = 0;
  Dims kernel_spatial;
  int64_t output_batch = 0;
  int64_t output_feature = 0;
  Dims output_spatial;

  bool operator==(const ConvLabels&) const = default;
};

// Held apart, since in place the labels would make every attribute three times as large.
class BoxedConvLabels {
 public:
  explicit BoxedConvLabels(ConvLabels labels = {})
      : labels_(std::make_shared<const ConvLabels>(std::move(labels))) {}
  const ConvLabels& operator*() const { return *labels_; }
  bool operator==(const BoxedConvLabels& other) const { return **this == *other; }

 private:
  std::shared_ptr<const ConvLabels> labels_;
};

using Slices = std::vector<SliceDim>;
using Padding = std::vector<PadDim>;
using Window = std::vector<WindowDim>;
using Precisions = std::vector<Precision>;
using Groups = std::vector<Dims>;  // Every spelling of replica groups, written out.

using AttributeValue = std::variant<int64_t, bool, double, std::string, Dims, Comparison, Slices,
                                    Padding, Window, Precisions, Groups, BoxedConvLabels>;

// The alternative of AttributeValue that holds a T.
template <typename T>
using Held = std::conditional_t<std::is_same_v<T, ConvLabels>, BoxedConvLabels, T>;

// Names an attribute as HLO text does, and fixes its type.
template <typename T>
struct Key {
  std::string_view name;
};

// The attributes of an instruction that bear on its values or its time.
class Attributes {
 public:
  struct Entry {
    std::string_view name;  // A Key's, so it lives for ever.
    AttributeValue value;

    bool operator==(const Entry&) const = default;
  };

  template <typename T>
  const T* Find(Key<T> key) const {
    for (const Entry& entry : entries_) {
      if (entry.name != key.name) continue;
      const Held<T>* held = std::get_if<Held<T>>(&entry.value);
      if constexpr (std::is_same_v<Held<T>, T>) {
        return held;
      } else {
        return held != nullptr ? &**held : nullptr;
      }
    }
    return nullptr;
  }

  // Zero, false or empty if the attribute is absent.
  template <typename T>
  const T& Get(Key<T> key) const {
    static const absl::NoDestructor<T> kAbsent{};
    const T* value = Find(key);
    return value != nullptr ? *value : *kAbsent;
  }

  template <typename T>
  T GetOr(Key<T> key, std::type_identity_t<T> absent) const {
    const T* value = Find(key);
    return value != nullptr ? *value : absent;
  }

  template <typename T>
  Attributes& Set(Key<T> key, std::type_identity_t<T> value) {
    SetEntry({key.name, AttributeValue(std::in_place_type<Held<T>>, std::move(value))});
    return *this;
  }
  void SetEntry(Entry entry);

  // Sorted by name.
  const std::vector<Entry>& entries() const { return entries_; }
  bool operator==(const Attributes&) const = default;

 private:
  std::vector<Entry> entries_;
};

// Keywords (TOTALORDER, RFFT, ADJOINT, rng_uniform, kLoop) are strings, spelt as XLA prints them.
namespace attr {
inline constexpr Key<std::string> kAlgorithm{"algorithm"};
inline constexpr Key<std::string> kBackendConfig{"backend_config"};  // Unquoted and unescaped.
inline constexpr Key<int64_t> kBatchGroupCount{"batch_group_count"};
inline constexpr Key<int64_t> kChannelId{"channel_id"};
inline constexpr Key<Dims> kCollapsedSliceDims{"collapsed_slice_dims"};
inline constexpr Key<std::string> kComparisonType{"type"};
inline constexpr Key<bool> kCustomCallHasSideEffect{"custom_call_has_side_effect"};
inline constexpr Key<std::string> kCustomCallTarget{"custom_call_target"};
inline constexpr Key<int64_t> kDelta{"delta"};
inline constexpr Key<Dims> kDimensions{"dimensions"};
inline constexpr Key<ConvLabels> kDimLabels{"dim_labels"};
inline constexpr Key<Comparison> kDirection{"direction"};
inline constexpr Key<std::string> kDistribution{"distribution"};
inline constexpr Key<Dims> kDynamicSliceSizes{"dynamic_slice_sizes"};
inline constexpr Key<double> kEpsilon{"epsilon"};
inline constexpr Key<int64_t> kExponentBits{"exponent_bits"};
inline constexpr Key<int64_t> kFeatureGroupCount{"feature_group_count"};
inline constexpr Key<int64_t> kFeatureIndex{"feature_index"};
inline constexpr Key<Dims> kFftLength{"fft_length"};
inline constexpr Key<std::string> kFftType{"fft_type"};
inline constexpr Key<int64_t> kIndex{"index"};
inline constexpr Key<int64_t> kIndexVectorDim{"index_vector_dim"};
inline constexpr Key<Dims> kInputBatchingDims{"input_batching_dims"};
inline constexpr Key<Dims> kInsertedWindowDims{"inserted_window_dims"};
inline constexpr Key<int64_t> kIotaDimension{"iota_dimension"};
inline constexpr Key<bool> kIsHostTransfer{"is_host_transfer"};
inline constexpr Key<bool> kIsReverse{"is_reverse"};
inline constexpr Key<bool> kIsStable{"is_stable"};
inline constexpr Key<int64_t> kK{"k"};
inline constexpr Key<std::string> kKind{"kind"};
inline constexpr Key<bool> kLargest{"largest"};  // True if absent.
inline constexpr Key<bool> kLeftSide{"left_side"};
inline constexpr Key<Dims> kLhsBatchDims{"lhs_batch_dims"};
inline constexpr Key<Dims> kLhsContractingDims{"lhs_contracting_dims"};
inline constexpr Key<Dims> kLhsRaggedDims{"lhs_ragged_dims"};
inline constexpr Key<bool> kLower{"lower"};
inline constexpr Key<int64_t> kMantissaBits{"mantissa_bits"};
inline constexpr Key<int64_t> kNumCarries{"num_carries"};
inline constexpr Key<Dims> kOffsetDims{"offset_dims"};
inline constexpr Key<Dims> kOperandBatchingDims{"operand_batching_dims"};
inline constexpr Key<Precisions> kOperandPrecision{"operand_precision"};
inline constexpr Key<Padding> kPadding{"padding"};
inline constexpr Key<int64_t> kParameterNumber{"parameter_number"};  // Written as parameter(N).
inline constexpr Key<Groups> kReplicaGroups{"replica_groups"};
inline constexpr Key<Dims> kRhsBatchDims{"rhs_batch_dims"};
inline constexpr Key<Dims> kRhsContractingDims{"rhs_contracting_dims"};
inline constexpr Key<Dims> kRhsGroupDims{"rhs_group_dims"};
inline constexpr Key<Dims> kScatterDimsToOperandDims{"scatter_dims_to_operand_dims"};
inline constexpr Key<Dims> kScatterIndicesBatchingDims{"scatter_indices_batching_dims"};
inline constexpr Key<Slices> kSlice{"slice"};
inline constexpr Key<Dims> kSliceSizes{"slice_sizes"};
inline constexpr Key<Groups> kSourceTargetPairs{"source_target_pairs"};
inline constexpr Key<Dims> kStartIndexMap{"start_index_map"};
inline constexpr Key<Dims> kStartIndicesBatchingDims{"start_indices_batching_dims"};
inline constexpr Key<std::string> kTransposeA{"transpose_a"};
inline constexpr Key<bool> kUnitDiagonal{"unit_diagonal"};
inline constexpr Key<Dims> kUpdateWindowDims{"update_window_dims"};
inline constexpr Key<bool> kUseGlobalDeviceIds{"use_global_device_ids"};
inline constexpr Key<Window> kWindow{"window"};
}  // namespace attr

}  // namespace systola::hlo
