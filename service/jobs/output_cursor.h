#ifndef SERVICE_JOBS_OUTPUT_CURSOR_H_
#define SERVICE_JOBS_OUTPUT_CURSOR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "grokd/v1/job_service.pb.h"
#include "service/base/files.h"
#include "service/process/job_folder.h"

namespace grokd::jobs {

// A reader's place in a job's output. All of it blocks.
class OutputCursor {
 public:
  using Piece = v1::ReadJobOutputResponse;

  OutputCursor(Path folder, const v1::ReadJobOutputRequest& request);

  // The next pieces, in the order in which they were written; none if there are
  // none now. A piece does not end inside a character while the rest of it may
  // come.
  std::vector<Piece> Next(bool job_is_running);

 private:
  int64_t StartOfLastLines(size_t stream, int count, int64_t max_bytes) const;
  // The next `size` bytes of a stream, or fewer, and the rest of a character
  // that they end in.
  std::optional<Piece> Read(size_t stream, int64_t size, bool job_is_running);

  Path folder_;
  process::Offsets offsets_{};
  std::array<int64_t, 2> bytes_left_{};  // 0 for a stream that is not wanted.
  size_t last_stream_ = 1;
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_OUTPUT_CURSOR_H_
