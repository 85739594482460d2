#pragma once

#include <cstdint>
#include <utility>

#include "tensor/buffer.h"
#include "tensor/shape.h"

namespace systola {

// Hands out the parts of a scratch area, each from the start of a cache line.
class ScratchLayout {
 public:
  int64_t Take(int64_t bytes) { return std::exchange(end_, end_ + RoundUp(bytes, kCacheLine)); }
  int64_t bytes() const { return end_; }

 private:
  int64_t end_ = 0;
};

}  // namespace systola
