#include "systolic/validate.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/numeric/int128.h"
#include "base/status.h"
#include "systolic/chip.h"
#include "systolic/instruction_set.h"
#include "systolic/op_rules.h"
#include "systolic/validate_pod.h"

namespace systola::isa {
namespace {

using Op = VectorOp;
using Types = std::vector<ElementType>;
using Arrays = google::protobuf::RepeatedPtrField<Array>;
using Sizes = google::protobuf::RepeatedField<int64_t>;

constexpr int kMaxKernelRank = 62;
constexpr int64_t kMaxBufferBytes = int64_t{1} << 60;

#define REQUIRE(condition, cause) \
  if (!(condition)) return Error(cause)

std::optional<ElementType> ArrayType(int number) {
  if (number < 0 || number >= static_cast<int>(ElementType::kCount)) return std::nullopt;
  const auto type = static_cast<ElementType>(number);
  return IsArrayType(type) ? std::optional(type) : std::nullopt;
}

bool AreSizes(std::span<const int64_t> sizes) {
  int64_t room = kMaxPoints;
  for (int64_t size : sizes) {
    if (size < 1 || size > room) return false;
    room /= size;
  }
  return sizes.size() <= kMaxKernelRank;
}

// What a vector program may do where it stands.
struct Setting {
  const Sizes* sizes = nullptr;  // Null in a combiner or a comparator.
  Types arguments;
  Types results;  // None if it writes to memory.
  const Loop* loop = nullptr;
};

class Validator {
 public:
  explicit Validator(const Executable& executable) : executable_(executable) {}

  absl::Status Run() {
    RETURN_IF_ERROR(CheckChip(executable_.chip()));
    for (const Buffer& buffer : executable_.buffers()) RETURN_IF_ERROR(CheckBuffer(buffer));
    RETURN_IF_ERROR(CheckInterface());
    for (int s = 0; s < executable_.steps_size(); ++s) {
      const absl::Status status = CheckStep(executable_.steps(s));
      if (!status.ok()) return Error("step ", s, ": ", status.message());
    }
    REQUIRE(open_.empty(), "a loop or a conditional never ends");
    return ValidatePod(executable_);
  }

 private:
  absl::Status CheckBuffer(const Buffer& buffer) const {
    REQUIRE(Buffer::Kind_IsValid(buffer.kind()), "a buffer is of no known kind");
    REQUIRE(buffer.bytes() >= 0 && buffer.bytes() <= kMaxBufferBytes &&
                buffer.bytes() / 8 <= buffer.device_bytes() &&
                buffer.device_bytes() <= kMaxBufferBytes,
            "a buffer has an impossible size");
    REQUIRE(buffer.first_step() <= buffer.last_step(), "a buffer's life ends before it starts");
    REQUIRE(buffer.kind() != Buffer::CONSTANT || !executable_.refusal().empty() ||
                std::ssize(buffer.contents()) == buffer.bytes(),
            "a constant is not the size of its buffer");
    return absl::OkStatus();
  }

  absl::Status CheckInterface() {
    writable_.assign(executable_.buffers_size(), true);
    RETURN_IF_ERROR(CheckArrays(executable_.parameters(), false));
    RETURN_IF_ERROR(CheckArrays(executable_.results(), false));
    std::vector<int> as_parameter(writable_.size());
    std::vector<int> as_result(writable_.size());
    for (const Array& array : executable_.parameters()) ++as_parameter[array.buffer()];
    for (const Array& array : executable_.results()) ++as_result[array.buffer()];
    for (int b = 0; b < executable_.buffers_size(); ++b) {
      const Buffer::Kind kind = executable_.buffers(b).kind();
      const int most_results = kind == Buffer::PARAMETER || kind == Buffer::RESULT ? 1 : 0;
      REQUIRE(as_parameter[b] == (kind == Buffer::PARAMETER ? 1 : 0) &&
                  as_result[b] >= (kind == Buffer::RESULT ? 1 : 0) && as_result[b] <= most_results,
              "the parameters and results do not match their buffers");
      writable_[b] = kind == Buffer::TEMPORARY || as_result[b] == 1;
    }
    return absl::OkStatus();
  }

  absl::Status CheckAccess(int buffer, bool is_write) const {
    REQUIRE(buffer >= 0 && buffer < executable_.buffers_size(), "there is no such buffer");
    REQUIRE(!is_write || writable_[buffer], "it writes to a read-only buffer");
    return absl::OkStatus();
  }

