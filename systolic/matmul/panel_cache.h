#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "tensor/buffer.h"

namespace systola {

// One kernel's packed copy of a read-only operand. The copy is kept with the operand's buffer,
// where other kernels find it too.
class PanelCache {
 public:
  // What `source` holds under `key`. If nothing, `pack` first fills that many bytes.
  const std::byte* Get(Buffer& source, const std::string& key, int64_t bytes,
                       absl::FunctionRef<void(std::byte*)> pack);

 private:
  uint64_t version_ = 0;
  std::shared_ptr<const Buffer> panels_;
  // Fresh pages cost more than packing, so it is reused once nobody can find it any more.
  std::shared_ptr<Buffer> storage_;
};

}  // namespace systola
