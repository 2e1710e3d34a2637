#include "service/process/keeper/write_order.h"

#include <algorithm>
#include <utility>

namespace grokd::process {
namespace {

// The offsets at which a stream's writes end.
using Ends = std::vector<size_t>;

size_t Count(const WriteSignals& signals, size_t stream) {
  return std::ranges::count(signals, stream);
}

// Takes a packet of a whole page to be the start of a longer write.
Ends JoinPages(const Ends& packets, size_t page_bytes) {
  Ends writes;
  size_t start = 0;
  for (const size_t end : packets) {
    if (end - start != page_bytes || end == packets.back()) {
      writes.push_back(end);
    }
    start = end;
  }
  return writes;
}

Ends SplitLines(std::string_view bytes) {
  Ends lines;
  for (size_t end = 0; end < bytes.size();) {
    end = std::min(bytes.find('\n', end), bytes.size() - 1) + 1;
    lines.push_back(end);
  }
  return lines;
}

// Removes the first signal of `stream`, from number `first` on, that the same
// stream's follows at once, as happens when a writer waits for room.
void RemoveRepeat(WriteSignals& signals, size_t stream, size_t first) {
  size_t number = 0;
  for (auto at = signals.begin(); at + 1 < signals.end(); ++at) {
    if (*at == stream && number++ >= first && at[1] == stream) {
      signals.erase(at);
      return;
    }
  }
}

// Finds a stream's writes, and removes those of its signals that stand for
// none.
Ends MatchSignals(const PipeContents& pipe, size_t stream, size_t page_bytes,
                  bool has_last_signal, WriteSignals& signals) {
  const Ends& packets = pipe.packet_ends;
  if (packets.empty()) return {};
  Ends writes = Count(signals, stream) >= packets.size()
                    ? packets
                    : JoinPages(packets, page_bytes);
  const auto has_extra = [&] { return Count(signals, stream) > writes.size(); };

  // A writer has found the pipe full, and has not yet run again.
  const bool has_been_full =
      packets.size() >= pipe.capacity || packets.size() == pipe.earlier_room;
  if (has_extra() && has_been_full && has_last_signal) signals.pop_back();
  // One waited until the previous contents were removed.
  if (has_extra() && pipe.earlier_room < packets.size()) {
    const auto delayed =
        std::ranges::lower_bound(writes, packets[pipe.earlier_room]);
    RemoveRepeat(signals, stream, delayed - writes.begin());
  }
  if (!has_extra()) return writes;

  // Writes have run together. Most often each was one line.
  Ends lines = SplitLines(pipe.bytes);
  const size_t count = Count(signals, stream);
  if (lines.size() == count) return lines;
  // Or else the first signal is that of a write which has already been read.
  if (count == writes.size() + 1) {
    signals.erase(std::ranges::find(signals, stream));
    return writes;
  }
  return lines.size() > writes.size() ? lines : writes;
}

}  // namespace

std::vector<Stretch> OrderWrites(const std::array<PipeContents, 2>& pipes,
                                 WriteSignals signals, size_t page_bytes,
                                 std::array<bool, 2>& is_signal_due) {
  std::array<Ends, 2> writes;
  const int last = signals.empty() ? -1 : signals.back();
  for (const int stream : {0, 1}) {
    writes[stream] = MatchSignals(pipes[stream], stream, page_bytes,
                                  stream == last, signals);
  }
  for (const uint8_t stream : {0, 1}) {
    const size_t count = Count(signals, stream);
    is_signal_due[stream] = count < writes[stream].size();
    if (is_signal_due[stream]) {
      signals.insert(signals.end(), writes[stream].size() - count, stream);
    }
  }

  std::vector<Stretch> stretches;
  std::array<size_t, 2> writes_taken{};
  std::array<size_t, 2> bytes_taken{};
  for (const size_t stream : signals) {
    if (writes_taken[stream] == writes[stream].size()) continue;
    const size_t end = writes[stream][writes_taken[stream]++];
    size_t start = std::exchange(bytes_taken[stream], end);
    if (!stretches.empty() && stretches.back().stream == stream) {
      start -= stretches.back().bytes.size();
      stretches.pop_back();
    }
    stretches.push_back(
        {stream, pipes[stream].bytes.substr(start, end - start)});
  }
  return stretches;
}

}  // namespace grokd::process
