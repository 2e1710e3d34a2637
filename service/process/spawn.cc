#include "service/process/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "service/base/errors.h"
#include "service/base/files.h"
#include "service/base/status_macros.h"

namespace grokd::process {
namespace {

absl::StatusOr<Fd> MakeInputFile(const std::string& input) {
  Fd file(memfd_create("input", MFD_CLOEXEC));
  if (!file.valid()) return SystemError("memfd_create");
  RETURN_IF_ERROR(WriteAll(file, input));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::vector<char*> ToPointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The child gets `descriptors` as its 0 and up. This is posix_spawn because a
// fork is slow in a large process.
absl::StatusOr<pid_t> Spawn(std::vector<std::string> argv,
                            const Environment& environment,
                            const std::vector<int>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };

  // Each source is first copied out of the range that is about to be replaced.
  const int count = static_cast<int>(descriptors.size());
  std::vector<Fd> sources;
  for (int target = 0; target < count; ++target) {
    sources.emplace_back(fcntl(descriptors[target], F_DUPFD_CLOEXEC, count));
    if (!sources.back().valid()) return SystemError("cannot start a child");
    posix_spawn_file_actions_adddup2(&actions, sources.back().get(), target);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, count);

  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID |
                                            POSIX_SPAWN_SETSIGMASK |
                                            POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) {
    variables.push_back(absl::StrCat(name, "=", value));
  }
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, argv[0].c_str(), &actions, &attributes,
                  ToPointers(argv).data(), ToPointers(variables).data());
  if (error != 0) return absl::ErrnoToStatus(error, argv[0]);
  return pid;
}

}  // namespace

absl::StatusOr<pid_t> SpawnKeeper(KeeperStart start, const Command& command) {
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!nothing.valid()) return SystemError("/dev/null");
  // A relay makes a pipe of any input that is not a file.
  Fd input;
  if (start.listener.valid() ? !command.is_interactive
                             : !command.input.empty()) {
    ASSIGN_OR_RETURN(input, MakeInputFile(command.input));
  }
  std::vector<int> descriptors = {(input.valid() ? input : nothing).get(),
                                  nothing.get(), nothing.get(),
                                  start.control.get(), start.folder.get()};
  descriptors.push_back(
      (start.listener.valid() ? start.listener : nothing).get());
  ASSIGN_OR_RETURN(const Fd options, MakeInputFile(command.keeper.Encode()));
  descriptors.push_back(options.get());
  Fd settings;
  if (!command.gateway_settings.empty()) {
    ASSIGN_OR_RETURN(settings, MakeInputFile(command.gateway_settings));
    descriptors.push_back(settings.get());
  }
  std::vector<std::string> argv = std::move(start.arguments);
  argv.push_back(command.directory);
  argv.insert(argv.end(), command.argv.begin(), command.argv.end());
  return Spawn(std::move(argv), command.environment, descriptors);
}

absl::Status RunBriefly(const std::vector<std::string>& argv) {
  ASSIGN_OR_RETURN(const Fd input, MakeInputFile(""));
  ASSIGN_OR_RETURN(const Fd output, MakeInputFile(""));
  ASSIGN_OR_RETURN(const pid_t pid,
                   Spawn(argv, {}, {input.get(), output.get(), output.get()}));
  int status = 0;
  if (waitpid(pid, &status, 0) == pid && status == 0) return absl::OkStatus();
  const std::string printed(absl::StripAsciiWhitespace(
      ReadFile(absl::StrCat("/proc/self/fd/", output.get())).value_or("")));
  return absl::UnknownError(printed.empty() ? argv[0] + " failed" : printed);
}

Environment CurrentEnvironment() {
  Environment environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    environment.insert(std::pair<std::string, std::string>(
        absl::StrSplit(*variable, absl::MaxSplits('=', 1))));
  }
  return environment;
}

}  // namespace grokd::process
