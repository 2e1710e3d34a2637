// Reading the lines about tool calls, which are alike in the CLI's two formats.

#ifndef SERVICE_GROK_TOOL_LINES_H_
#define SERVICE_GROK_TOOL_LINES_H_

#include "service/grok/json.h"
#include "service/grok/stream_line.h"

namespace grokd::grok {

// A call as the CLI names it. Every MCP call is then one of "use_tool".
v1::ToolStarted ParseToolCall(json::Object line);

// Gives a call of "use_tool" the name and arguments of the MCP tool.
void UnwrapMcpCall(v1::ToolStarted& call);

// A call as the model means it: an MCP call has its tool's name and arguments,
// and a search on the model's server is "web_search" or "x_search".
ToolCallLine ParseToolStart(json::Object line);

ToolUpdateLine ParseToolUpdate(json::Object line);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_TOOL_LINES_H_
