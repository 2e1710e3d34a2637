#ifndef SERVICE_STORE_LOG_COMPRESSION_H_
#define SERVICE_STORE_LOG_COMPRESSION_H_

#include <cstddef>

#include "absl/strings/string_view.h"
#include "service/base/buffer.h"
#include "service/store/sql/connection.h"

namespace grokd::store {

// One zstd frame, with a checksum.
Buffer Compress(absl::string_view bytes);

// What a frame says that it holds. If it is damaged, that can be anything.
size_t DecompressedSize(absl::string_view frame);

// Appends a frame's contents to `out`, or reports damage to its `source`.
void Decompress(absl::string_view frame, Buffer& out, Connection& source);

}  // namespace grokd::store

#endif  // SERVICE_STORE_LOG_COMPRESSION_H_
