// Messages on a keeper's sockets: a type and a size, of four bytes each, and
// then that many bytes. Both ends are on one machine, so numbers and structs go
// as they are in memory.

#ifndef SERVICE_PROCESS_FRAMES_H_
#define SERVICE_PROCESS_FRAMES_H_

#include <cstddef>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "service/process/keeper_protocol.h"

namespace grokd::process {

struct FrameHeader {
  FrameType type{};
  uint32_t size = 0;
};

template <typename Record>
std::string_view BytesOf(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

// Removes a record from the start of `bytes`.
template <typename Record>
std::optional<Record> TakeRecord(std::string_view& bytes) {
  if (bytes.size() < sizeof(Record)) return std::nullopt;
  Record record;
  std::memcpy(&record, bytes.data(), sizeof record);
  bytes.remove_prefix(sizeof record);
  return record;
}

// Bytes that wait for room in a socket or pipe that does not block.
class Outbox {
 public:
  void Add(std::string_view bytes) { bytes_ += bytes; }
  // The frame holds `head` and then `rest`.
  void AddFrame(FrameType type, std::string_view head = {},
                std::string_view rest = {});

  // Writes as much as fits. If the reader has gone, it drops the rest and
  // returns false. SIGPIPE must be blocked or ignored.
  bool Flush(int fd);

  bool empty() const { return bytes_.empty(); }

 private:
  std::string bytes_;
  size_t sent_ = 0;
};

// Regroups what is read from a socket or file into frames.
class Inbox {
 public:
  using Sink = std::function<void(FrameType type, std::string_view bytes)>;

  explicit Inbox(size_t max_frame_bytes = UINT32_MAX)
      : max_frame_bytes_(max_frame_bytes) {}

  // Reads once, and gives `sink` each frame that is then whole. Returns false
  // at the end of the file, or for a frame that is too large.
  bool Read(int fd, const Sink& sink);

 private:
  size_t max_frame_bytes_;
  std::string partial_;
};

// Reads once, into a buffer that lasts until the next call. Nothing at the end
// of the file, and empty if there is nothing to read yet.
std::optional<std::string_view> ReadSome(int fd);

inline constexpr size_t kReadBytes = 256 << 10;

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_FRAMES_H_
