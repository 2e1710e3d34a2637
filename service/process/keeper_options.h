#ifndef SERVICE_PROCESS_KEEPER_OPTIONS_H_
#define SERVICE_PROCESS_KEEPER_OPTIONS_H_

#include <map>
#include <string>
#include <string_view>

#include "service/process/keeper_protocol.h"

namespace grokd::process {

using Environment = std::map<std::string, std::string>;

// What a keeper is told through a file in memory, at kOptionsFd. Its arguments
// would show this to every user, and its environment would apply to itself.
struct KeeperOptions {
  std::string Encode() const;
  // Fields that are missing keep their defaults, so new ones go at the end.
  static KeeperOptions Decode(std::string_view bytes);

  Limits limits;
  // A relay gives both to the commands of its shell, and not to its program.
  // Every keeper masks the secrets' values in the output of commands.
  Environment variables;
  Environment secrets;
  // The keeper holds `memo` in memory, and writes it to whoever connects to a
  // socket that it makes at this path, if there is one.
  std::string memo_socket;
  std::string memo;
  // The folder in which to make a cgroup for the tree, if there is one.
  std::string cgroups;
};

// The memo of the keeper that listens at `socket`. Empty if it has gone, or
// does not answer within a second. Blocks.
std::string FetchMemo(const std::string& socket);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_OPTIONS_H_
