#ifndef SERVICE_GROK_CLI_H_
#define SERVICE_GROK_CLI_H_

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/session.pb.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/async/task_mutex.h"
#include "service/grok/installation.h"
#include "service/grok/run.h"
#include "service/process/supervisor.h"

namespace grokd::grok {

// The installed CLI. Use it from the loop.
class Cli {
 public:
  Cli(Loop& loop, process::Supervisor& supervisor, Installation installation);

  // Its version, such as "1.0.41", or empty if it will not say. An error if it
  // is not installed. It is asked again only when its file has changed.
  Task<absl::StatusOr<std::string>> Version();

  // The run of one turn, in the protocol that FormatOf picks. The arguments
  // must outlive it.
  std::unique_ptr<Run> NewRun(const Conversation& conversation,
                              const terms::TurnSpec& spec, int turn,
                              const std::string& version) const;

  // Copies a conversation's transcript, if it has one, as the conversation
  // `fork_id`. `access` is that of the conversation's last turn.
  Task<absl::Status> Fork(Conversation conversation, v1::Access access,
                          std::string fork_id);

  // Removes all that the CLI keeps of a conversation and its subagents, but for
  // the git worktrees of unconfined ones. For a fork that may not have been
  // finished, `source_id` is the conversation that it copies. `is_last_in_cwd`
  // says that no other session works in its directory.
  Task<absl::Status> Delete(Conversation conversation,
                            std::string source_id = "",
                            bool is_last_in_cwd = false);

  const Installation& installation() const { return installation_; }

 private:
  // A command that needs no conversation.
  absl::StatusOr<process::Command> Subcommand(
      std::vector<std::string> arguments) const;

  Task<> EraseFromIndex(const std::set<std::string>& ids);

  Loop& loop_;
  process::Supervisor& supervisor_;
  const Installation installation_;

  std::string version_;
  std::string version_is_of_;
  bool is_asking_version_ = false;
  bool has_asked_version_ = false;
  Signal version_known_;

  TaskMutex erasing_;
};

}  // namespace grokd::grok

#endif  // SERVICE_GROK_CLI_H_
