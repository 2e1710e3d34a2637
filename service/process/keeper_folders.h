// Finding and ending keepers through their folders. All of it blocks.

#ifndef SERVICE_PROCESS_KEEPER_FOLDERS_H_
#define SERVICE_PROCESS_KEEPER_FOLDERS_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "service/base/files.h"
#include "service/process/job_folder.h"

namespace grokd::process {

// Holds a folder for each CLI that is running, or whose end is not stored yet.
inline Path RelaysIn(const Path& data_dir) { return data_dir / "relays"; }

// The service's end of a keeper's FIFO. Not valid, with ENXIO or ENOENT, if the
// keeper has gone.
Fd OpenControl(const Path& folder);

// Tells the keeper of a folder to end its tree, if it lives. It needs no
// service, and does not wait.
void CancelKeeper(const Path& folder);
// The same for each folder in `parent`. Links are not followed.
void CancelKeepersIn(const Path& parent);

// A command that a relay's program ran through its shell.
struct ShellCommand {
  Path folder;
  std::string text;  // UTF-8.
  absl::Time start;
  std::optional<JobExit> ending;  // Absent while it runs.
};

// Where the command is that the program knows by `pid`, if there is one.
Path CommandFolder(const Path& relay, pid_t pid);

// Oldest first. It has those that have been moved, too.
std::vector<ShellCommand> ListCommands(const Path& relay);

// Moves a command's folder to `destination`, and returns where it now is. After
// a crash at any point it can be called again, and if the folder had been
// moved it stays there.
absl::StatusOr<Path> MoveCommand(const Path& folder, const Path& destination);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_FOLDERS_H_
