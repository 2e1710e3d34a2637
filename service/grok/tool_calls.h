#ifndef SERVICE_GROK_TOOL_CALLS_H_
#define SERVICE_GROK_TOOL_CALLS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "service/events/batch.h"
#include "service/grok/shell_output.h"
#include "service/grok/stream_line.h"

namespace grokd::grok {

// Follows a turn's tool calls, so that each that starts finishes exactly once.
class ToolCalls {
 public:
  void Start(v1::ToolStarted started, absl::Time now, events::Batch& out);
  void Update(ToolUpdateLine update, absl::Time now, events::Batch& out);

  // Finishes the calls that are still open, in the order in which they began.
  void Interrupt(absl::Time now, events::Batch& out);

  // Why the latest call to fail did so; empty if none has.
  const std::string& last_failure() const { return last_failure_; }

  // See sandbox::AddFileErrors.
  const std::vector<std::string>& file_errors() const { return file_errors_; }

 private:
  // A finished call is kept, since a background command goes on writing.
  struct Call {
    std::string id;
    std::string name;
    absl::Time start;
    bool is_open = true;
    std::vector<v1::Location> locations;
    ShellOutput output;
  };

  static void Finish(Call& call, v1::ToolFinished finished, absl::Time now,
                     events::Batch& out);
  static void Interrupt(Call& call, absl::Time now, events::Batch& out);

  std::vector<Call> calls_;
  absl::flat_hash_map<std::string, size_t> index_by_id_;
  std::string last_failure_;
  std::vector<std::string> file_errors_;
};

}  // namespace grokd::grok

#endif  // SERVICE_GROK_TOOL_CALLS_H_
