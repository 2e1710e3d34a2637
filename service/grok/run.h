#ifndef SERVICE_GROK_RUN_H_
#define SERVICE_GROK_RUN_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/event.pb.h"
#include "service/async/loop.h"
#include "service/grok/installation.h"
#include "service/grok/invocation.h"
#include "service/grok/outcome.h"
#include "service/grok/translator.h"
#include "service/process/supervisor.h"
#include "service/terms/grants.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

// A process of the CLI. One that speaks ACP can serve many turns.
struct Process {
  std::shared_ptr<process::Child> child;
  std::string token_digest;  // Of the token that its tools have.
  // Equal for two turns if one process can run both.
  std::string description;
  // What it had started before any tool ran, such as MCP servers.
  std::set<pid_t> residents;
};

// How to start a Process.
struct Launch {
  process::Command command;
  std::string description;
  bool resumes = false;  // Whether the conversation has a transcript.
};

// A tool call that waits for a caller's approval.
struct PermissionRequest {
  std::string id;
  v1::Approval approval;  // With only what describes the call.
  terms::Action action;
  bool can_be_allowed = false;
  bool is_answered = false;  // By an earlier service.
};

// What a Run is made from. All of it must outlive the Run.
struct RunContext {
  Loop& loop;
  const Installation& installation;
  const Conversation& conversation;
  const terms::TurnSpec& spec;
  int turn = 0;
  const std::string& cli_version;
};

// The service's side of one turn of the CLI, in either of its protocols.
// Cli::NewRun picks the protocol. It owns no process and writes no event: its
// caller feeds the process's output to `translator`.
//
// Call a Prepare method, then Begin, then Advance after each read, and Inspect
// last. Methods that block must be called off the loop, and others on it.
class Run {
 public:
  Run(const RunContext& context, v1::LineFormat format)
      : context_(context),
        translator_(context.turn, format, context.conversation.id) {}
  virtual ~Run() = default;

  // Gets ready to run in a new process. Blocks.
  virtual absl::StatusOr<Launch> PrepareLaunch(const ToolLinks& links) = 0;

  // Gets ready to run in a kept process, and returns the description that it
  // must have. Empty if none will do. Blocks.
  virtual std::string PrepareReuse() = 0;

  // Gets ready to go on with what an earlier service began, in a kept process
  // or a new one. After Begin, the translator is to be fed the stored lines.
  // What was sent to the CLI is not sent again. Blocks.
  virtual void PrepareResume(bool is_reused, bool resumes) = 0;

  // `process` must last until the last call of any other method.
  virtual void Begin(Process& process) = 0;

  // Responds to what the CLI has said. Returns when to call it again if the CLI
  // says nothing more.
  virtual Deadline Advance() = 0;

  // The new requests that a caller must answer. There are none unless the turn
  // has `ask_approval`. An answer that comes after Cancel is dropped.
  virtual std::vector<PermissionRequest> TakePermissionRequests() = 0;
  virtual void Allow(const std::string& request_id) = 0;
  // With no `message` for the agent, the turn ends.
  virtual void Deny(const std::string& request_id,
                    const std::string& message) = 0;

  // Gives the turn up. Returns whether the CLI is about to end it by itself, so
  // that it is worth waiting a moment before killing it.
  virtual bool Cancel() = 0;

  // Whether the CLI is rightly silent, because it waits for an approval or for
  // its background work.
  virtual bool IsWaiting() const = 0;

  // Whether the agent has answered, and the CLI would exit but for the commands
  // in its background. Detach them then.
  virtual Task<bool> WaitsOnlyForCommands() = 0;

  // Whether the turn is over although the process has not exited.
  virtual bool IsOver() const = 0;

  // Once it is over: whether the process will do nothing until its next prompt,
  // and has no descendant that the turn started.
  virtual Task<bool> IsReusable() = 0;

  // Once the process has exited: false if it cannot have begun the turn.
  virtual bool MayHaveBegun() const = 0;

  // Whether the turn ended because it was cancelled or killed, and not by
  // itself.
  virtual bool WasCutShort(const process::Exit& exit) const = 0;

  // A way in which the run so far has broken its terms. Such a run must be
  // stopped. `errors` is the end of the process's standard error.
  virtual std::optional<Ending> FindBreach(absl::string_view errors) const = 0;

  // After the translator has finished: adds what the transcript says to
  // `evidence`, and removes the run's files. Returns the notices that the turn
  // should end with. Call it even if no process was started. Blocks.
  std::vector<v1::Event> Inspect(Evidence& evidence);

  // Whether the CLI had background work that it killed, or was killed with,
  // other than detached commands.
  virtual bool LeftBackgroundWork(absl::string_view errors) const = 0;

  Translator& translator() { return translator_; }

 protected:
  const StreamSummary& stream() const { return translator_.summary(); }

  const RunContext context_;
  Translator translator_;

 private:
  // For Inspect.
  virtual void CleanUp() = 0;
};

}  // namespace grokd::grok

#endif  // SERVICE_GROK_RUN_H_
