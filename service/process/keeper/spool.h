#ifndef SERVICE_PROCESS_KEEPER_SPOOL_H_
#define SERVICE_PROCESS_KEEPER_SPOOL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace grokd::process {

// The part of a program's output that the service may not have stored yet. It
// is in memory, so that streaming never waits for the disk.
class Spool {
 public:
  void Append(std::string_view bytes) {
    bytes_ += bytes;
    if (end() - start_ > kMaxBytes) DropBefore(end() - kMaxBytes);
  }

  // The next bytes to send, which now count as sent.
  std::string_view TakeUnsent(size_t max_bytes) {
    const std::string_view bytes =
        std::string_view(bytes_).substr(sent_ - base_, max_bytes);
    sent_ += std::ssize(bytes);
    return bytes;
  }

  // Makes all that is kept count as unsent, and returns where that begins.
  int64_t Rewind() { return sent_ = start_; }

  // It drops nothing that has not been sent.
  void DropBefore(int64_t offset) {
    start_ = std::clamp(offset, start_, sent_);
    // Moving the rest is put off until it is the smaller part.
    if (start_ - base_ < end() - start_) return;
    bytes_.erase(0, start_ - base_);
    base_ = start_;
    if (bytes_.empty()) bytes_.shrink_to_fit();
  }

  int64_t unsent_bytes() const { return end() - sent_; }

 private:
  // The service stores whole lines, cuts one at 64 MiB, and stops reading when
  // it is a few MiB ahead of its disk. So only a longer line can be more.
  static constexpr int64_t kMaxBytes = 96 << 20;

  int64_t end() const { return base_ + std::ssize(bytes_); }

  std::string bytes_;
  // Offsets in the whole output: of `bytes_`, of what is kept, and of what is
  // to be sent next.
  int64_t base_ = 0;
  int64_t start_ = 0;
  int64_t sent_ = 0;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_SPOOL_H_
