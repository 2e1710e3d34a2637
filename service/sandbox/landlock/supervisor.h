// Answers the system calls that the filter passes on.

#ifndef SERVICE_SANDBOX_LANDLOCK_SUPERVISOR_H_
#define SERVICE_SANDBOX_LANDLOCK_SUPERVISOR_H_

#include "service/base/fd.h"
#include "service/sandbox/landlock/view.h"

namespace grokd::sandbox::landlock {

// Never returns. `temporary` is the sandbox's own directory.
[[noreturn]] void Serve(const Fd& listener, const View& view,
                        const Fd& temporary, bool has_own_network);

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_SUPERVISOR_H_
