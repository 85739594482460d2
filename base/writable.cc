#include "base/writable.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace systola {

absl::Status CheckFileWritable(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    return Error(path, ": error: cannot write: it is a folder\nhint: name a file");
  }
  if (std::filesystem::is_other(path, ignored)) return absl::OkStatus();  // A pipe or a device.
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  if (access(folder.c_str(), W_OK) == 0) return absl::OkStatus();
  return Error(path, ": error: cannot write: ", std::generic_category().message(errno),
               "\nhint: check that the folder exists and is writable");
}

}  // namespace systola
