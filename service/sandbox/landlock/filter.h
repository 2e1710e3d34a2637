// The seccomp filter, which covers what Landlock does not.

#ifndef SERVICE_SANDBOX_LANDLOCK_FILTER_H_
#define SERVICE_SANDBOX_LANDLOCK_FILTER_H_

namespace grokd::sandbox::landlock {

// Filters this process's system calls for good. Returns the descriptor on which
// the supervisor gets its share of them, or -1 with errno set.
int InstallFilter(bool supervises_signals);

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_FILTER_H_
