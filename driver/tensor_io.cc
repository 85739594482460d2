#include "driver/tensor_io.h"

#include <map>
#include <utility>

#include "absl/strings/ascii.h"

namespace systola {
namespace {

std::string NameRange(std::string_view prefix, size_t count) {
  if (count == 0) return "no arrays";
  return count == 1 ? absl::StrCat(prefix, 0) : absl::StrCat(prefix, "0 to ", prefix, count - 1);
}

}  // namespace

absl::StatusOr<std::vector<NamedTensor>> ReadNumbered(const std::string& path,
                                                      std::string_view prefix, size_t count) {
  ASSIGN_OR_RETURN(std::vector<NamedTensor> found, ReadTensors(path));
  const std::string hint = absl::StrCat("\nhint: the program takes ", NameRange(prefix, count));
  if (found.size() == 1 && found[0].name.empty() && count != 1) {
    return Error(path, ": error: a .npy file holds one array", hint,
                 ": repeat the flag for each parameter, or use a .npz or .safetensors file");
  }
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < count; ++i) {
    positions[absl::StrCat(prefix, i)] = positions[absl::StrCat("arr_", i)] = i;
    positions.emplace("", i);
  }
  std::vector<NamedTensor> ordered(count);
  for (NamedTensor& each : found) {
    const auto position = positions.find(absl::AsciiStrToLower(each.name));
    if (position == positions.end() || ordered[position->second].tensor.buffer() != nullptr) {
      return Error(path, ": error: the program has no place for the array '", each.name, "'", hint,
                   found.size() > count
                       ? "; JAX leaves out unused arguments unless jit has keep_unused=True"
                       : ": save the arrays under those names");
    }
    ordered[position->second] = std::move(each);
  }
  for (size_t i = 0; i < count; ++i) {
    if (ordered[i].tensor.buffer() != nullptr) continue;
    return Error(path, ": error: there is no array named ", prefix, i, hint);
  }
  return ordered;
}

absl::StatusOr<Tensor> Conform(const std::string& path, const NamedTensor& found,
                               const Shape& wanted, std::string_view hint) {
  absl::StatusOr<Tensor> tensor = TensorAs(found.tensor, wanted.type);
  if (tensor.ok() && tensor->dims() == wanted.dims) return tensor;
  const bool same_type = found.tensor.type() == wanted.type;
  return Error(path, ": error: ", found.name.empty() ? "the array" : found.name, " is ",
               ToString(found.tensor.shape()), ", but the program takes ", ToString(wanted),
               "\nhint: ", tensor.ok() || same_type ? hint : tensor.status().message());
}

absl::StatusOr<std::vector<Tensor>> ReadArguments(std::span<const std::string> paths,
                                                  std::span<const Shape> shapes) {
  const bool file_each = paths.size() > 1;
  if (file_each && paths.size() != shapes.size()) {
    return Error(
        "error: the program has ", shapes.size(), " parameters, but ", paths.size(),
        " input files were given\nhint: give one .npy file for each, or one .safetensors or "
        ".npz file with ",
        NameRange("arg", shapes.size()));
  }
  std::vector<Tensor> arguments;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::vector<NamedTensor> found,
                     ReadNumbered(path, "arg", file_each ? 1 : shapes.size()));
    for (const NamedTensor& each : found) {
      ASSIGN_OR_RETURN(Tensor argument, Conform(path, each, shapes[arguments.size()],
                                                "save the parameters in their order and shapes"));
      arguments.push_back(std::move(argument));
    }
  }
  return arguments;
}

absl::Status WriteResults(const std::string& path, std::span<const Tensor> results) {
  std::vector<NamedTensor> named;
  for (const Tensor& result : results) named.push_back({absl::StrCat("out", named.size()), result});
  return WriteTensors(path, named);
}

}  // namespace systola
