#include "service/sandbox/sandbox.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace grokd::sandbox {

Sandbox::Sandbox(Path empty_file) : empty_file_(std::move(empty_file)) {
  ShowReadOnly("/");
  mounts_.push_back({"/dev", {"--dev"}});
  mounts_.push_back({"/proc", {"--proc"}});
  for (const char* scratch : {"/tmp", "/var/tmp", "/run"}) Hide(scratch);
  // Often a link into /run.
  if (const auto resolver = RealPath("/etc/resolv.conf")) {
    ShowReadOnly(*resolver);
  }
}

void Sandbox::ShowReadOnly(const Path& source, const Path& path) {
  mounts_.push_back({path, {"--ro-bind-try", source}});
}

void Sandbox::ShowWritable(const Path& source, const Path& path) {
  mounts_.push_back({path, {"--bind", source}});
}

void Sandbox::Hide(const Path& path) {
  if (IsDirectory(path)) {
    mounts_.push_back({path, {"--tmpfs"}});
  } else if (Exists(path)) {
    mounts_.push_back({path, {"--ro-bind", empty_file_}});
  }
}

void Sandbox::PutInputAt(const Path& path) {
  mounts_.push_back({path, {"--file", "0"}});
}

process::Command Sandbox::Wrap(const Path& bubblewrap,
                               process::Command command) const {
  std::vector<Mount> mounts = mounts_;
  std::ranges::stable_sort(mounts, {}, [](const Mount& mount) {
    return std::distance(mount.path.begin(), mount.path.end());
  });
  // With --die-with-parent, all inside would get SIGKILL when the command or
  // bubblewrap ended: no program could clean up, and no job could go on.
  std::vector<std::string> argv = {bubblewrap,      "--unshare-user",
                                   "--unshare-pid", "--unshare-ipc",
                                   "--cap-drop",    "ALL",
                                   "--new-session"};
  for (const Mount& mount : mounts) {
    argv.insert(argv.end(), mount.flags.begin(), mount.flags.end());
    argv.push_back(mount.path);
  }
  argv.insert(argv.end(), {"--chdir", command.directory, "--"});
  argv.insert(argv.end(), command.argv.begin(), command.argv.end());
  command.argv = std::move(argv);
  command.environment.erase("TMPDIR");
  return command;
}

}  // namespace grokd::sandbox
