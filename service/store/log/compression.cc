#include "service/store/log/compression.h"

#include <cstdlib>
#include <memory>

#include "zstd.h"

namespace grokd::store {
namespace {

// A negative level finds repeats but builds no tables of entropy, which for few
// bytes would take most of the time.
int LevelFor(size_t bytes) { return bytes < 2048 ? -1 : 1; }

// Far above any batch. A damaged frame can claim any size.
constexpr size_t kMaxContentBytes = 1 << 30;

}  // namespace

Buffer Compress(absl::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>
      context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel,
                         LevelFor(bytes.size()));
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  Buffer frame;
  const size_t bound = ZSTD_compressBound(bytes.size());
  char* out = frame.Reserve(bound);
  const size_t size =
      ZSTD_compress2(context.get(), out, bound, bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) std::abort();  // Only when out of memory.
  frame.Commit(out + size);
  return frame;
}

size_t DecompressedSize(absl::string_view frame) {
  return ZSTD_getFrameContentSize(frame.data(), frame.size());
}

void Decompress(absl::string_view frame, Buffer& out, Connection& source) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>
      context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (const size_t size = DecompressedSize(frame); size <= kMaxContentBytes) {
    char* end = out.Reserve(size);
    if (ZSTD_decompressDCtx(context.get(), end, size, frame.data(),
                            frame.size()) == size) {
      out.Commit(end + size);
      return;
    }
  }
  source.ReportDamage("a batch of events cannot be decoded");
}

}  // namespace grokd::store
