// The lines of `grok agent stdio`, which speaks the Agent Client Protocol, as
// values.

#ifndef SERVICE_GROK_ACP_LINE_H_
#define SERVICE_GROK_ACP_LINE_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "grokd/v1/event.pb.h"
#include "service/grok/stream_line.h"
#include "service/terms/grants.h"

namespace grokd::grok {

// The id of every call that sends a prompt. That of any other call says what
// the call is to do, as "open the session" does.
inline constexpr absl::string_view kPromptCallId = "prompt";

// A call that the CLI makes, and waits for an answer to.
struct AcpRequest {
  enum class Kind {
    kUnknown,
    kPermission,  // A tool call needs approval.
    kToolCheck,   // A tool is about to be called: the PreToolUse hook.
    kQuestion,
    kExitPlanMode,
  };

  std::string id;  // As JSON.
  Kind kind = Kind::kUnknown;

  // For kPermission: the tool call, and the ids of the options that allow and
  // reject it, once. An option that it lacks is empty.
  v1::Approval approval;
  terms::Action action;
  std::string allow_option;
  std::string reject_option;

  std::string tool_name;  // For kToolCheck.
};

struct AcpLine {
  // What a headless run would have written for it.
  StreamLine content;
  // The CLI's id for the conversation, which a subagent has its own of.
  std::string thread_id;

  std::optional<AcpRequest> request;
  // Whether a call other than a prompt has succeeded.
  bool is_reply = false;
  // Whether the MCP servers of the CLI's configuration have been started.
  bool has_started_servers = false;
  // Whether the CLI approves every tool call by itself, if the line says.
  std::optional<bool> approves_all;
  // The id of a background command or subagent that has begun, or ended.
  std::string begun_work;
  std::string ended_work;
};

// The same holds of `line` and the result as for ParseLine.
AcpLine ParseAcpLine(absl::string_view line);

// Whether a line lists the user's MCP servers, with the keys that their
// environments hold.
bool ListsServers(absl::string_view line);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_ACP_LINE_H_
