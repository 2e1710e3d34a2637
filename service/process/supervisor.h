#ifndef SERVICE_PROCESS_SUPERVISOR_H_
#define SERVICE_PROCESS_SUPERVISOR_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/base/files.h"
#include "service/process/command.h"
#include "service/process/keeper_protocol.h"

namespace grokd::process {

// A program and all that it starts. It outlives this object and the service,
// for as long as its Handover says, and a later service can take it up.
class Child {
 public:
  enum class Reach {
    kEverything,
    kSparingDetached,  // Commands that are detached go on.
  };

  virtual ~Child() = default;

  // Some of its standard output; empty if there is none now. The bytes last
  // until any Child is next read. Each Read is followed by an empty one until
  // `changed`, so a fast writer cannot starve the loop.
  virtual absl::string_view Read() = 0;
  // The offset in its whole output at which the next Read begins.
  virtual int64_t bytes_read() const = 0;

  // Sends bytes to an interactive command, whole or not at all, unless any
  // service has sent some under this key. They are dropped if it has closed its
  // input.
  virtual void Write(const std::string& key, absl::string_view bytes) = 0;
  virtual bool HasWritten(const std::string& key) const = 0;

  // Leaves a note for the next service, whose first Read will begin at
  // `stored_bytes`. A crash can lose it, but then also all that was sent later.
  virtual void SaveNote(std::string note, int64_t stored_bytes) = 0;
  virtual const std::string& note() const = 0;

  // Lets the shell command that the program knows by `pid` outlast the program,
  // to which it then seems to have been hung up.
  virtual void DetachCommand(pid_t pid) = 0;

  // Starts the count towards its limit of output again.
  virtual void ResetOutputCount() = 0;

  // Ends the tree. It is gone within 2 seconds, whatever it does. A program
  // that exits by itself takes with it all but its detached commands.
  virtual void End(Reach reach) = 0;

  // After `exit`, once nothing that it wrote is needed again: removes its
  // folder, and ends the detached commands that are still in it.
  virtual void Release() = 0;

  // After `exit`: whether it is known not to have read all that was written.
  virtual bool HasUnreadInput() const = 0;

  // The processes of the tree, until `exit`. Any thread may call this.
  virtual std::vector<pid_t> ListProcesses() const = 0;

  // Its keeper's folder: see keeper_folders.h.
  virtual const Path& folder() const = 0;

  // Whether the tree is gone and all of its output has been read.
  virtual bool done() const = 0;
  // How the program ended, once the tree is gone.
  virtual const std::optional<Exit>& exit() const = 0;
  // Whether its keeper ended it because no service came back, or because it was
  // cancelled through its folder.
  virtual bool was_abandoned() const = 0;
  // The last few kilobytes of its standard error.
  virtual const std::string& errors() const = 0;

  // Notified when there is output to read, or `errors` or `exit` has changed.
  virtual Signal& changed() = 0;
};

// What becomes of a Child when its service goes. By default it is ended.
struct Handover {
  Path folder;  // A new one, among the supervisor's relays. Empty for any.
  absl::Duration reattach_within;
  std::string note;
};

// What a short command did.
struct Output {
  Exit exit;
  std::string text;  // The start of its standard output.
  std::string errors;
};

// A tree of processes that outlives the service, and this object. What it does
// is recorded in its folder: see job_output.h.
class Detached {
 public:
  virtual ~Detached() = default;

  virtual void Cancel() = 0;

  // Set when its keeper has gone.
  virtual Flag& gone() = 0;
};

// Starts processes. Use it from the loop. KeeperSupervisor is the real one.
class Supervisor {
 public:
  virtual absl::StatusOr<std::shared_ptr<Child>> Start(const Command& command,
                                                       Handover handover) = 0;

  // The children that earlier services started and did not release. One whose
  // keeper has vanished, or speaks another version, has exited as kLost and has
  // no note. Await it before any Start.
  virtual Task<std::vector<std::shared_ptr<Child>>> Reattach() = 0;

  // Makes `folder`, and starts `command`. An infinite `timeout` is none.
  virtual absl::StatusOr<std::shared_ptr<Detached>> StartDetached(
      const Command& command, const Path& folder, absl::Duration timeout) = 0;

  // Takes up one that an earlier service started, which may be gone already.
  virtual absl::StatusOr<std::shared_ptr<Detached>> Adopt(
      const Path& folder) = 0;

 protected:
  ~Supervisor() = default;
};

// Runs a command to its end, or for `timeout`.
Task<absl::StatusOr<Output>> Run(Loop& loop, Supervisor& supervisor,
                                 const Command& command,
                                 absl::Duration timeout);

// Its exit status, or as a shell has it, 128 plus the signal that killed it.
std::optional<int> ExitCodeOf(const Exit& exit);

// How a program ended, as in "exited with status 3".
std::string Describe(const Exit& exit);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_SUPERVISOR_H_
