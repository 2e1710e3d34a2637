#ifndef SERVICE_STORE_LOG_COMPRESSION_H_
#define SERVICE_STORE_LOG_COMPRESSION_H_

#include <cstddef>

#include "absl/strings/string_view.h"
#include "service/base/buffer.h"
#include "service/store/sql/connection.h"

namespace grokd::store {

// One zstd frame, with a checksum.
Buffer Compress(absl::string_view bytes);

// A large text that is compressed before its transaction, so that other writes
// do not wait for that.
class Precompressed {
 public:
  // While one lives, Compress on its thread takes little time over bytes that
  // are a short prefix and then the text. Its frames are read as any others.
  class Use {
   public:
    explicit Use(const Precompressed& text);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();
  };

  Precompressed() = default;
  // Copies and compresses `text`, which blocks.
  explicit Precompressed(absl::string_view text);

 private:
  friend Buffer Compress(absl::string_view bytes);

  Buffer text_;
  Buffer frame_;
};

// What a frame says that it holds. If it is damaged, that can be anything.
size_t DecompressedSize(absl::string_view frame);

// Appends a frame's contents to `out`, or reports damage to its `source`.
void Decompress(absl::string_view frame, Buffer& out, Connection& source);

}  // namespace grokd::store

#endif  // SERVICE_STORE_LOG_COMPRESSION_H_
