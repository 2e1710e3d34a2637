#include "service/sandbox/landlock/supervisor.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "service/process/tree.h"
#include "service/sandbox/landlock/call.h"
#include "service/sandbox/landlock/file_calls.h"
#include "service/sandbox/landlock/socket_calls.h"

namespace grokd::sandbox::landlock {
namespace {

// From Linux 6.6, this has the caller and the supervisor take turns on one CPU.
constexpr unsigned long kSetListenerFlags = SECCOMP_IOW(4, __u64);
constexpr unsigned long kSynchronousWakeUp = 1;

constexpr int kIoPriorityOfProcess = 1;

// `target` is as for kill. The sandbox has its own sessions, so a group is
// either wholly inside or wholly outside.
bool IsOwnTarget(pid_t target) {
  if (target >= 0) return target == 0 || IsInSandbox(target);
  return target != -1 &&
         std::ranges::any_of(process::DescendantsOf(getpid()), [&](pid_t pid) {
           const pid_t group = getpgid(pid);
           return group > 0 && -group == target;
         });
}

// A call that acts on another process. No thread can change a call's numbers.
void AnswerProcessCall(const Call& call) {
  pid_t target = call.Int(0);
  if (call.number() == SYS_fcntl) target = call.Int(2);
  if (call.number() == SYS_setpriority || call.number() == SYS_ioprio_set) {
    const int one_process =
        call.number() == SYS_setpriority ? PRIO_PROCESS : kIoPriorityOfProcess;
    if (call.Int(0) != one_process) return call.Fail(EPERM);
    target = call.Int(1);
  }
  if (!IsOwnTarget(target)) return call.Fail(ESRCH);
  call.Continue();
}

}  // namespace

void Serve(const Fd& listener, const View& view, const Fd& temporary,
           bool has_own_network) {
  ioctl(listener.get(), kSetListenerFlags, kSynchronousWakeUp);
  FileCalls files(view, temporary);
  SocketCalls sockets(view, has_own_network);
  while (true) {
    seccomp_notif notice{};
    if (ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) {
      // Either the caller was interrupted, or the sandbox is empty.
      pollfd state{listener.get(), POLLIN};
      if (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0) pause();
      continue;
    }
    const Call call(listener, notice);
    if (!files.Answer(call) && !sockets.Answer(call)) AnswerProcessCall(call);
  }
}

}  // namespace grokd::sandbox::landlock
