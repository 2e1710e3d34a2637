#include "service/base/buffer.h"

#include <sys/mman.h>

namespace grokd {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;

void PreferHugePages(void* block, size_t bytes) {
  std::align(kHugePageBytes, 1, block, bytes);
  madvise(block, bytes - bytes % kHugePageBytes, MADV_HUGEPAGE);
}

}  // namespace

void Buffer::Grow(size_t bytes) {
  capacity_ = std::max(size_ + bytes + kPaddingBytes, 2 * capacity_);
  auto grown = std::make_unique_for_overwrite<char[]>(capacity_);
  // Faulting in a fresh block by small pages would take longer than filling it.
  if (capacity_ >= kLargestReusedBytes) PreferHugePages(grown.get(), capacity_);
  std::copy_n(data_.get(), size_, grown.get());
  data_ = std::move(grown);
}

}  // namespace grokd
