#ifndef SERVICE_JOBS_IDLENESS_H_
#define SERVICE_JOBS_IDLENESS_H_

#include <cstdint>
#include <deque>

#include "absl/time/time.h"
#include "service/async/loop.h"

namespace grokd::jobs {

// Tells from samples whether a job has been idle: no output, and next to no
// CPU.
class Idleness {
 public:
  struct Sample {
    Deadline time;
    int64_t output_bytes = 0;  // So far, as is the next.
    absl::Duration cpu_time;
  };

  // Returns whether the job has been idle for `period`, up to `sample`.
  bool Add(const Sample& sample, absl::Duration period);

 private:
  std::deque<Sample> samples_;  // Oldest first.
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_IDLENESS_H_
