#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace systola {

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kHugePage = 2 << 20;

// Bytes in host memory, with a cache of what has been derived from them (packed weights).
class Buffer {
 public:
  // Writable, aligned to a cache line, and not initialised. Throws std::bad_alloc.
  explicit Buffer(size_t size);
  // Read-only bytes that `owner` keeps alive, such as part of a mapped file. Need not be aligned.
  Buffer(std::string_view bytes, std::shared_ptr<const void> owner);

  size_t size() const { return size_; }
  bool writable() const { return writable_; }
  const std::byte* data() const { return data_; }
  // Counts as a write: it gives a new version and empties the cache. Only if writable().
  std::byte* mutable_data();

  // Never shared by two buffers, or by one buffer before and after a write.
  uint64_t version();

  // What was stored under `key` since the last write, or null. The buffer keeps only the latest
  // alive itself, and the others last while someone uses them.
  std::shared_ptr<const Buffer> FindDerived(const std::string& key);
  void StoreDerived(const std::string& key, std::shared_ptr<const Buffer> derived);

 private:
  std::shared_ptr<const void> owner_;
  std::byte* data_;
  size_t size_;
  bool writable_;
  std::mutex mutex_;      // Guards what follows from concurrent readers.
  uint64_t version_ = 0;  // 0 until someone asks, which keeps repeated writes cheap.
  std::map<std::string, std::weak_ptr<const Buffer>> derived_;
  std::shared_ptr<const Buffer> latest_derived_;
};

}  // namespace systola
