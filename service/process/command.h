#ifndef SERVICE_PROCESS_COMMAND_H_
#define SERVICE_PROCESS_COMMAND_H_

#include <string>
#include <vector>

#include "service/base/files.h"
#include "service/process/keeper_options.h"

namespace grokd::process {

// A program to run.
struct Command {
  std::vector<std::string> argv;  // The first is an absolute path.
  Environment environment;
  Path directory = "/";
  std::string input;  // Its standard input, as a file in memory.
  // Makes its standard input a pipe instead, for Child::Write.
  bool is_interactive = false;
  // The shell that its keeper stands in for, if any: see kShellFolder.
  Path shell;
  KeeperOptions keeper;
  // If there are any, its keeper starts a gateway with them: see kGatewayFd.
  std::string gateway_settings;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_COMMAND_H_
