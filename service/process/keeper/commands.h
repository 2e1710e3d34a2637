#ifndef SERVICE_PROCESS_KEEPER_COMMANDS_H_
#define SERVICE_PROCESS_KEEPER_COMMANDS_H_

#include <sys/types.h>

#include <list>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "service/base/fd.h"
#include "service/process/frames.h"
#include "service/process/keeper/poller.h"
#include "service/process/keeper/recorder.h"
#include "service/process/keeper_options.h"

namespace grokd::process {

// The commands that a relay's program runs through its shell: see shell.h. Each
// gets a job's folder, so that the service can take it up as a job.
//
// A command's keeper may be in a sandbox, where the agent can pose as one. So
// the folders are written here, and nothing that a keeper sends is trusted.
class Commands {
 public:
  // Sets up kShellFolder, unless `shell` is empty.
  Commands(std::string_view shell, const KeeperOptions& options);

  void Watch(Poller& poller) const;
  void Update(const Poller& poller);

  // Lets a command go on without the program, which knows it by `shell_pid`.
  void Detach(pid_t shell_pid);

  // Ends those that are not detached, or all, and takes no more.
  void End(bool with_detached);

  // Records that all of them are being killed, for a limit that they share.
  void NoteBreach(const Breach& breach);

  // A command that writes too much is ended. This says whether the program's
  // own tree has had one, as opposed to those that are detached.
  bool is_past_output_limit() const { return is_past_output_limit_; }

  // The keepers of the commands that are to outlast the program.
  std::set<pid_t> ListDetached() const;

  bool is_any_ending() const;
  bool empty() const { return commands_.empty(); }

 private:
  struct Command {
    Fd socket;
    pid_t keeper = 0;
    Inbox inbox{kMaxWriteBytes};
    Outbox outbox;
    pid_t shell_pid = 0;
    Fd folder;
    int64_t output_bytes = 0;
    std::optional<Breach> breach;
    Fd control;
    std::optional<Recorder> recorder;
    bool is_detached = false;
    std::optional<Exit> exit;
    Clock::time_point kill_at = kNoDeadline;  // If it has been told to end.
  };

  void CatchUp();
  bool Read(Command& command);
  bool Admit();
  void Begin(Command& command, std::string_view announcement);
  void OnFrame(Command& command, FrameType type, std::string_view bytes);
  void Record(Command& command, size_t stream, std::string_view bytes);
  static void Tell(Command& command, FrameType type,
                   std::string_view bytes = {});
  static void End(Command& command);
  static void Finish(Command& command);

  const int64_t max_output_bytes_;
  std::string greeting_;  // The options for each command's keeper, if any.
  bool is_past_output_limit_ = false;
  Fd listener_;
  Fd folders_;
  std::list<Command> commands_;
  int renamed_ = 0;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_COMMANDS_H_
