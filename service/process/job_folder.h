// The files in which a keeper records a job, beside those of keeper_protocol.h.
// Version 1 of the protocol had the same ones.

#ifndef SERVICE_PROCESS_JOB_FOLDER_H_
#define SERVICE_PROCESS_JOB_FOLDER_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

#include "service/process/keeper_protocol.h"

namespace grokd::process {

// A ProgressRecord, rewritten in place after each write to an output file.
inline constexpr const char* kProgressFile = "progress";

// A JobExit, renamed into place when the whole tree is gone.
inline constexpr const char* kExitFile = "exit";

inline constexpr std::array<const char*, 2> kOutputFiles = {"stdout", "stderr"};

// The order of the two streams: their Offsets at each switch from one to the
// other. It is missing until the first switch.
inline constexpr const char* kOrderFile = "order";

// Why the service is ending the job, written before it tells the keeper to.
inline constexpr const char* kReasonFile = "reason";

// A place in each of the two streams.
using Offsets = std::array<int64_t, 2>;

struct Progress {
  int64_t pid = 0;
  std::array<int64_t, 2> output_bytes{};

  friend bool operator==(const Progress&, const Progress&) = default;
};

struct ProgressRecord {
  Progress progress;
  // How many have been written to kOrderFile. A keeper that records no order
  // writes a record that ends before this field.
  int64_t switches = 0;

  friend bool operator==(const ProgressRecord&,
                         const ProgressRecord&) = default;
};

struct JobExit {
  enum class Cause { kItself, kCancelled, kTimedOut };

  Exit exit;
  Cause cause = Cause::kItself;
  int64_t end_micros = 0;  // Since the Unix epoch.
};

// `cause` is why the tree was told to end, if it was.
inline JobExit EndedNow(const Exit& exit, JobExit::Cause cause) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return {exit, exit.was_cut_short ? cause : JobExit::Cause::kItself,
          now / std::chrono::microseconds(1)};
}

// An output file is its stream's head and then a ring that holds the tail, so
// it is plain text until the ring wraps. The ring is longer than the tail by
// one write, which comes before the Progress that counts it, and by some slack,
// so that a reader can get the oldest bytes while the job goes on writing.
inline constexpr int64_t kHeadBytes = 8 << 20;
inline constexpr int64_t kTailBytes = 24 << 20;
inline constexpr int64_t kMaxWriteBytes = 1 << 20;
inline constexpr int64_t kSlackBytes = 7 << 20;
inline constexpr int64_t kRingBytes = kTailBytes + kMaxWriteBytes + kSlackBytes;

// A run of bytes in an output file.
struct Extent {
  int64_t position = 0;
  int64_t size = 0;
};

// Where the stream's bytes from `offset` lie, for up to `size` of them.
constexpr Extent Locate(int64_t offset, int64_t size) {
  const int64_t position =
      offset < kHeadBytes ? offset
                          : kHeadBytes + (offset - kHeadBytes) % kRingBytes;
  return {position, std::min(size, kHeadBytes + kRingBytes - position)};
}

// The order file is a head and a ring too, of 4 MiB in all.
inline constexpr int64_t kHeadSwitches = 50'000;
inline constexpr int64_t kTailSwitches = 200'000;
inline constexpr int64_t kRingSwitches = (1 << 18) - kHeadSwitches;

// Where a switch lies in the order file. The first is number 0.
constexpr int64_t LocateSwitch(int64_t number) {
  const int64_t slot =
      number < kHeadSwitches
          ? number
          : kHeadSwitches + (number - kHeadSwitches) % kRingSwitches;
  return slot * int64_t{sizeof(Offsets)};
}

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_JOB_FOLDER_H_
