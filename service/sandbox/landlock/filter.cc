#include "service/sandbox/landlock/filter.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/fiemap.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace grokd::sandbox::landlock {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#else
constexpr uint32_t kArchitecture = 0;  // No program runs.
#endif

// The last call of Linux 6.1. Later ones, such as fchmodat2 and setxattrat, may
// do anything, and programs have a way to do without them.
constexpr uint32_t kLastKnownCall = 450;

constexpr uint32_t kAllow = SECCOMP_RET_ALLOW;
constexpr uint32_t kSupervise = SECCOMP_RET_USER_NOTIF;
constexpr uint32_t Error(int number) { return SECCOMP_RET_ERRNO | number; }

// Holds if the low 32 bits of an argument have `value` under `mask`.
struct Condition {
  uint32_t argument;
  uint32_t value;
  uint32_t mask = UINT32_MAX;
};

constexpr Condition HasFlag(uint32_t argument, uint32_t flag) {
  return {argument, flag, flag};
}

// Builds a list of rules, of which the first that matches decides.
class Filter {
 public:
  Filter() {
    Load(offsetof(seccomp_data, arch));
    Add(BPF_JUMP(BPF_JMP | BPF_JEQ, kArchitecture, 1, 0));
    Add(BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS));
    Load(offsetof(seccomp_data, nr));
    Add(BPF_JUMP(BPF_JMP | BPF_JGT, kLastKnownCall, 0, 1));
    Add(BPF_STMT(BPF_RET, Error(ENOSYS)));
  }

  void Always(std::initializer_list<uint32_t> calls, uint32_t action) {
    for (const uint32_t call : calls) {
      Add(BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1));
      Add(BPF_STMT(BPF_RET, action));
    }
  }

  void If(uint32_t call, Condition condition, uint32_t action) {
    Add(BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 5));
    Load(offsetof(seccomp_data, args) + condition.argument * sizeof(uint64_t));
    Add(BPF_STMT(BPF_ALU | BPF_AND, condition.mask));
    Add(BPF_JUMP(BPF_JMP | BPF_JEQ, condition.value, 0, 1));
    Add(BPF_STMT(BPF_RET, action));
    Load(offsetof(seccomp_data, nr));
  }

  int Install() {
    Add(BPF_STMT(BPF_RET, kAllow));
    const sock_fprog program{static_cast<uint16_t>(code_.size()), code_.data()};
    // A signal must not restart a call that the supervisor has begun to make.
    return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                    SECCOMP_FILTER_FLAG_NEW_LISTENER |
                                        SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                                    &program));
  }

 private:
  void Add(sock_filter instruction) { code_.push_back(instruction); }
  void Load(size_t offset) {
    Add(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset)));
  }

  std::vector<sock_filter> code_;
};

// `flags` is the index of that argument.
void FilterOpen(Filter& filter, uint32_t call, uint32_t flags) {
  // Landlock checks neither an open for no access nor, before Linux 6.2, one
  // that truncates without writing.
  filter.If(call, {flags, O_ACCMODE, O_ACCMODE}, Error(EINVAL));
  filter.If(call, {flags, O_TRUNC, O_ACCMODE | O_TRUNC}, Error(EACCES));
  filter.If(call, {flags, 0, O_WRONLY | O_PATH}, kSupervise);
}

void FilterFiles(Filter& filter) {
  FilterOpen(filter, SYS_openat, 2);
  filter.Always({SYS_openat2}, Error(ENOSYS));
  filter.Always(
      {SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat,
       SYS_truncate, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr,
       SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr},
      kSupervise);
#ifdef __x86_64__
  FilterOpen(filter, SYS_open, 1);
  filter.Always({SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes,
                 SYS_futimesat, SYS_link, SYS_unlink},
                kSupervise);
#else
  filter.If(SYS_linkat, {0, static_cast<uint32_t>(AT_FDCWD)}, kSupervise);
  filter.If(SYS_unlinkat, {0, static_cast<uint32_t>(AT_FDCWD)}, kSupervise);
#endif
}

