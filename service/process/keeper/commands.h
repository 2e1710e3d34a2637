#ifndef SERVICE_PROCESS_KEEPER_COMMANDS_H_
#define SERVICE_PROCESS_KEEPER_COMMANDS_H_

#include <sys/types.h>

#include <list>
#include <optional>
#include <set>
#include <string_view>

#include "service/base/fd.h"
#include "service/process/frames.h"
#include "service/process/keeper/poller.h"
#include "service/process/keeper/recorder.h"

namespace grokd::process {

// The commands that a relay's program runs through its shell: see shell.h. Each
// gets a job's folder, so that the service can take it up as a job.
//
// A command's keeper may be in a sandbox, where the agent can pose as one. So
// the folders are written here, and nothing that a keeper sends is trusted.
class Commands {
 public:
  // Sets up kShellFolder, unless `shell` is empty.
  explicit Commands(std::string_view shell);

  void Watch(Poller& poller) const;
  void Update(const Poller& poller);

  // Lets a command go on without the program, which knows it by `shell_pid`.
  void Detach(pid_t shell_pid);

  // Ends those that are not detached, or all, and takes no more.
  void End(bool with_detached);

  // The keepers of the commands that are to outlast the program.
  std::set<pid_t> ListDetached() const;

  bool is_any_ending() const;
  bool empty() const { return commands_.empty(); }

 private:
  struct Command {
    Fd socket;
    pid_t keeper = 0;
    Inbox inbox{kMaxWriteBytes};
    pid_t shell_pid = 0;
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
  static void End(Command& command);
  static void Finish(Command& command);

  Fd listener_;
  Fd folders_;
  std::list<Command> commands_;
  int renamed_ = 0;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_COMMANDS_H_
