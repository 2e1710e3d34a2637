#include "service/process/keeper_folders.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/process/job_output.h"

namespace grokd::process {
namespace {

// A folder that has been moved leaves a link whose name ends in this.
constexpr const char* kMovedSuffix = ".moved";

}  // namespace

Fd OpenControl(const Path& folder) {
  return Fd(
      open((folder / kControlFile).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

// The write fails only if the keeper has gone, or has been told many times.
void CancelKeeper(const Path& folder) {
  std::ignore = write(OpenControl(folder).get(), "x", 1);
}

void CancelKeepersIn(const Path& parent) {
  for (const Path& folder : ListDirectory(parent)) {
    std::error_code error;
    if (!std::filesystem::is_symlink(folder, error)) CancelKeeper(folder);
  }
}

Path CommandFolder(const Path& relay, pid_t pid) {
  return relay / kCommandsFolder / absl::StrCat(pid);
}

std::vector<ShellCommand> ListCommands(const Path& relay) {
  std::vector<ShellCommand> commands;
  for (Path entry : ListDirectory(relay / kCommandsFolder)) {
    const auto text = ReadFile(entry / kCommandFile);
    const auto start = LastWritten(entry, kCommandFile);
    if (!text.ok() || !start) continue;
    const std::optional<JobExit> ending = ReadExit(entry);
    commands.push_back(
        {entry.replace_extension(), ToUtf8(*text), *start, ending});
  }
  std::ranges::sort(commands, {}, &ShellCommand::start);
  return commands;
}

absl::StatusOr<Path> MoveCommand(const Path& folder, const Path& destination) {
  const Path link = folder.native() + kMovedSuffix;
  std::error_code error;
  if (Exists(link / kCommandFile)) {
    return std::filesystem::read_symlink(link, error);
  }
  RETURN_IF_ERROR(MakePrivateDirectory(destination.parent_path()));
  unlink(link.c_str());
  if (symlink(destination.c_str(), link.c_str()) != 0 ||
      std::rename(folder.c_str(), destination.c_str()) != 0) {
    return SystemError(destination.native());
  }
  return destination;
}

}  // namespace grokd::process