  absl::Status CheckArray(const Array& array, bool is_write) const {
    RETURN_IF_ERROR(CheckAccess(array.buffer(), is_write));
    REQUIRE(ArrayType(array.type()) && WithinLimits(array.dims()) &&
                ShapeOf(array).byte_size() == executable_.buffers(array.buffer()).bytes(),
            "an array does not fit its buffer");
    return absl::OkStatus();
  }

  absl::Status CheckArrays(const Arrays& arrays, bool is_write) const {
    for (const Array& array : arrays) RETURN_IF_ERROR(CheckArray(array, is_write));
    return absl::OkStatus();
  }

  absl::Status CheckStep(const Step& step) {
    const Plan& plan = step.plan();
    switch (step.kind_case()) {
      case Step::kLoop:
        REQUIRE(AreSizes(std::array{plan.block_points()}), "it has no plan");
        return CheckLoop(step.loop());
      case Step::kContraction:
        REQUIRE(AreSizes(std::array{plan.block_batch(), plan.block_m()}) &&
                    AreSizes(std::array{plan.block_n(), plan.block_k()}) &&
                    Plan::Axis_IsValid(plan.core_axis()),
                "it has no plan");
        return CheckContraction(step.contraction());
      case Step::kSort:
        return CheckSort(step.sort());
      case Step::kInfeed:
        return CheckArrays(step.infeed().arrays(), true);
      case Step::kOutfeed:
        return CheckArrays(step.outfeed().arrays(), false);
      case Step::kOpaque:
        REQUIRE(!executable_.refusal().empty(), "it is opaque, yet the program claims to run");
        RETURN_IF_ERROR(CheckArrays(step.opaque().inputs(), false));
        return CheckArrays(step.opaque().outputs(), true);
      case Step::kCollective:
        return CheckCollective(step.collective());
      case Step::kAwait:
        return CheckArrays(step.await().arrays(), false);
      case Step::kControl:
        return CheckControl(step.control());
      default:
        return Error("it is of no known kind");
    }
  }

  absl::Status CheckCollective(const Collective& collective) const {
    RETURN_IF_ERROR(CheckArrays(collective.inputs(), false));
    RETURN_IF_ERROR(CheckArrays(collective.outputs(), true));
    for (int i = 0; i < std::min(collective.combiners_size(), collective.inputs_size()); ++i) {
      const ElementType type = TypeOf(collective.inputs(i));
      RETURN_IF_ERROR(
          CheckProgram(collective.combiners(i), {.arguments = {type, type}, .results = {type}}));
    }
    std::set<int> buffers;
    for (const Array& input : collective.inputs()) buffers.insert(input.buffer());
    for (const Array& output : collective.outputs()) {
      REQUIRE(buffers.insert(output.buffer()).second, "it writes where it reads");
    }
    return absl::OkStatus();
  }

  absl::Status CheckControl(const Control& control) {
    const Control::Kind kind = control.kind();
    REQUIRE(Control::Kind_IsValid(kind) && control.trip_count() >= 0, "it is of no known kind");
    REQUIRE(control.has_selector() == (kind == Control::TEST || kind == Control::SWITCH),
            "its selector is missing or out of place");
    if (control.has_selector()) {
      RETURN_IF_ERROR(CheckArray(control.selector(), false));
      const Shape selector = ShapeOf(control.selector());
      REQUIRE(selector == Shape::Array(ElementType::kPred) ||
                  (kind == Control::SWITCH && selector == Shape::Array(ElementType::kS32)),
              "its selector is of the wrong type");
    }
    if (kind == Control::WHILE || kind == Control::SWITCH) {
      open_.push_back(kind);
      return absl::OkStatus();
    }
    const Control::Kind after = kind == Control::TEST     ? Control::WHILE
                                : kind == Control::REPEAT ? Control::TEST
                                                          : Control::CASE;
    REQUIRE(!open_.empty() && (open_.back() == after ||
                               (kind == Control::CASE && open_.back() == Control::SWITCH)),
            "it is out of order");
    open_.back() = kind;
    if (kind == Control::REPEAT || kind == Control::END) open_.pop_back();
    return absl::OkStatus();
  }

  absl::Status CheckLoop(const Loop& loop) const {
    REQUIRE(AreSizes(loop.sizes()), "its index space is empty or too large");
    REQUIRE(loop.ordered_dims() >= 0 && loop.reduced_dims() >= 0 &&
                loop.reduced_dims() <= loop.sizes_size() - loop.ordered_dims(),
            "it has fewer dimensions than it names");
    RETURN_IF_ERROR(CheckProgram(loop.program(), {.sizes = &loop.sizes(), .loop = &loop}));
    // A combiner is checked where it is used, so one that never is would slip through.
    std::vector<bool> used(loop.combiners_size());
    for (const Op& op : loop.program().ops()) {
      if (op.code() == Op::REDUCE) used[op.immediate()] = true;
    }
    REQUIRE(!absl::c_linear_search(used, false), "no reduction uses one of its combiners");
    REQUIRE(!NeedsWholeRows(loop) ||
                (loop.reduced_dims() == 1 && *loop.sizes().rbegin() <= kMaxWholeRow),
            "its rows are too long to hold");
    return absl::OkStatus();
  }

