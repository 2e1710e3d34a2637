#include "service/process/frames.h"

#include <unistd.h>

#include <cerrno>
#include <memory>

namespace grokd::process {
namespace {

// Empties a buffer, and frees one that an unusual message has made large.
void Reset(std::string& buffer) {
  if (buffer.capacity() > 4 * kReadBytes) std::string().swap(buffer);
  buffer.clear();
}

}  // namespace

void Outbox::AddFrame(FrameType type, std::string_view head,
                      std::string_view rest) {
  Add(BytesOf(
      FrameHeader{type, static_cast<uint32_t>(head.size() + rest.size())}));
  Add(head);
  Add(rest);
}

bool Outbox::Flush(int fd) {
  if (empty()) return true;
  const ssize_t count = write(fd, &bytes_[sent_], bytes_.size() - sent_);
  const bool has_failed = count < 0 && errno != EAGAIN;
  if (count > 0) sent_ += count;
  if (has_failed || sent_ == bytes_.size()) {
    Reset(bytes_);
    sent_ = 0;
  }
  return !has_failed;
}

bool Inbox::Read(int fd, const Sink& sink) {
  const std::optional<std::string_view> read = ReadSome(fd);
  if (!read) return false;
  const bool continues = !partial_.empty();
  if (continues) partial_ += *read;
  std::string_view bytes = continues ? partial_ : *read;
  while (true) {
    std::string_view rest = bytes;
    const std::optional<FrameHeader> header = TakeRecord<FrameHeader>(rest);
    if (header && header->size > max_frame_bytes_) return false;
    if (!header || rest.size() < header->size) break;
    sink(header->type, rest.substr(0, header->size));
    bytes = rest.substr(header->size);
  }
  if (bytes.empty()) {
    Reset(partial_);
  } else if (continues) {
    partial_.erase(0, partial_.size() - bytes.size());
  } else {
    partial_ = bytes;
  }
  return true;
}

std::optional<std::string_view> ReadSome(int fd) {
  thread_local const auto buffer =
      std::make_unique_for_overwrite<char[]>(kReadBytes);
  const ssize_t count = read(fd, buffer.get(), kReadBytes);
  if (count > 0) return std::string_view(buffer.get(), count);
  if (count < 0 && errno == EAGAIN) return std::string_view();
  return std::nullopt;
}

}  // namespace grokd::process
