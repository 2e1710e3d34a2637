// A system call that the filter has passed to the supervisor.
//
// The caller's other threads go on running, and can change its memory and its
// descriptors. So a call that must not be made with other arguments is never
// continued: the supervisor makes it, on copies.

#ifndef SERVICE_SANDBOX_LANDLOCK_CALL_H_
#define SERVICE_SANDBOX_LANDLOCK_CALL_H_

#include <linux/seccomp.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "service/base/fd.h"

namespace grokd::sandbox::landlock {

// Any thread may use a copy. It needs exactly one answer.
class Call {
 public:
  Call(const Fd& listener, const seccomp_notif& notice)
      : listener_(listener.get()), notice_(notice) {}

  int number() const { return notice_.data.nr; }
  pid_t thread() const { return static_cast<pid_t>(notice_.pid); }
  uint64_t Word(int index) const { return notice_.data.args[index]; }
  int Int(int index) const { return static_cast<int>(Word(index)); }

  // These use the memory that an argument points to, and set errno if they
  // fail.
  bool Read(int index, void* bytes, size_t size) const;
  bool Write(int index, void* bytes, size_t size) const;
  std::optional<std::string> ReadString(int index) const;

  // The file that the caller means by a descriptor or a path, opened with
  // O_PATH. `flags` may have O_NOFOLLOW, and `resolve` is as for openat2.
  Fd Find(int fd) const;
  Fd Find(int directory, std::string path, int flags = 0,
          uint64_t resolve = 0) const;

  // The answers. Fail(0) is a success. Return passes errno on if `result` is
  // negative, and so does ReturnFile if `file` is not valid.
  void Continue() const;
  void Fail(int error) const;
  void Return(int64_t result) const;
  void ReturnFile(const Fd& file, bool closes_on_exec) const;

 private:
  bool Copy(uint64_t address, void* bytes, size_t size, bool writes) const;
  void Send(seccomp_notif_resp response) const;

  int listener_;
  seccomp_notif notice_;
};

// A number from /proc/PID/status, such as that of "PPid". 0 if there is none.
pid_t StatusField(pid_t pid, const std::string& name);

// Whether the process or thread descends from the supervisor.
bool IsInSandbox(pid_t pid);

// The paths of all that the sandbox's processes have in /proc/PID/`folder`,
// which is "fd" or "fdinfo".
std::vector<std::string> ListDescriptors(const std::string& folder);

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_CALL_H_
