#ifndef SERVICE_BASE_BUFFER_H_
#define SERVICE_BASE_BUFFER_H_

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/strings/string_view.h"

namespace grokd {

// The allocator is set to keep freed blocks up to this size, and to map larger
// ones afresh.
inline constexpr size_t kLargestReusedBytes = 8 << 20;

// Growable bytes for hot paths. Unlike std::string, it can be written in place
// without being zeroed first, and appending is inlined.
class Buffer {
 public:
  // This many bytes past the end may be read, as vectorised parsers do.
  static constexpr size_t kPaddingBytes = 64;

  Buffer() = default;
  Buffer(Buffer&& other) noexcept { Swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    Swap(other);
    return *this;
  }
  ~Buffer() = default;

  // Returns the end, with room for `bytes` after it. Write, then call Commit.
  char* Reserve(size_t bytes) {
    if (size_ + bytes + kPaddingBytes > capacity_) Grow(bytes);
    return data_.get() + size_;
  }
  void Commit(const char* end) { size_ = end - data_.get(); }

  void Append(absl::string_view bytes) {
    Commit(std::copy(bytes.begin(), bytes.end(), Reserve(bytes.size())));
  }
  void Clear() { size_ = 0; }

  absl::string_view view() const { return {data_.get(), size_}; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  struct Free {
    void operator()(char* block) const { std::free(block); }
  };

  void Grow(size_t bytes);

  void Swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  std::unique_ptr<char, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace grokd

#endif  // SERVICE_BASE_BUFFER_H_
