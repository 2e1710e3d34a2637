#include "service/process/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <set>
#include <string>

#include "service/base/fd.h"

namespace grokd::process {

// Each warm turn waits for this over some 30 threads, so it makes few system
// calls. It uses no streams, which would triple the keeper's size.
std::vector<pid_t> ChildrenOf(pid_t parent) {
  DIR* const threads =
      opendir(("/proc/" + std::to_string(parent) + "/task").c_str());
  if (threads == nullptr) return {};
  std::string lists;
  std::array<char, 4096> buffer;
  while (const dirent* thread = readdir(threads)) {
    if (thread->d_name[0] == '.') continue;
    const std::string path = std::string(thread->d_name) + "/children";
    const Fd list(openat(dirfd(threads), path.c_str(), O_RDONLY | O_CLOEXEC));
    for (ssize_t size = 0;
         (size = read(list.get(), buffer.data(), buffer.size())) > 0;) {
      lists.append(buffer.data(), size);
    }
    lists += ' ';
  }
  closedir(threads);
  std::vector<pid_t> children;
  char* rest = lists.data();
  while (const long child = std::strtol(rest, &rest, 10)) {
    children.push_back(static_cast<pid_t>(child));
  }
  return children;
}

std::vector<pid_t> DescendantsOf(pid_t root) {
  std::vector<pid_t> found;
  const auto add_children = [&](pid_t parent) {
    const std::vector<pid_t> children = ChildrenOf(parent);
    found.insert(found.end(), children.begin(), children.end());
  };
  add_children(root);
  for (size_t next = 0; next < found.size(); ++next) add_children(found[next]);
  // A process that was orphaned during the walk has moved to here.
  add_children(root);
  return found;
}

void SignalTree(pid_t root, int signal) {
  std::vector<pid_t> pending = {root};
  while (!pending.empty()) {
    const pid_t pid = pending.back();
    pending.pop_back();
    // Children are listed first, since their parent's death moves them.
    const std::vector<pid_t> children = ChildrenOf(pid);
    pending.insert(pending.end(), children.begin(), children.end());
    kill(pid, signal);
  }
}

void KillDescendants(pid_t keeper) {
  std::vector<pid_t> pending = ChildrenOf(keeper);
  std::set<pid_t> groups = {getpgrp()};
  while (!pending.empty()) {
    const pid_t pid = pending.back();
    pending.pop_back();
    const std::vector<pid_t> children = ChildrenOf(pid);
    pending.insert(pending.end(), children.begin(), children.end());
    const pid_t group = getpgid(pid);
    if (group > 1 && groups.insert(group).second) kill(-group, SIGKILL);
    kill(pid, SIGKILL);
  }
}

}  // namespace grokd::process