// File systems have many ioctls that change a file which is open for reading.
void FilterIoctls(Filter& filter) {
  for (const uint32_t command : {TIOCSTI, TIOCLINUX, FIOSETOWN, SIOCSPGRP}) {
    filter.If(SYS_ioctl, {1, command}, Error(EPERM));
  }
  constexpr uint32_t kTypeMask = _IOC_TYPEMASK << _IOC_TYPESHIFT;
  for (const uint32_t terminal_or_socket : {TCGETS, SIOCGIFNAME}) {
    filter.If(SYS_ioctl, {1, terminal_or_socket & kTypeMask, kTypeMask},
              kAllow);
  }
  for (const uint32_t command :
       {FICLONE, FICLONERANGE, FS_IOC_GETFLAGS, FS_IOC_FIEMAP}) {
    filter.If(SYS_ioctl, {1, command}, kAllow);
  }
  filter.Always({SYS_ioctl}, Error(ENOTTY));
}

void FilterSockets(Filter& filter) {
  filter.Always(
      {SYS_socket, SYS_bind, SYS_listen, SYS_connect, SYS_getsockname},
      kSupervise);
  // A datagram can be sent to any socket, and Fast Open connects as it sends.
  for (const uint32_t type : {SOCK_DGRAM, SOCK_RAW}) {
    filter.If(SYS_socketpair,
              {1, type, ~static_cast<uint32_t>(SOCK_CLOEXEC | SOCK_NONBLOCK)},
              Error(EACCES));
  }
  filter.If(SYS_socketpair, {0, AF_UNIX}, kAllow);
  filter.Always({SYS_socketpair}, Error(EAFNOSUPPORT));
  filter.If(SYS_sendto, HasFlag(3, MSG_FASTOPEN), Error(EOPNOTSUPP));
  filter.If(SYS_sendmsg, HasFlag(2, MSG_FASTOPEN), Error(EOPNOTSUPP));
  filter.If(SYS_sendmmsg, HasFlag(3, MSG_FASTOPEN), Error(EOPNOTSUPP));
}

void FilterProcesses(Filter& filter, bool supervises_signals) {
  for (const uint32_t call :
       {SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setattr,
        SYS_sched_setparam, SYS_sched_setscheduler}) {
    filter.If(call, {0, 0}, kAllow);
    filter.Always({call}, kSupervise);
  }
  filter.Always({SYS_setpriority, SYS_ioprio_set}, kSupervise);
  // The supervisor could not read such a process's arguments. It seems to work.
  filter.If(SYS_prctl, {0, PR_SET_DUMPABLE}, Error(0));
  if (!supervises_signals) return;
  filter.Always({SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo,
                 SYS_rt_tgsigqueueinfo},
                kSupervise);
  filter.If(SYS_fcntl, {1, F_SETOWN}, kSupervise);
  filter.If(SYS_fcntl, {1, F_SETOWN_EX}, Error(EPERM));
  filter.Always({SYS_pidfd_send_signal}, Error(ENOSYS));
}

void FilterWaysAround(Filter& filter) {
  // Objects that all of a user's processes share.
  filter.Always(
      {SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop,
       SYS_semctl, SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open,
       SYS_mq_unlink, SYS_add_key, SYS_request_key, SYS_keyctl},
      Error(ENOSYS));
  // A filter sees neither a ring's operations nor the flags of clone3.
  filter.Always({SYS_io_uring_setup, SYS_clone3}, Error(ENOSYS));
  // With mounts of its own, a process could give a file another real path.
  filter.If(SYS_clone, HasFlag(0, CLONE_NEWUSER), Error(EPERM));
  filter.If(SYS_unshare, HasFlag(0, CLONE_NEWUSER), Error(EPERM));
  filter.Always(
      {SYS_setns, SYS_bpf, SYS_fanotify_init, SYS_perf_event_open, SYS_syslog},
      Error(EPERM));
  // If the supervisor died, another listener could answer in its place.
  filter.If(SYS_seccomp, HasFlag(1, SECCOMP_FILTER_FLAG_NEW_LISTENER),
            Error(EPERM));
}

}  // namespace

int InstallFilter(bool supervises_signals) {
  Filter filter;
  FilterFiles(filter);
  FilterIoctls(filter);
  FilterSockets(filter);
  FilterProcesses(filter, supervises_signals);
  FilterWaysAround(filter);
  return filter.Install();
}

}  // namespace grokd::sandbox::landlock
