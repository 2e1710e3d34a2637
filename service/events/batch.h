// A run of events, in the form in which they are stored.
//
// A batch is two columns. `lines` is the CLI's output, verbatim; each line is
// an event. `records` is a list of
//
//   varint   how many lines come between the previous record and this one
//   varint   the size of the rest
//   bytes    fields of an encoded v1::Event
//
// A record that begins with `time` is a stamp: the time and turn of the events
// that follow. An empty one only counts lines. Any other is a typed event.
//
// Sequence numbers are positions, so a batch is built before it is known where
// in the log it will land, and joining two batches' columns gives a batch.

#ifndef SERVICE_EVENTS_BATCH_H_
#define SERVICE_EVENTS_BATCH_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grokd/v1/event.pb.h"
#include "service/base/buffer.h"
#include "service/base/wire.h"
#include "service/events/padded.h"
#include "service/store/log/stored_batch.h"

namespace grokd::events {

// A batch's bytes, which are padded as a Buffer is, and the sequence of its
// first event.
struct BatchView {
  absl::string_view records;
  absl::string_view lines;
  int64_t first = 1;
};

// Builds a batch. Call Stamp first and Close last.
class Batch {
 public:
  Batch() = default;
  // A closed batch, from the columns that the store has.
  Batch(Buffer records, Buffer lines, int64_t events)
      : records_(std::move(records)),
        lines_(std::move(lines)),
        events_(events) {}

  // Sets the time and turn of the events that follow.
  void Stamp(absl::Time time, int turn);

  // Copies whole lines, each with its newline, and returns the copy, which is
  // padded as a Buffer is. They become events one by one, through CountLine, so
  // that typed events can go between them.
  absl::string_view CopyLines(absl::string_view lines) {
    const size_t start = lines_.size();
    lines_.Append(lines);
    return lines_.view().substr(start);
  }
  void CountLine() {
    ++uncounted_lines_;
    ++events_;
  }

  // Adds a typed event, which has no sequence, time or turn.
  void Add(const v1::Event& event);

  struct Text {
    int field = 0;
    absl::string_view bytes;
  };

  // Adds the event whose field `kind` is `body`, with `texts` as more of the
  // body's fields. They must be UTF-8: Add would take longer to check a large
  // one than all the rest of its translation takes.
  void AddWithTexts(int kind, const google::protobuf::MessageLite& body,
                    std::initializer_list<Text> texts);

  // Adds a `text_delta` or `thought_delta`, by its field number in v1::Event.
  void AddDelta(int field, Padded text) {
    const size_t delta_size =
        wire::FieldSize(v1::Delta::kTextFieldNumber, text.bytes.size());
    char* out = BeginRecord(wire::FieldSize(field, delta_size));
    out = wire::WriteHeader(field, delta_size, out);
    out =
        wire::WriteHeader(v1::Delta::kTextFieldNumber, text.bytes.size(), out);
    records_.Commit(Copy(text, out));
    ++events_;
  }

  void Close() {
    if (uncounted_lines_ > 0) records_.Commit(BeginRecord(0));
  }

  BatchView view(int64_t first = 1) const {
    return {records_.view(), lines_.view(), first};
  }
  int64_t events() const { return events_; }
  store::BatchColumns columns() const {
    return {records_.view(), lines_.view(), events_};
  }
  int64_t weight() const { return columns().weight(); }

 private:
  char* BeginRecord(size_t size) {
    char* out = records_.Reserve(2 * wire::kMaxVarintBytes + size);
    out = wire::WriteVarint(uncounted_lines_, out);
    uncounted_lines_ = 0;
    return wire::WriteVarint(size, out);
  }
  void AddRecord(const v1::Event& fields);

  Buffer records_;
  Buffer lines_;
  uint64_t uncounted_lines_ = 0;
  int64_t events_ = 0;
};

// One event of a batch, as bytes within it.
struct Entry {
  int64_t sequence = 0;
  absl::string_view stamp;  // The encoded `time` and `turn`.
  absl::string_view body;   // A line with no newline, or encoded typed fields.
};

// Calls `on_line` and `on_typed` with each Entry, in order. If `batch.lines` is
// empty, lines are skipped but still numbered.
template <typename OnLine, typename OnTyped>
void ForEachEntry(BatchView batch, OnLine on_line, OnTyped on_typed) {
  Entry entry{batch.first, batch.records.substr(0, 0)};
  const char* const end = batch.records.end();
  for (const char* next = batch.records.begin(); next != end;) {
    const int64_t after_lines =
        entry.sequence + static_cast<int64_t>(wire::ReadVarint(next, end));
    for (; entry.sequence < after_lines && !batch.lines.empty();
         ++entry.sequence) {
      entry.body = batch.lines.substr(0, batch.lines.find('\n'));
      batch.lines = absl::ClippedSubstr(batch.lines, entry.body.size() + 1);
      on_line(entry);
    }
    entry.sequence = after_lines;

    const uint64_t size = wire::ReadVarint(next, end);
    entry.body = {next, std::min<size_t>(size, end - next)};
    next += entry.body.size();
    if (entry.body.empty()) continue;
    if (wire::FirstField(entry.body) == v1::Event::kTimeFieldNumber) {
      entry.stamp = entry.body;
    } else {
      on_typed(entry);
      ++entry.sequence;
    }
  }
}

// An entry's sequence, time and turn.
v1::Event EnvelopeOf(const Entry& entry);

// A typed entry, whole.
v1::Event ToEvent(const Entry& entry);

}  // namespace grokd::events

#endif  // SERVICE_EVENTS_BATCH_H_
