// The keeper as the CLI's shell, which is how a command can outlast the CLI.
//
//   CLI --> stand-in ..socket.. keeper --> real shell --> ...
//                                 :
//                               relay
//
// The stand-in is the process that the CLI started. It ends as the real shell
// does, and if it is told to end, so is the command. The command's keeper is no
// descendant of the CLI, but is in the same sandbox. It copies the output both
// to the CLI and to the relay, which records it: see commands.h.
//
// A command is detached if the relay says so, or if its shell has exited and
// left something running. The stand-in then goes, and the command goes on.

#ifndef SERVICE_PROCESS_KEEPER_SHELL_H_
#define SERVICE_PROCESS_KEEPER_SHELL_H_

#include <cstdint>

#include "service/process/keeper_protocol.h"

namespace grokd::process {

// An Exit in which any bytes are valid.
struct CommandExit {
  static CommandExit From(const Exit& exit) {
    constexpr int32_t kCannotRun = 127;  // As a shell has it.
    if (exit.kind == Exit::Kind::kNotStarted) return {0, kCannotRun, 0};
    return {exit.kind == Exit::Kind::kSignaled ? 1 : 0, exit.code,
            exit.was_cut_short ? 1 : 0};
  }

  Exit Read() const {
    return {is_signal != 0 ? Exit::Kind::kSignaled : Exit::Kind::kExited,
            code & UINT8_MAX, was_cut_short != 0};
  }

  int32_t is_signal = 0;
  int32_t code = 1;
  int32_t was_cut_short = 0;
};

// Whether this program was started through the link in a kShellFolder.
bool IsRunAsShell(const char* program);

[[noreturn]] void RunAsShell(int argc, char** argv);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_SHELL_H_
