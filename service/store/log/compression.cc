#include "service/store/log/compression.h"

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "absl/strings/strip.h"
#include "xxhash.h"
#include "zstd.h"

namespace grokd::store {
namespace {

// A negative level finds repeats but builds no tables of entropy, which for few
// bytes would take most of the time.
int LevelFor(size_t bytes) { return bytes < 2048 ? -1 : 1; }

// Far above any batch. A damaged frame can claim any size.
constexpr size_t kMaxContentBytes = 1 << 30;

// A prefix must fit in one block, and no block may be larger than the window,
// which is at least as large as this for a text that is.
constexpr size_t kMaxPrefixBytes = ZSTD_BLOCKSIZE_MAX;

thread_local const Precompressed* in_use = nullptr;

// A bare frame has neither the size of its contents nor a checksum.
Buffer MakeFrame(absl::string_view bytes, bool is_bare) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>
      context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel,
                         LevelFor(bytes.size()));
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, is_bare ? 0 : 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_contentSizeFlag,
                         is_bare ? 0 : 1);
  Buffer frame;
  const size_t bound = ZSTD_compressBound(bytes.size());
  char* out = frame.Reserve(bound);
  const size_t size =
      ZSTD_compress2(context.get(), out, bound, bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) std::abort();  // Only when out of memory.
  frame.Commit(out + size);
  return frame;
}

void AppendLittleEndian(uint64_t number, int bytes, Buffer& out) {
  char* next = out.Reserve(bytes);
  for (; bytes > 0; --bytes, number >>= 8) *next++ = static_cast<char>(number);
  out.Commit(next);
}

// The frame of `bytes`, from the bare frame of all that follows their `prefix`.
// The prefix becomes a raw block, which changes none of the decoder's state.
// RFC 8878, section 3.1.1, has the layout.
Buffer JoinFrame(absl::string_view bytes, absl::string_view prefix,
                 absl::string_view bare) {
  constexpr size_t kWindowOffset = 5;  // After the magic number and the flags.
  constexpr uint8_t kHasLongSizeAndChecksum = 0xC4;
  constexpr int kBlockSizeShift = 3;  // Zeros below it mean raw, and not last.
  Buffer frame;
  AppendLittleEndian(ZSTD_MAGICNUMBER, 4, frame);
  AppendLittleEndian(kHasLongSizeAndChecksum, 1, frame);
  frame.Append(bare.substr(kWindowOffset, 1));
  AppendLittleEndian(bytes.size(), 8, frame);
  AppendLittleEndian(prefix.size() << kBlockSizeShift, 3, frame);
  frame.Append(prefix);
  frame.Append(bare.substr(kWindowOffset + 1));
  AppendLittleEndian(XXH64(bytes.data(), bytes.size(), 0), 4, frame);
  return frame;
}

}  // namespace

Buffer Compress(absl::string_view bytes) {
  absl::string_view prefix = bytes;
  if (in_use != nullptr && !in_use->text_.empty() &&
      absl::ConsumeSuffix(&prefix, in_use->text_.view()) &&
      prefix.size() <= kMaxPrefixBytes) {
    return JoinFrame(bytes, prefix, in_use->frame_.view());
  }
  return MakeFrame(bytes, /*is_bare=*/false);
}

Precompressed::Use::Use(const Precompressed& text) { in_use = &text; }

Precompressed::Use::~Use() { in_use = nullptr; }

Precompressed::Precompressed(absl::string_view text) {
  if (text.size() < kMaxPrefixBytes) return;
  text_.Append(text);
  frame_ = MakeFrame(text, /*is_bare=*/true);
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