  absl::Status CheckContraction(const Contraction& contraction) const {
    const std::array counts = {contraction.batch_dims(), contraction.m_dims(),
                               contraction.n_dims()};
    REQUIRE(std::ranges::min(counts) >= 0 &&
                int64_t{counts[0]} + counts[1] + counts[2] <= contraction.sizes_size() &&
                contraction.sizes_size() <= kMaxKernelRank,
            "it has fewer dimensions than it names");
    // The result and each operand lack one of the axes after the batch.
    for (int left_out = 1, begin = counts[0]; left_out <= 3; ++left_out) {
      const int end = left_out < 3 ? begin + counts[left_out] : contraction.sizes_size();
      Dims sizes = ToDims(contraction.sizes());
      sizes.erase(sizes.begin() + std::exchange(begin, end), sizes.begin() + end);
      REQUIRE(AreSizes(sizes), "its index space is empty or too large");
    }
    const std::optional<ElementType> sum = ArrayType(contraction.accumulator_type());
    REQUIRE(ArrayType(contraction.operand_type()), "its operands have no usable type");
    const int passes = contraction.passes();
    REQUIRE(sum == ElementType::kF32
                ? passes == 1 || passes == 3 || passes == 6
                : passes == 1 && (sum == ElementType::kS32 || sum == ElementType::kS64 ||
                                  sum == ElementType::kF64),
            "the array has no such arithmetic");
    const Setting prologue{.sizes = &contraction.sizes(), .results = {*sum}};
    RETURN_IF_ERROR(CheckProgram(contraction.lhs(), prologue));
    RETURN_IF_ERROR(CheckProgram(contraction.rhs(), prologue));
    RETURN_IF_ERROR(
        CheckProgram(contraction.epilogue(), {.sizes = &contraction.sizes(), .arguments = {*sum}}));
    const ContractionAxes axes(contraction);
    const auto stands_still = [&](const VectorProgram& program, const Axis& axis) {
      return std::ranges::all_of(program.ops(), [&](const Op& op) {
        return !TouchesMemory(op) || std::ranges::all_of(axis.dims, [&](int64_t d) {
          return contraction.sizes()[d] == 1 || op.view().strides()[d] == 0;
        });
      });
    };
    REQUIRE(stands_still(contraction.lhs(), axes.n) && stands_still(contraction.rhs(), axes.m) &&
                stands_still(contraction.epilogue(), axes.k),
            "a view moves along an axis that its part of the contraction lacks");
    return absl::OkStatus();
  }

  absl::Status CheckSort(const Sort& sort) const {
    RETURN_IF_ERROR(CheckArrays(sort.inputs(), false));
    RETURN_IF_ERROR(CheckArrays(sort.outputs(), true));
    const std::vector<Shape> shapes = ShapesOf(sort.inputs());
    REQUIRE(!shapes.empty() && shapes == ShapesOf(sort.outputs()) && AreSizes(shapes[0].dims) &&
                sort.dimension() >= 0 && sort.dimension() < shapes[0].rank(),
            "its arrays do not match");
    Setting comparator{.results = {ElementType::kPred}};
    for (const Shape& shape : shapes) {
      REQUIRE(shape.dims == shapes[0].dims && !IsComplex(shape.type), "its arrays do not match");
      comparator.arguments.insert(comparator.arguments.end(), 2, shape.type);
    }
    return CheckProgram(sort.comparator(), comparator);
  }

  absl::Status CheckProgram(const VectorProgram& program, const Setting& setting) const {
    int values = 0;
    uint64_t results = 0;
    Types operands;
    for (int i = 0; i < program.ops_size(); ++i) {
      const Op& op = program.ops(i);
      REQUIRE(ArrayType(op.type()) && !IsComplex(TypeOf(op)), "an op has no usable type");
      operands.clear();
      for (int operand : op.operands()) {
        REQUIRE(operand >= 0 && operand < values, "an op uses a value that does not exist yet");
        operands.push_back(TypeOf(program.ops(operand)));
      }
      if (!WritesMemory(op) && op.code() != Op::RESULT) {
        REQUIRE(values++ == i, "an op comes after a write");
      }
      REQUIRE(op.code() != Op::RESULT || op.immediate() == results++, "results are out of order");
      REQUIRE(op.has_view() == (TouchesMemory(op) || op.code() == Op::IOTA),
              "an op's view is missing or out of place");
      RETURN_IF_ERROR(CheckOp(program, op, operands, setting));
    }
    REQUIRE(results == setting.results.size() && values < program.ops_size(),
            "a program lacks a result");
    return absl::OkStatus();
  }

