#include "tensor/files/tensor_file.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "base/writable.h"
#include "tensor/files/formats.h"

namespace systola {
namespace {

enum class Format : uint8_t { kSafetensors, kNpz, kNpy };

absl::Status UnknownFormat(std::string_view bytes, const std::string& place) {
  if (bytes.empty()) return Damaged(place, "the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    return Error(place, ": error: this is a Git LFS pointer, not the tensors that it stands for",
                 "\nhint: run `git lfs pull` in its repository");
  }
  const bool is_pickle = bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
  return Error(place, ": error: ", is_pickle ? "this is a Python pickle, " : "this is ",
               "not a .safetensors, .npy or .npz file",
               "\nhint: save the arrays with numpy.savez or safetensors' save_file");
}

absl::StatusOr<NamedTensors> ParseAnyFormat(const FileBytes& file, const std::string& place) {
  if (IsNpy(file.bytes)) {
    ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(file, place));
    return NamedTensors{{"", std::move(tensor)}};
  }
  if (IsNpz(file.bytes)) return ParseNpz(file, place);
  if (IsSafetensors(file.bytes)) return ParseSafetensors(file, place);
  return UnknownFormat(file.bytes, place);
}

// Kernels rely on a pred being 0 or 1, while NumPy takes any other byte for true.
void NormalizePred(Tensor& tensor) {
  if (std::ranges::all_of(tensor.bytes(), [](char byte) { return byte == 0 || byte == 1; })) return;
  for (std::byte& byte : std::span(tensor.mutable_data(), tensor.element_count())) {
    if (byte != std::byte{0}) byte = std::byte{1};
  }
}

absl::StatusOr<Format> FormatFor(const std::string& path, std::span<const Shape> shapes) {
  if (absl::EndsWithIgnoreCase(path, ".npz")) return Format::kNpz;
  if (absl::EndsWithIgnoreCase(path, ".npy")) {
    if (shapes.size() == 1) return Format::kNpy;
    return Error(path, ": error: a .npy file holds one array, but there are ", shapes.size(),
                 "\nhint: write a .npz or .safetensors file");
  }
  if (!absl::EndsWithIgnoreCase(path, ".safetensors")) {
    return Error(path, ": error: the extension names no tensor format",
                 "\nhint: end the name in .safetensors, .npz or .npy");
  }
  if (std::ranges::find(shapes, ElementType::kC128, &Shape::type) != shapes.end()) {
    return Error(path, ": error: safetensors cannot hold c128\nhint: write a .npz file");
  }
  return Format::kSafetensors;
}

}  // namespace

absl::StatusOr<NamedTensors> ParseTensors(const FileBytes& file, const std::string& place) {
  ASSIGN_OR_RETURN(NamedTensors tensors, ParseAnyFormat(file, place));
  for (NamedTensor& named : tensors) {
    if (named.tensor.type() == ElementType::kPred) NormalizePred(named.tensor);
  }
  return tensors;
}

absl::StatusOr<NamedTensors> ReadTensors(const std::string& path) {
  ASSIGN_OR_RETURN(const FileBytes file, ReadFile(path));
  return ParseTensors(file, path);
}

absl::Status WriteTensors(const std::string& path, std::span<const NamedTensor> tensors) {
  std::vector<Shape> shapes;
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    if (!names.insert(name).second) {
      return Error(path, ": error: two tensors are named '", name, "'\nhint: rename one");
    }
    shapes.push_back(tensor.shape());
  }
  ASSIGN_OR_RETURN(const Format format, FormatFor(path, shapes));
  if (format == Format::kSafetensors) return WriteSafetensors(path, tensors);
  if (format == Format::kNpz) return WriteNpz(path, tensors);
  const std::string header = NpyHeader(tensors[0].tensor);
  return WriteFile(path, std::array<std::string_view, 2>{header, tensors[0].tensor.bytes()});
}

absl::Status CheckWritable(const std::string& path, std::span<const Shape> shapes) {
  RETURN_IF_ERROR(FormatFor(path, shapes).status());
  return CheckFileWritable(path);
}

absl::StatusOr<Tensor> TensorAs(const Tensor& tensor, ElementType wanted) {
  const ElementType stored = tensor.type();
  if (stored == wanted) return tensor;
  const bool is_narrow = IsArrayType(wanted) && BitWidth(wanted) < (IsFloat(wanted) ? 16 : 8);
  // Any narrow type may come as u8, because that is how NumPy's raw V1 reads.
  if (!is_narrow || (stored != ElementType::kU8 && stored != StandInType(wanted))) {
    return Error("its elements are ", Name(stored), ", not ", Name(wanted),
                 "; convert them before saving");
  }
  Tensor result = Tensor::Uninitialized(wanted, tensor.dims());
  std::byte* bytes = result.mutable_data();
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i) {
    const int64_t value = tensor.GetInteger(i);
    const int64_t wrapped = WrapInteger(wanted, value);
    const bool is_bit_pattern = stored == ElementType::kU8 && value >> BitWidth(wanted) == 0;
    if (wrapped != value && !is_bit_pattern) {
      return Error("its element ", i, " is ", value, ", which does not fit in ", Name(wanted));
    }
    bytes[i] = static_cast<std::byte>(wrapped);
  }
  return result;
}

}  // namespace systola
