#include "tensor/buffer.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

namespace systola {
namespace {

std::shared_ptr<void> Allocate(size_t size) {
  const size_t alignment = size >= kHugePage ? kHugePage : kCacheLine;
  void* address = nullptr;
  if (posix_memalign(&address, alignment, size == 0 ? 1 : size) != 0) throw std::bad_alloc();
  // Streaming weights through 4 KiB pages is bound by TLB misses. Refusal is harmless.
  if (size >= kHugePage) madvise(address, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {address, std::free};
}

}  // namespace

Buffer::Buffer(size_t size) : size_(size), writable_(true) {
  std::shared_ptr<void> memory = Allocate(size);
  data_ = static_cast<std::byte*>(memory.get());
  owner_ = std::move(memory);
}

Buffer::Buffer(std::string_view bytes, std::shared_ptr<const void> owner)
    : owner_(std::move(owner)),
      data_(reinterpret_cast<std::byte*>(const_cast<char*>(bytes.data()))),
      size_(bytes.size()),
      writable_(false) {}

std::byte* Buffer::mutable_data() {
  if (version_ != 0) {
    version_ = 0;
    derived_.clear();
    latest_derived_.reset();
  }
  return data_;
}

uint64_t Buffer::version() {
  static std::atomic<uint64_t> last_version = 0;
  const std::scoped_lock lock(mutex_);
  if (version_ == 0) version_ = ++last_version;
  return version_;
}

std::shared_ptr<const Buffer> Buffer::FindDerived(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = derived_.find(key);
  return found == derived_.end() ? nullptr : found->second.lock();
}

void Buffer::StoreDerived(const std::string& key, std::shared_ptr<const Buffer> derived) {
  version();  // So that the next write clears the entry.
  const std::scoped_lock lock(mutex_);
  derived_[key] = derived;
  latest_derived_ = std::move(derived);
}

}  // namespace systola
