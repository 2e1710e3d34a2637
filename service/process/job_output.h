// Reading a job's folder, while its keeper may be writing it.

#ifndef SERVICE_PROCESS_JOB_OUTPUT_H_
#define SERVICE_PROCESS_JOB_OUTPUT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "service/base/fd.h"
#include "service/base/files.h"
#include "service/process/job_folder.h"

namespace grokd::process {

// All zero until the keeper has written it.
Progress ReadProgress(const Path& folder);

// Nothing unless the keeper saw the job end.
std::optional<JobExit> ReadExit(const Path& folder);

// When one of the folder's files was last written.
std::optional<absl::Time> LastWritten(const Path& folder, const char* file);

struct OutputRange {
  int64_t offset = 0;
  std::string bytes;

  int64_t end() const { return offset + std::ssize(bytes); }
};

// Up to `max_bytes` of a stream, from the first byte at or after `offset` that
// is still kept. It is empty only at the end of what has been written.
OutputRange ReadOutput(const Path& folder, size_t stream, int64_t offset,
                       int64_t max_bytes);

// The last `max_bytes` of a stream, or all of a shorter one.
OutputRange ReadOutputTail(const Path& folder, size_t stream,
                           int64_t max_bytes);

// The order of the output that had been written when this was constructed.
class OutputOrder {
 public:
  explicit OutputOrder(const Path& folder);

  // For a reader who has got to `from`, how many bytes of each stream come
  // next. Both are 0 at the end. Both are positive only where the order was not
  // recorded, or is no longer kept.
  std::array<int64_t, 2> SizesOfNext(Offsets from) const;

 private:
  ProgressRecord record_;
  Fd file_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_JOB_OUTPUT_H_
