#ifndef SERVICE_PROCESS_SUPERVISOR_H_
#define SERVICE_PROCESS_SUPERVISOR_H_

#include <sys/types.h>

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

// A program and all that it starts. Keep it until `done`.
class Child {
 public:
  virtual ~Child() = default;

  // Some of its standard output; empty if there is none now. The bytes last
  // until any Child is next read. While it runs, each Read is followed by an
  // empty one until `changed`, so a fast writer cannot starve the loop.
  virtual absl::string_view Read() = 0;

  // Sends bytes to an interactive command, as fast as it takes them. They are
  // dropped if it has closed its input.
  virtual void Write(absl::string_view bytes) = 0;

  // Ends the tree. It is gone within 2 seconds, whatever it does.
  virtual void End() = 0;

  // Whether some of what was written has not been read, and perhaps never will.
  virtual bool HasUnreadInput() = 0;

  // The processes of the tree, until `exit`. Any thread may call this.
  virtual std::vector<pid_t> ListProcesses() const = 0;

  // Whether the whole tree is gone and all of its output has been read.
  virtual bool done() const = 0;
  // How the program ended, once the whole tree is gone.
  virtual const std::optional<Exit>& exit() const = 0;
  // The last few kilobytes of its standard error.
  virtual const std::string& errors() const = 0;

  // Notified when there is output to read, or `errors` or `exit` has changed.
  virtual Signal& changed() = 0;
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
  virtual absl::StatusOr<std::shared_ptr<Child>> Start(
      const Command& command) = 0;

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

// How a program ended, as in "exited with status 3".
std::string Describe(const Exit& exit);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_SUPERVISOR_H_
