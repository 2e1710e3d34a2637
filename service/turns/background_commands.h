#ifndef SERVICE_TURNS_BACKGROUND_COMMANDS_H_
#define SERVICE_TURNS_BACKGROUND_COMMANDS_H_

#include <set>
#include <string>
#include <vector>

#include "grokd/v1/event.pb.h"
#include "grokd/v1/job.pb.h"
#include "service/async/loop.h"
#include "service/grok/run.h"
#include "service/turns/runtime.h"

namespace grokd::turns {

// The shell commands of a turn that outlast the tool calls that began them. Use
// it from the loop.
//
// Its keeper records every command in a job's folder. The stream says which of
// them the CLI has put in the background, and whether the agent has heard of
// their ends. One that the agent has not becomes a job when the turn ends.
class BackgroundCommands {
 public:
  explicit BackgroundCommands(const Runtime& runtime) : runtime_(runtime) {}

  // Says which tool calls have their `command_finished` already.
  void Restore(const std::vector<std::string>& finished);

  // When to call Poll.
  Deadline NextPoll(const grok::StreamSummary& stream) const;

  // Returns the `command_finished` of those that have newly ended. It detaches
  // the rest if they are all that the CLI waits for.
  Task<std::vector<v1::Event>> Poll(grok::Run& run, process::Child& child);

  // Lets them outlast the CLI.
  void Detach(const grok::StreamSummary& stream, process::Child& child);

  struct Remains {
    std::vector<v1::Event> events;
    // With an id, a command and a start. Their folders are among the jobs'.
    std::vector<v1::Job> jobs;
    std::vector<Path> spent_folders;  // Of the other commands.
  };
  // Once the CLI has gone or is idle. With `may_go_on` false, there are no
  // jobs. After a crash it can be called again. Blocks.
  Remains Conclude(grok::Run& run, const process::Child& child,
                   const grok::Evidence& evidence, bool may_go_on) const;

 private:
  bool IsPending(const grok::BackgroundCall& call) const {
    return !finished_.contains(call.tool_call_id) &&
           !detached_.contains(call.tool_call_id);
  }

  const Runtime& runtime_;
  // By the ids of their tool calls.
  std::set<std::string> finished_;
  std::set<std::string> detached_;
  Deadline next_poll_;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_BACKGROUND_COMMANDS_H_
