#include "hlo/text/attribute_table.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"

namespace systola::hlo::text {
namespace {

using enum AttributeRole;
using enum Opcode;
using Words = std::initializer_list<std::string_view>;

template <typename T>
AttributeSpec Optional(Key<T> key, Words keywords = {}) {
  return {.name = key.name,
          .role = kTyped,
          .zero = AttributeValue(std::in_place_type<Held<T>>),
          .keywords = keywords};
}

template <typename T>
AttributeSpec Required(Key<T> key, Words keywords = {}) {
  AttributeSpec spec = Optional(key, keywords);
  spec.required = true;
  return spec;
}

AttributeSpec Callee(std::string_view name, size_t index = 0) {
  return {.name = name, .role = kCallee, .required = true, .callee_index = index};
}

AttributeSpec OptionalCallee(std::string_view name, size_t index = 0) {
  return {.name = name, .role = kCallee, .callee_index = index};
}

// An attribute that is only a name is an annotation.
class Table {
 public:
  Table() {
    AddDataMovement();
    AddArithmetic();
    AddContractions();
    AddCommunication();
    AddCalls();
    AddCommon();
  }

  AttributeSpecs Of(Opcode opcode) const { return by_opcode_[static_cast<size_t>(opcode)]; }

 private:
  void Add(std::initializer_list<Opcode> opcodes, std::initializer_list<AttributeSpec> specs) {
    for (Opcode opcode : opcodes) {
      std::vector<AttributeSpec>& row = by_opcode_[static_cast<size_t>(opcode)];
      for (const AttributeSpec& spec : specs) row.push_back(spec);
    }
  }

  void AddDataMovement() {
    Add({kAllGather, kAllGatherStart, kConcatenate, kGetDimensionSize, kReduce, kReduceScatter,
         kReverse, kScan, kSetDimensionSize, kSort, kTranspose},
        {Required(attr::kDimensions)});
    Add({kAllToAll, kBroadcast, kMap, kRaggedAllToAll}, {Optional(attr::kDimensions)});
    Add({kGetTupleElement}, {Required(attr::kIndex)});
    Add({kIota}, {Required(attr::kIotaDimension)});
    Add({kSlice}, {Required(attr::kSlice)});
    Add({kDynamicSlice}, {Required(attr::kDynamicSliceSizes)});
    Add({kPad}, {Optional(attr::kPadding)});  // That of a scalar has no spelling.
    Add({kGather}, {Optional(attr::kOffsetDims),
                    Optional(attr::kCollapsedSliceDims),
                    Optional(attr::kStartIndexMap),
                    Optional(attr::kOperandBatchingDims),
                    Optional(attr::kStartIndicesBatchingDims),
                    Required(attr::kIndexVectorDim),
                    Required(attr::kSliceSizes),
                    {"indices_are_sorted"}});
    Add({kScatter}, {Optional(attr::kUpdateWindowDims),
                     Optional(attr::kInsertedWindowDims),
                     Optional(attr::kScatterDimsToOperandDims),
                     Optional(attr::kInputBatchingDims),
                     Optional(attr::kScatterIndicesBatchingDims),
                     Required(attr::kIndexVectorDim),
                     {"indices_are_sorted"},
                     {"unique_indices"}});
    Add({kTopk}, {Required(attr::kK), Optional(attr::kLargest)});
    Add({kSort, kTopk}, {Optional(attr::kIsStable)});
    Add({kReshape}, {{"inferred_dimension"}});
    Add({kCopyStart}, {{"cross_program_prefetch_index"}, {"is_cross_program_prefetch"}});
    Add({kDomain}, {{"domain"}});
  }

