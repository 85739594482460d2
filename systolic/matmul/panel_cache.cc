#include "systolic/matmul/panel_cache.h"

#include <atomic>

#include "tensor/shape.h"

namespace systola {
namespace {

// Decoding streams every weight, and on small pages it waits for the TLB.
int64_t InWholeHugePages(int64_t bytes) {
  return 2 * bytes > kHugePage ? RoundUp(bytes, kHugePage) : bytes;
}

// It has a count of its own, so that weak pointers to it expire before the storage is reused.
std::shared_ptr<const Buffer> Lease(const std::shared_ptr<Buffer>& storage) {
  return {std::make_shared<std::shared_ptr<Buffer>>(storage), storage.get()};
}

}  // namespace

const std::byte* PanelCache::Get(Buffer& source, const std::string& key, int64_t bytes,
                                 absl::FunctionRef<void(std::byte*)> pack) {
  const uint64_t version = source.version();
  if (version == version_) return panels_->data();
  version_ = 0;
  panels_ = source.FindDerived(key);
  if (panels_ == nullptr) {
    if (storage_.use_count() != 1) storage_ = std::make_shared<Buffer>(InWholeHugePages(bytes));
    // Its last reader may have been on another thread.
    std::atomic_thread_fence(std::memory_order_acquire);
    pack(storage_->mutable_data());
    panels_ = Lease(storage_);
    source.StoreDerived(key, panels_);
  }
  version_ = version;
  return panels_->data();
}

}  // namespace systola
