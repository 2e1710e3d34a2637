#include "service/process/job_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "service/base/fd.h"

namespace grokd::process {
namespace {

Fd Open(const Path& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

template <typename Record>
std::optional<Record> ReadRecord(const Fd& file, int64_t position = 0) {
  Record record;
  if (pread(file.get(), &record, sizeof record, position) != sizeof record) {
    return std::nullopt;
  }
  return record;
}

// A read can see half of a write, so it is made until two agree.
ProgressRecord ReadProgressRecord(const Path& folder) {
  const Fd file = Open(folder / kProgressFile);
  std::optional<ProgressRecord> previous;
  while (true) {
    ProgressRecord record;
    if (pread(file.get(), &record, sizeof record, 0) <
        ssize_t{sizeof(Progress)}) {
      return {};
    }
    if (std::exchange(previous, record) == record) return record;
  }
}

int64_t TotalBytes(const Path& folder, size_t stream) {
  return ReadProgress(folder).output_bytes.at(stream);
}

bool HasGap(int64_t total) { return total > kHeadBytes + kTailBytes; }

int64_t FirstKept(int64_t offset, int64_t total) {
  return offset < kHeadBytes ? offset : std::max(offset, total - kTailBytes);
}

std::string ReadStream(const Fd& file, int64_t offset, int64_t end) {
  std::string bytes(end - offset, '\0');
  int64_t done = 0;
  while (offset + done < end) {
    const Extent extent = Locate(offset + done, end - offset - done);
    const ssize_t count =
        pread(file.get(), &bytes[done], extent.size, extent.position);
    if (count <= 0) break;
    done += count;
  }
  bytes.resize(done);
  return bytes;
}

}  // namespace

Progress ReadProgress(const Path& folder) {
  return ReadProgressRecord(folder).progress;
}

std::optional<JobExit> ReadExit(const Path& folder) {
  return ReadRecord<JobExit>(Open(folder / kExitFile));
}

std::optional<absl::Time> LastWritten(const Path& folder, const char* file) {
  struct stat info{};
  if (stat((folder / file).c_str(), &info) != 0) return std::nullopt;
  return absl::TimeFromTimespec(info.st_mtim);
}

OutputRange ReadOutput(const Path& folder, size_t stream, int64_t offset,
                       int64_t max_bytes) {
  const Fd file = Open(folder / kOutputFiles.at(stream));
  while (true) {
    const int64_t total = TotalBytes(folder, stream);
    offset = FirstKept(offset, total);
    if (offset >= total) return {offset};
    int64_t end = offset + std::min(max_bytes, total - offset);
    if (offset < kHeadBytes && HasGap(total)) end = std::min(end, kHeadBytes);
    std::string bytes = ReadStream(file, offset, end);
    // The ring may have come round meanwhile.
    const int64_t oldest = std::max(offset, kHeadBytes);
    if (end <= kHeadBytes ||
        FirstKept(oldest, TotalBytes(folder, stream) - kSlackBytes) == oldest) {
      return {offset, std::move(bytes)};
    }
  }
}

OutputRange ReadOutputTail(const Path& folder, size_t stream,
                           int64_t max_bytes) {
  const int64_t total = TotalBytes(folder, stream);
  OutputRange tail{total - std::min({total, max_bytes, kTailBytes})};
  while (tail.end() < total) {
    OutputRange more =
        ReadOutput(folder, stream, tail.end(), total - tail.end());
    if (more.bytes.empty()) break;
    if (more.offset != tail.end()) return more;
    tail.bytes += more.bytes;
  }
  return tail;
}

OutputOrder::OutputOrder(const Path& folder)
    : record_(ReadProgressRecord(folder)),
      file_(record_.switches > 0 ? Open(folder / kOrderFile) : Fd()) {}

std::array<int64_t, 2> OutputOrder::SizesOfNext(Offsets from) const {
  const Offsets& totals = record_.progress.output_bytes;
  for (const size_t stream : {0, 1}) {
    from[stream] = FirstKept(from[stream], totals[stream]);
  }
  Offsets until = totals;
  if (from[0] < totals[0] && from[1] < totals[1]) {
    // Finds the first switch that came after some of the unread output.
    const int64_t lost =
        std::max<int64_t>(record_.switches - kHeadSwitches - kTailSwitches, 0);
    int64_t low = 0;
    int64_t high = record_.switches - lost;
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      const int64_t number = middle < kHeadSwitches ? middle : middle + lost;
      const Offsets at =
          ReadRecord<Offsets>(file_, LocateSwitch(number)).value_or(totals);
      if (at[0] > from[0] || at[1] > from[1]) {
        until = at;
        high = middle;
      } else {
        low = middle + 1;
      }
    }
  }
  const auto size = [&](size_t stream) {
    return std::max<int64_t>(
        std::min(until[stream], totals[stream]) - from[stream], 0);
  };
  return {size(0), size(1)};
}

}  // namespace grokd::process