  void AddArithmetic() {
    Add({kCompare}, {Required(attr::kDirection, {"EQ", "NE", "LT", "LE", "GT", "GE"}),
                     Optional(attr::kComparisonType, {"FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}),
                     Optional(kComparisonOrder, {"PARTIAL", "TOTAL"})});
    Add({kAcos,
         kAcosh,
         kAsin,
         kAsinh,
         kAtanh,
         kCbrt,
         kCosh,
         kCosine,
         kErf,
         kExponential,
         kExponentialMinusOne,
         kLog,
         kLogPlusOne,
         kLogistic,
         kRsqrt,
         kSine,
         kSinh,
         kSqrt,
         kTan,
         kTanh},
        {{"result_accuracy"}});
    Add({kReducePrecision}, {Required(attr::kExponentBits), Required(attr::kMantissaBits)});
    Add({kBatchNormGrad, kBatchNormInference, kBatchNormTraining},
        {Required(attr::kEpsilon), Required(attr::kFeatureIndex)});
    Add({kFft},
        {Required(attr::kFftType, {"FFT", "IFFT", "RFFT", "IRFFT"}), Required(attr::kFftLength)});
    Add({kCholesky, kTriangularSolve}, {Optional(attr::kLower)});
    Add({kTriangularSolve},
        {Optional(attr::kLeftSide), Optional(attr::kUnitDiagonal),
         Optional(attr::kTransposeA, {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"})});
    Add({kRng}, {Required(attr::kDistribution, {"rng_uniform", "rng_normal"})});
    Add({kRngBitGenerator},
        {Required(attr::kAlgorithm, {"rng_default", "rng_three_fry", "rng_philox"})});
    Add({kRngGetAndUpdateState}, {Required(attr::kDelta)});
  }

  void AddContractions() {
    Add({kDot, kRaggedDot, kScaledDot},
        {Optional(attr::kLhsBatchDims), Optional(attr::kLhsContractingDims),
         Optional(attr::kRhsBatchDims), Optional(attr::kRhsContractingDims)});
    Add({kRaggedDot}, {Optional(attr::kLhsRaggedDims), Optional(attr::kRhsGroupDims)});
    Add({kConvolution, kReduceWindow, kSelectAndScatter}, {Optional(attr::kWindow)});
    Add({kConvolution}, {Required(attr::kDimLabels),
                         Optional(attr::kFeatureGroupCount),
                         Optional(attr::kBatchGroupCount),
                         {"convolution_kind"}});
    Add({kConvolution, kCustomCall, kDot, kRaggedDot, kScaledDot},
        {Optional(attr::kOperandPrecision, {"default", "high", "highest"}),
         Optional(
             attr::kAlgorithm,
             {"unset", "dot_any_f8_any_f8_f32", "dot_any_f8_any_f8_f32_fast_accum",
              "dot_f16_f16_f16", "dot_f16_f16_f32", "dot_bf16_bf16_bf16", "dot_bf16_bf16_f32",
              "dot_bf16_bf16_f32_x3", "dot_bf16_bf16_f32_x6", "dot_bf16_bf16_f32_x9",
              "dot_tf32_tf32_f32", "dot_tf32_tf32_f32_x3", "dot_f32_f32_f32", "dot_f64_f64_f64"})});
  }

  void AddCommunication() {
    Add({kAllGather, kAllGatherStart, kAllReduce, kAllReduceStart, kAllToAll, kCollectiveBroadcast,
         kRaggedAllToAll, kReduceScatter},
        {Optional(attr::kChannelId),
         Optional(attr::kReplicaGroups),
         Optional(attr::kUseGlobalDeviceIds),
         {"constrain_layout"}});
    Add({kAllReduce, kAllReduceStart, kReduceScatter}, {{"mode"}});
    Add({kCollectivePermute, kCollectivePermuteStart},
        {Optional(attr::kChannelId), Required(attr::kSourceTargetPairs), {attr::kSliceSizes.name}});
    Add({kRecv, kRecvDone, kSend, kSendDone},
        {Optional(attr::kChannelId), Optional(attr::kIsHostTransfer)});
    Add({kInfeed}, {{"infeed_config"}});
    Add({kOutfeed}, {{"outfeed_shape"}, {"outfeed_config"}});
  }

  void AddCalls() {
    Add({kScan}, {Required(attr::kNumCarries), Optional(attr::kIsReverse), {"is_associative"}});
    Add({kAllReduce, kAllReduceStart, kCall, kMap, kReduce, kReduceScatter, kReduceWindow, kScan,
         kScatter, kSort},
        {Callee("to_apply")});
    Add({kCall}, {{"is_composite"}});
    Add({kWhile}, {Callee("condition"), Callee("body", 1)});
    Add({kSelectAndScatter}, {Callee("select"), Callee("scatter", 1)});
    Add({kConditional}, {OptionalCallee("true_computation"),
                         OptionalCallee("false_computation", 1),
                         {"branch_computations", kCalleeList}});
    Add({kFusion}, {Optional(attr::kKind, {"kLoop", "kInput", "kOutput", "kCustom"})});
    Add({kAsyncStart, kFusion}, {Callee("calls")});
    Add({kAsyncDone, kAsyncUpdate}, {OptionalCallee("calls")});
    Add({kAsyncDone, kAsyncStart, kAsyncUpdate}, {{"async_execution_thread"}, {"async_group_id"}});
    Add({kAsyncStart, kCustomCall, kFusion}, {{"output_to_operand_aliasing"}});
    // A custom call's window and labels are its target's business, and may hold wildcards.
    Add({kCustomCall}, {Required(attr::kCustomCallTarget),
                        Optional(attr::kCustomCallHasSideEffect),
                        Optional(attr::kFeatureGroupCount),
                        Optional(attr::kBatchGroupCount),
                        OptionalCallee("to_apply"),
                        {"called_computations", kCalleeList},
                        {"literal", kLiteral},
                        {attr::kWindow.name},
                        {attr::kDimLabels.name},
                        {"api_version"},
                        {"operand_layout_constraints"},
                        {"padding_type"},
                        {"schedule"}});
  }

  void AddCommon() {
    for (const OpInfo& row : kOps) {
      Add({row.opcode}, {{"metadata", kMetadata},
                         {"sharding"},
                         Optional(attr::kBackendConfig),
                         {"frontend_attributes"},
                         {"control-predecessors", kPredecessors},
                         {"origin"},
                         {"statistics"},
                         {"parameter_replication"}});
    }
  }

  std::array<std::vector<AttributeSpec>, kOps.size()> by_opcode_;
};

}  // namespace

AttributeSpecs AttributesOf(Opcode opcode) {
  static const absl::NoDestructor<Table> kTable;
  return kTable->Of(opcode);
}

AttributeSpecs ComputationAttributes() {
  static const absl::NoDestructor<std::vector<AttributeSpec>> kSpecs({{"execution_thread"}});
  return *kSpecs;
}

AttributeSpecs ModuleAttributes() {
  static const absl::NoDestructor<std::vector<AttributeSpec>> kSpecs({
      {"input_output_alias", kAliases},
      {"replica_count", kReplicaCount},
      {"num_partitions", kPartitionCount},
      {"entry_computation_layout", kEntryLayout},
      {"is_scheduled"},
      {"buffer_donor"},
      {"alias_passthrough_params"},
      {"allow_spmd_sharding_propagation_to_parameters"},
      {"allow_spmd_sharding_propagation_to_output"},
      {"frontend_attributes"},
      {"origin_recovery_table"},
      {"debug_attributes"},
  });
  return *kSpecs;
}

const AttributeSpec* FindSpec(AttributeSpecs specs, std::string_view name) {
  for (const AttributeSpec& spec : specs) {
    if (spec.name.size() == name.size() && absl::EqualsIgnoreCase(spec.name, name)) return &spec;
  }
  return nullptr;
}

bool IsInstructionAttribute(std::string_view name) {
  return std::ranges::any_of(
      kOps, [&](const OpInfo& row) { return FindSpec(AttributesOf(row.opcode), name) != nullptr; });
}

}  // namespace systola::hlo::text
