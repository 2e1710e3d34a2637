// Telling an agent how jobs ended.

#ifndef SERVICE_JOBS_REPORTS_H_
#define SERVICE_JOBS_REPORTS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "grokd/v1/job.pb.h"

namespace grokd::jobs {

// How a job ended, with its output quoted in `tag`, as turns::Quote does it.
std::string Report(absl::string_view tag, const v1::Job& job);

// The prompt that tells an agent how its jobs ended. Nothing that a job wrote
// can end its own quotation, attach a file or be run as a command.
std::string WakePrompt(absl::Span<const v1::Job> jobs);

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_REPORTS_H_
