// The sandbox for a machine that forbids namespaces. It is a mode of
// grokd-keeper, so nothing in this folder uses a library other than libc.
//
//   grokd-keeper --landlock TEMPORARY [OPTION]... -- PROGRAM [ARGUMENT...]
//
//   launcher --> supervisor --> program --> ...
//
// The launcher ends as the program does. The supervisor stays for as long as
// any process of the sandbox does, and adopts its orphans. Landlock keeps those
// processes from files (view.h). For the rest, a seccomp filter (filter.h)
// refuses a system call or passes it to the supervisor (supervisor.h).
//
// The directory TEMPORARY is made for the sandbox, and removed after it. So are
// those beside it whose sandboxes were killed.
//
// Of two options for paths, the one for the deeper path wins.
//
//   --read PATH, --write PATH, --hide PATH
//   --replace PATH SOURCE  Whoever opens the file PATH to read it gets SOURCE.
//   --scratch PATH         Makes an empty directory, which can be written.
//   --input PATH           Copies standard input to a new file.
//   --own-network          Only the sandbox's own listeners can be reached.
//   --abi NUMBER           Uses no more of Landlock than that version has.

#ifndef SERVICE_SANDBOX_LANDLOCK_LAUNCHER_H_
#define SERVICE_SANDBOX_LANDLOCK_LAUNCHER_H_

namespace grokd::sandbox::landlock {

// Begins what the launcher prints when it cannot make the sandbox.
inline constexpr const char* kErrorPrefix = "landlock: ";

// `arguments` are those after --landlock.
[[noreturn]] void Launch(char** arguments);

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_LAUNCHER_H_
