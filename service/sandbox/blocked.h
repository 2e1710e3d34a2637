// Telling a caller that the sandbox is why a command failed.

#ifndef SERVICE_SANDBOX_BLOCKED_H_
#define SERVICE_SANDBOX_BLOCKED_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "grokd/v1/event.pb.h"

namespace grokd::sandbox {

struct Policy;
struct Work;

// Adds to `lines`, up to a limit, those of a failed command's output which say
// that a file is missing or read-only. It does no I/O.
void AddFileErrors(absl::string_view output, std::vector<std::string>& lines);

// A notice for each of the first few paths in those lines that the work's
// sandbox hides or keeps read-only. Call it before UndoGitChanges. Blocks.
std::vector<v1::Event> ExplainBlocked(const Policy& policy, const Work& work,
                                      const std::vector<std::string>& lines);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_BLOCKED_H_
