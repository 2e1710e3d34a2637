// A turn's options, as the CLI takes them in either protocol.

#ifndef SERVICE_GROK_OPTIONS_H_
#define SERVICE_GROK_OPTIONS_H_

#include <array>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/process/command.h"
#include "service/terms/rules.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

inline constexpr std::array<const char*, 3> kReadOnlyTools = {
    "read_file", "grep", "list_dir"};
// The CLI adds these to any list of tools, unless they are disallowed.
inline constexpr std::array<const char*, 2> kMcpTools = {"search_tool",
                                                         "use_tool"};

bool IsReadOnlyTool(absl::string_view name);

// Refuses an option that the CLI would reject, ignore or misread.
absl::Status CheckOptions(const terms::TurnSpec& spec);

// Headless, unless the turn needs something that only ACP has.
v1::LineFormat FormatOf(const terms::TurnSpec& spec);

// The turn's `deny` rules. Where its network leaves out the web at large, they
// cover searches too, which the model's server would make for it.
terms::Rules DenyRules(const terms::TurnSpec& spec);

// `rules` as the CLI must be given them. It does not expand "~", so a pattern
// that begins with one is given both as it is and with `environment`'s HOME.
absl::StatusOr<std::vector<terms::Rule>> ExpandRules(
    const terms::Rules& rules, const process::Environment& environment);

// An `output_schema` as JSON.
std::string SchemaText(const google::protobuf::Value& schema);

// Such as "xhigh".
std::string EffortName(v1::ReasoningEffort effort);

// The environment of an MCP server that is a program. The model's key is blank
// in it, since the CLI's policy for tool shells does not cover MCP servers.
std::map<std::string, std::string> EnvironmentOf(const v1::McpServer& server);

// Such as "image/png". Empty if the bytes are no image that the CLI takes.
absl::string_view MediaTypeOf(const v1::Image& image);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_OPTIONS_H_
