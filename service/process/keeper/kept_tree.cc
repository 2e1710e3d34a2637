#include "service/process/keeper/kept_tree.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "service/process/frames.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

// How long to wait for a death before looking for processes that were missed.
constexpr std::chrono::milliseconds kRecheck(10);

// Has the kernel's OOM killer pick a program before the service or a keeper.
void OfferToOomKiller() {
  constexpr std::string_view kHighest = "1000";
  const Fd file(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  std::ignore = write(file.get(), kHighest.data(), kHighest.size());
}

[[noreturn]] void Become(const char* directory, char** argv, const Fd& report) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  setpgid(0, 0);
  OfferToOomKiller();
  // The keeper has one thread, so this fires only when it really dies.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (directory == nullptr || chdir(directory) == 0) execv(argv[0], argv);
  const int error = errno;
  _exit(write(report.get(), &error, sizeof error) > 0 ? 127 : 126);
}

// Returns 0, or the errno that kept the program from starting.
int Launch(const char* directory, char** argv, const Cgroup* cgroup,
           pid_t& pid) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  const Fd failure(ends[0]);
  Fd report(ends[1]);
  pid = cgroup == nullptr ? fork() : cgroup->Fork();
  if (pid < 0) return errno;
  if (pid == 0) Become(directory, argv, report);
  report = Fd();
  int error = 0;
  return read(failure.get(), &error, sizeof error) > 0 ? error : 0;
}

// This process's descendants, less `spared` and their ancestors and
// descendants. Parents come first.
std::vector<pid_t> ListAllBut(const std::set<pid_t>& spared, pid_t gateway) {
  struct Node {
    pid_t pid = 0;
    size_t parent = 0;
    bool is_needed = false;
  };
  std::vector<Node> nodes = {{getpid(), 0, true}};
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!spared.contains(nodes[i].pid)) {
      for (const pid_t child : ChildrenOf(nodes[i].pid)) {
        if (child != gateway) nodes.push_back({child, i});
      }
      continue;
    }
    for (size_t up = i; !nodes[up].is_needed; up = nodes[up].parent) {
      nodes[up].is_needed = true;
    }
  }
  std::vector<pid_t> rest;
  for (const Node& node : nodes) {
    if (!node.is_needed) rest.push_back(node.pid);
  }
  return rest;
}

// Returns whether there was anything to signal.
bool SignalAllBut(const std::set<pid_t>& spared, pid_t gateway, int signal) {
  if (spared.empty()) {
    // This signals as it goes, which catches a process that keeps forking.
    for (const pid_t child : ChildrenOf(getpid())) {
      if (child != gateway) SignalTree(child, signal);
    }
    return true;
  }
  const std::vector<pid_t> rest = ListAllBut(spared, gateway);
  for (const pid_t pid : rest) kill(pid, signal);
  return !rest.empty();
}

// Whether it is process 1 of a pid namespace.
bool IsInit(pid_t pid) {
  const std::string path = "/proc/" + std::to_string(pid) + "/status";
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string_view status = ReadSome(file.get()).value_or("");
  const size_t line = status.find("NSpid:");
  if (line == std::string_view::npos) return false;
  status.remove_prefix(line);
  return status.substr(0, status.find('\n')).ends_with("\t1");
}

// A sandbox's first process ignores SIGTERM. If it is still setting up, it
// would go on to start a program that had never been told to end.
void KillEmptySandboxOf(pid_t program) {
  for (const pid_t child : ChildrenOf(program)) {
    if (IsInit(child) && ChildrenOf(child).empty()) kill(child, SIGKILL);
  }
}

}  // namespace

KeptTree::KeptTree(Gateway gateway)
    : gateway_(gateway.pid), gateway_channel_(std::move(gateway.channel)) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  sigset_t handled;
  sigemptyset(&handled);
  sigaddset(&handled, SIGCHLD);
  sigaddset(&handled, SIGTERM);
  signals_ = Fd(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // `pkill -9 grokd` must leave the keepers.
  prctl(PR_SET_NAME, "keeper");
}

KeptTree::~KeptTree() {
  if (gateway_ == 0) return;
  kill(gateway_, SIGTERM);
  waitpid(gateway_, nullptr, 0);
}

void KeptTree::Start(const char* directory, char** argv, const Cgroup* cgroup) {
  if (const int error = Launch(directory, argv, cgroup, program_); error != 0) {
    if (program_ > 0) waitpid(program_, nullptr, 0);
    program_ = 0;
    last_exit_ = exit_ = {Exit::Kind::kNotStarted, error};
    is_gone_ = true;
  }
  gateway_channel_ = Fd();
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
}

void KeptTree::Watch(Poller& poller) const {
  poller.WatchInput(signals_.get());
  if (is_end_new_) poller.WatchTime(Clock::now());
  if (is_ending() && !is_gone_) poller.WatchTime(Clock::now() + kRecheck);
}

void KeptTree::Update(const Poller& poller, const std::set<pid_t>& spared) {
  if (!poller.HasInput(signals_.get()) && !is_ending()) return;
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
    has_got_sigterm_ |= info.ssi_signo == SIGTERM;
  }
  const bool is_end_new = std::exchange(is_end_new_, false);
  if (!Reap()) {
    is_gone_ = true;
  } else if (is_end_new) {
    exit_.was_cut_short |= program_ > 0;
    if (program_ > 0) KillEmptySandboxOf(program_);
    SignalAllBut(spared, gateway_, SIGTERM);
    SignalAllBut(spared, gateway_, SIGCONT);
  } else if (kill_at_ && !is_gone_ && Clock::now() >= *kill_at_) {
    is_gone_ = !SignalAllBut(spared, gateway_, SIGKILL) && program_ == 0;
  } else if (kill_at_ && !is_gone_ && !spared.empty()) {
    is_gone_ = program_ == 0 && ListAllBut(spared, gateway_).empty();
  }
}

void KeptTree::End() {
  if (is_ending() && !is_gone_) return;
  kill_at_ = Clock::now() + std::chrono::milliseconds(kGraceMs);
  is_end_new_ = true;
  is_gone_ = false;
}

void KeptTree::Kill() {
  exit_.was_cut_short |= program_ > 0;
  kill_at_ = Clock::now();
  is_end_new_ = false;
  is_gone_ = false;
  KillDescendants(getpid());
}

// Returns whether any child but the gateway is left.
bool KeptTree::Reap() {
  while (true) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
    if (pid < 0) return false;
    if (pid == 0) {
      return gateway_ == 0 || program_ != 0 ||
             ChildrenOf(getpid()) != std::vector{gateway_};
    }
    if (pid == gateway_) {
      gateway_ = 0;
      continue;
    }
    last_exit_ = WIFEXITED(status)
                     ? Exit{Exit::Kind::kExited, WEXITSTATUS(status)}
                     : Exit{Exit::Kind::kSignaled, WTERMSIG(status)};
    if (pid != program_) continue;
    program_ = 0;
    if (gateway_ != 0) kill(gateway_, kProgramEndedSignal);
    exit_ = {last_exit_.kind, last_exit_.code, exit_.was_cut_short};
  }
}

}  // namespace grokd::process
