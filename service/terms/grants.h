#ifndef SERVICE_TERMS_GRANTS_H_
#define SERVICE_TERMS_GRANTS_H_

#include <string>

#include "service/base/files.h"

namespace grokd::terms {

// What a tool call that needs approval acts on.
struct Action {
  enum class Kind { kUnknown, kCommand, kMcpTool, kEdit, kRead, kFetch, kTool };

  Kind kind = Kind::kUnknown;
  // The command, the MCP tool, the path, the URL, or else the tool's name.
  std::string subject;
};

// What "allow for the session" grants for `action`, which works in `cwd`. A
// grant covers exactly the later actions for which this gives the same text.
// Empty if the action cannot be granted, because it is unknown or too long.
std::string GrantFor(const Action& action, const Path& cwd);

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_GRANTS_H_