  absl::Status CheckOp(const VectorProgram& program, const Op& op, const Types& operands,
                       const Setting& setting) const {
    const ElementType type = TypeOf(op);
    const auto is_among = [&](const Types& types) {
      return op.immediate() < types.size() && types[op.immediate()] == type;
    };
    switch (op.code()) {
      case Op::STORE:
      case Op::SCATTER:
        REQUIRE(setting.results.empty() && !operands.empty() && operands[0] == type,
                "a store is out of place");
        return CheckView(op, std::span(operands).subspan(1), setting);
      case Op::IOTA:
        REQUIRE(operands.empty() && (type == ElementType::kS32 || type == ElementType::kS64),
                "an iota is of the wrong type");
        [[fallthrough]];
      case Op::LOAD:
        return CheckView(op, operands, setting);
      case Op::CONSTANT:
      case Op::ARGUMENT:
        REQUIRE(operands.empty() && (op.code() == Op::CONSTANT || is_among(setting.arguments)),
                "there is no such argument");
        return absl::OkStatus();
      case Op::RESULT:
        REQUIRE(operands == Types{type} && is_among(setting.results), "there is no such result");
        return absl::OkStatus();
      case Op::REDUCE:
        return CheckReduce(op, operands, setting.loop);
      case Op::REDUCE_RESULT: {
        REQUIRE(operands.size() == 1, "there is no such reduction");
        const Op& reduce = program.ops(op.operands(0));
        REQUIRE(
            reduce.code() == Op::REDUCE && op.immediate() < reduce.operands_size() / 2 &&
                program.ops(reduce.operands(static_cast<int>(op.immediate()))).type() == op.type(),
            "there is no such reduction");
        return absl::OkStatus();
      }
      default:
        REQUIRE(IsWellTyped(op, operands),
                absl::StrCat(Op::Code_Name(op.code()), " does not take these types"));
        return absl::OkStatus();
    }
  }

  absl::Status CheckReduce(const Op& op, const Types& operands, const Loop* loop) const {
    const Types values(operands.begin(), operands.begin() + std::ssize(operands) / 2);
    REQUIRE(loop != nullptr && loop->reduced_dims() > 0 &&
                op.immediate() < loop->combiners_size() && !values.empty() &&
                values[0] == TypeOf(op) &&
                absl::c_equal(values, std::span(operands).subspan(values.size())),
            "a reduction is out of place");
    return CheckProgram(loop->combiners(static_cast<int>(op.immediate())),
                        {.arguments = operands, .results = values});
  }

  absl::Status CheckView(const Op& op, std::span<const ElementType> indices,
                         const Setting& setting) const {
    const View& view = op.view();
    REQUIRE(setting.sizes != nullptr && view.strides_size() == setting.sizes->size() &&
                std::ssize(indices) == view.indices_size() && indices.size() <= kMaxRank &&
                absl::c_all_of(indices, IsInteger),
            "a view does not match its kernel");
    int64_t elements = kMaxPoints;
    if (TouchesMemory(op)) {
      RETURN_IF_ERROR(CheckAccess(view.buffer(), WritesMemory(op)));
      elements = executable_.buffers(view.buffer()).bytes() / ByteWidth(TypeOf(op));
    }
    absl::int128 lowest = view.offset();
    absl::int128 highest = view.offset();
    const auto extend = [&](int64_t limit, int64_t stride) {
      (stride < 0 ? lowest : highest) += absl::int128(limit) * stride;
      return limit >= 0 && limit <= kMaxPoints && stride >= -kMaxPoints && stride <= kMaxPoints;
    };
    bool sane = true;
    for (int d = 0; sane && d < view.strides_size(); ++d) {
      sane = extend(setting.sizes->Get(d) - 1, view.strides(d));
    }
    for (const View::Index& index : view.indices())
      sane = sane && extend(index.limit(), index.stride());
    REQUIRE(sane && lowest >= 0 && highest < elements, "a view reaches outside its buffer");
    return absl::OkStatus();
  }

  const Executable& executable_;
  std::vector<bool> writable_;
  // For each loop or conditional that has begun, its latest step.
  std::vector<Control::Kind> open_;
};

}  // namespace

absl::Status Validate(const Executable& executable) { return Validator(executable).Run(); }

}  // namespace systola::isa
