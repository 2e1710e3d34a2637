#include "service/base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace grokd {
namespace {

// Advice for part of a mapping would split it, and keep it from being moved.
void PreferHugePages(char* block, size_t bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(block) % getpagesize();
  madvise(block - lead, lead + bytes, MADV_HUGEPAGE);
}

}  // namespace

// realloc moves a large block by remapping its pages, and copies nothing.
void Buffer::Grow(size_t bytes) {
  capacity_ = std::max(size_ + bytes + kPaddingBytes, 2 * capacity_);
  data_.reset(static_cast<char*>(std::realloc(data_.release(), capacity_)));
  if (data_ == nullptr) std::abort();
  // Faulting in a fresh block by small pages would take longer than filling it.
  if (capacity_ >= kLargestReusedBytes) PreferHugePages(data_.get(), capacity_);
}

}  // namespace grokd
