#ifndef SERVICE_PROCESS_KEEPER_RECORDER_H_
#define SERVICE_PROCESS_KEEPER_RECORDER_H_

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <string_view>

#include "service/base/fd.h"
#include "service/process/job_folder.h"

namespace grokd::process {

// Writes a job's folder: see job_folder.h.
class Recorder {
 public:
  explicit Recorder(Fd folder);

  void RecordPid(pid_t pid);

  // Takes at most kMaxWriteBytes, and records the order of the calls. On a full
  // disk the output is lost.
  void Append(size_t stream, std::string_view bytes);

  // Records the end. Returns whether it could.
  bool Finish(const JobExit& exit);

 private:
  Fd Create(const char* name) const;
  void RecordSwitch();

  Fd folder_;
  std::array<Fd, 2> files_;
  Fd progress_file_;
  Fd order_file_;
  ProgressRecord record_;
  size_t last_stream_ = 0;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_RECORDER_H_
