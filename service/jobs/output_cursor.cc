#include "service/jobs/output_cursor.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/strip.h"
#include "service/base/text.h"
#include "service/process/job_output.h"

namespace grokd::jobs {
namespace {

constexpr int64_t kDefaultMaxBytes = 1 << 20;
constexpr int64_t kPieceBytes = 256 << 10;
constexpr size_t kMaxPiecesAtOnce = 256;
constexpr int64_t kMaxCharacterBytes = 4;

constexpr std::array<v1::OutputStream, 2> kStreams = {v1::OUTPUT_STREAM_STDOUT,
                                                      v1::OUTPUT_STREAM_STDERR};

// Lines are sought in a window at the end, which grows until it has enough.
constexpr int64_t kFirstWindowBytes = 4 << 10;

// Where the last `count` lines begin, if `text` has a line before them.
std::optional<size_t> FindLastLines(absl::string_view text, int count) {
  if (count == 0) return text.size();
  text = absl::StripSuffix(text, "\n");
  for (; count > 0; --count) {
    const size_t newline = text.rfind('\n');
    if (newline == absl::string_view::npos) return std::nullopt;
    text = text.substr(0, newline);
  }
  return text.size() + 1;
}

}  // namespace

OutputCursor::OutputCursor(Path folder, const v1::ReadJobOutputRequest& request)
    : folder_(std::move(folder)),
      offsets_{request.stdout_offset(), request.stderr_offset()} {
  const int64_t max_bytes =
      request.max_bytes() == 0 ? kDefaultMaxBytes : request.max_bytes();
  for (const size_t stream : {0, 1}) {
    if (request.stream() == kStreams[1 - stream]) continue;
    if (request.has_tail_lines()) {
      offsets_[stream] =
          StartOfLastLines(stream, request.tail_lines(), max_bytes);
    }
    bytes_left_[stream] = request.follow() ? INT64_MAX : max_bytes;
  }
}

int64_t OutputCursor::StartOfLastLines(size_t stream, int count,
                                       int64_t max_bytes) const {
  for (int64_t window = kFirstWindowBytes;; window *= 4) {
    const process::OutputRange tail =
        process::ReadOutputTail(folder_, stream, std::min(window, max_bytes));
    if (const auto start = FindLastLines(tail.bytes, count)) {
      return tail.offset + static_cast<int64_t>(*start);
    }
    if (tail.offset == 0) return 0;
    if (std::ssize(tail.bytes) < window) {
      return tail.end() - std::ssize(FromWholeCharacter(tail.bytes));
    }
  }
}

std::vector<OutputCursor::Piece> OutputCursor::Next(bool job_is_running) {
  const process::OutputOrder order(folder_);
  std::array<bool, 2> has_ended{};
  const auto place = [&](size_t stream) {
    return has_ended[stream] || bytes_left_[stream] == 0 ? INT64_MAX
                                                         : offsets_[stream];
  };
  std::vector<Piece> pieces;
  int64_t bytes = 0;
  while (pieces.size() < kMaxPiecesAtOnce && bytes < kPieceBytes) {
    const auto sizes = order.SizesOfNext({place(0), place(1)});
    // Where the order is not known, the streams take turns.
    const size_t stream =
        sizes[1 - last_stream_] > 0 ? 1 - last_stream_ : last_stream_;
    if (sizes[stream] == 0) break;
    std::optional<Piece> piece = Read(stream, sizes[stream], job_is_running);
    has_ended[stream] = !piece;
    if (!piece) continue;
    last_stream_ = stream;
    bytes += std::ssize(piece->text()) + std::ssize(piece->data());
    pieces.push_back(*std::move(piece));
  }
  return pieces;
}

std::optional<OutputCursor::Piece> OutputCursor::Read(size_t stream,
                                                      int64_t size,
                                                      bool job_is_running) {
  const int64_t wanted = std::min(
      {size + kMaxCharacterBytes - 1, kPieceBytes, bytes_left_[stream]});
  process::OutputRange range =
      process::ReadOutput(folder_, stream, offsets_[stream], wanted);
  const auto is_whole = [&](int64_t end) {
    const absl::string_view start(range.bytes.data(), end);
    return std::ssize(WholeCharacters(start)) == end;
  };
  while (size < std::ssize(range.bytes) && !is_whole(size)) ++size;
  if (size < std::ssize(range.bytes)) {
    range.bytes.resize(size);
  } else if (job_is_running || std::ssize(range.bytes) == wanted) {
    range.bytes.resize(WholeCharacters(range.bytes).size());
  }
  if (range.bytes.empty()) return std::nullopt;

  Piece piece;
  piece.set_stream(kStreams[stream]);
  piece.set_skipped_bytes(range.offset - offsets_[stream]);
  piece.set_next_offset(range.end());
  offsets_[stream] = range.end();
  bytes_left_[stream] -= std::ssize(range.bytes);
  if (IsUtf8(range.bytes)) {
    piece.set_text(std::move(range.bytes));
  } else {
    piece.set_data(std::move(range.bytes));
  }
  return piece;
}

}  // namespace grokd::jobs
