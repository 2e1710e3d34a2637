#include "service/events/view.h"

#include <algorithm>
#include <string>
#include <utility>

#include "service/base/buffer.h"
#include "service/base/text.h"
#include "service/base/wire.h"
#include "service/events/cut.h"

namespace grokd::events {
namespace {

using v1::Event;

// The field number of `events` in v1::EventsResponse.
constexpr int kEventsField = 1;

// Room for an event's tags, sizes and sequence.
constexpr size_t kFramingBytes = 4 * wire::kMaxVarintBytes;

bool IsDelta(const Entry& typed) {
  const int kind = wire::FirstField(typed.body);
  return kind == Event::kTextDeltaFieldNumber ||
         kind == Event::kThoughtDeltaFieldNumber ||
         kind == Event::kToolOutputFieldNumber;
}

// A stamp is a `time`, which is under 128 bytes, and a `turn` unless that is 0.
int TurnOf(absl::string_view stamp) {
  const size_t before =
      stamp.size() < 2 ? 0 : 3 + static_cast<uint8_t>(stamp[1]);
  const char* next = absl::ClippedSubstr(stamp, before).begin();
  return static_cast<int>(wire::ReadVarint(next, stamp.end()));
}

class PageBuilder {
 public:
  // Each page is written into one allocation of about the right size.
  explicit PageBuilder(size_t expected_bytes)
      : expected_bytes_(expected_bytes) {}

  void AddTyped(const Entry& entry) {
    if (entry.body.size() > kMaxPayloadBytes) [[unlikely]] {
      Event event = ToEvent(entry);
      CutEvent(event);
      AddCut(entry, event);
      return;
    }
    End(entry, Copy({entry.body}, Begin(entry, entry.body.size())));
  }

  void AddLine(const Entry& entry, bool is_utf8) {
    const absl::string_view line = entry.body;
    if (line.size() > kMaxPayloadBytes) [[unlikely]] {
      Event event = EnvelopeOf(entry);
      event.set_truncated(true);
      if (is_utf8) {
        event.set_raw(std::string(Head(line, kMaxPayloadBytes)));
      } else {
        event.set_raw_bytes(line.data(), kMaxPayloadBytes);
      }
      AddCut(entry, event);
      return;
    }
    const int field =
        is_utf8 ? Event::kRawFieldNumber : Event::kRawBytesFieldNumber;
    char* out = Begin(entry, wire::FieldSize(field, line.size()));
    out = wire::WriteHeader(field, line.size(), out);
    End(entry, Copy({line}, out));
  }

  std::vector<Page> Finish(int64_t last) && {
    ClosePage(last);
    return std::move(pages_);
  }

 private:
  // Writes all of an event but its last `body_size` bytes.
  char* Begin(const Entry& entry, size_t body_size) {
    const size_t size =
        1 + wire::VarintSize(entry.sequence) + entry.stamp.size() + body_size;
    if (page_.empty()) [[unlikely]] {
      page_.Reserve(std::min(expected_bytes_, kPageBytes + kPageBytes / 8));
    }
    char* out = page_.Reserve(kFramingBytes + size);
    out = wire::WriteHeader(kEventsField, size, out);
    out = wire::WriteVarint(wire::VarintTag(Event::kSequenceFieldNumber), out);
    out = wire::WriteVarint(entry.sequence, out);
    return Copy({entry.stamp}, out);
  }

  void End(const Entry& entry, const char* end) {
    page_.Commit(end);
    if (entry.stamp.data() != stamp_) NoteStamp(entry.stamp);
    if (page_.size() >= kPageBytes) ClosePage(entry.sequence);
  }

  void NoteStamp(absl::string_view stamp) {
    const int turn = TurnOf(stamp);
    turn_ = std::exchange(stamp_, stamp.data()) == nullptr || turn == turn_
                ? turn
                : 0;
  }

  void AddCut(const Entry& entry, const Event& event) {
    truncated_ = true;
    const std::string bytes = event.SerializeAsString();
    char* out = page_.Reserve(kFramingBytes + bytes.size());
    out = wire::WriteHeader(kEventsField, bytes.size(), out);
    End(entry, std::ranges::copy(bytes, out).out);
  }

  void ClosePage(int64_t cursor) {
    const absl::string_view bytes = page_.view();
    pages_.push_back(
        {absl::MakeCordFromExternal(bytes, [owner = std::move(page_)] {}),
         cursor, turn_, std::exchange(truncated_, false)});
    stamp_ = nullptr;
    page_ = Buffer();
  }

  const size_t expected_bytes_;
  Buffer page_;
  const char* stamp_ = nullptr;  // That of the page's last event.
  int turn_ = 0;
  bool truncated_ = false;
  std::vector<Page> pages_;
};

}  // namespace

void Page::Append(Page next) {
  cursor = next.cursor;
  if (next.events.empty()) return;
  turn = events.empty() || turn == next.turn ? next.turn : 0;
  truncated |= next.truncated;
  events.Append(std::move(next.events));
}

std::vector<Page> Render(BatchView batch, View view, int64_t cursor,
                         int64_t last) {
  if (!view.lines) batch.lines = {};
  const bool all_utf8 = IsUtf8(batch.lines);
  PageBuilder builder(batch.records.size() + batch.lines.size() +
                      (last - cursor) * kFramingBytes);
  ForEachEntry(
      batch,
      [&](const Entry& line) {
        if (line.sequence <= cursor) return;
        builder.AddLine(line, all_utf8 || IsUtf8(line.body));
      },
      [&](const Entry& typed) {
        if (typed.sequence <= cursor || !view.typed) return;
        if (view.deltas || !IsDelta(typed)) builder.AddTyped(typed);
      });
  return std::move(builder).Finish(last);
}

}  // namespace grokd::events
