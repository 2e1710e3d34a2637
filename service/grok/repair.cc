#include "service/grok/repair.h"

#include <algorithm>
#include <optional>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/grok/json_writer.h"
#include "simdjson.h"

namespace grokd::grok {
namespace {

constexpr size_t kMaxFileBytes = 128 << 20;

absl::StatusOr<bool> HasSummary(const Path& folder) {
  const auto summary =
      ReadTranscriptFile(folder / "summary.json", kMaxFileBytes);
  if (absl::IsNotFound(summary.status())) return false;
  RETURN_IF_ERROR(summary.status());
  simdjson::dom::parser parser;
  return parser.parse(*summary).is_object();
}

// The model that gave the last answer; empty if there is none.
std::string LastModel(absl::string_view history) {
  constexpr absl::string_view kKey = R"("model_id":")";
  const size_t start = history.rfind(kKey);
  if (start == absl::string_view::npos) return "";
  const absl::string_view rest = history.substr(start + kKey.size());
  const size_t end = rest.find_first_of("\"\n");
  const bool is_whole = end != absl::string_view::npos && rest[end] == '"';
  return is_whole ? std::string(rest.substr(0, end)) : "";
}

// Only the fields that the CLI requires. It adds the others as it goes on.
std::string NewSummary(const Path& folder, const Conversation& conversation,
                       const std::string& model) {
  const auto read = [&](const char* name) {
    return ReadTranscriptFile(folder / name, kMaxFileBytes).value_or("");
  };
  const std::string history = read("chat_history.jsonl");
  const std::string now = absl::FormatTime(absl::Now(), absl::UTCTimeZone());
  return boost::json::serialize(boost::json::object{
      {"info", {{"id", conversation.id}, {"cwd", conversation.cwd.native()}}},
      {"session_summary", ""},
      {"created_at", now},
      {"updated_at", now},
      {"num_messages", std::ranges::count(read("updates.jsonl"), '\n')},
      {"num_chat_messages", std::ranges::count(history, '\n')},
      {"current_model_id", model.empty() ? LastModel(history) : model},
      {"chat_format_version", 1}});
}

absl::Status Repair(const Path& folder, const Conversation& conversation,
                    const std::string& model) {
  ASSIGN_OR_RETURN(const bool has_summary, HasSummary(folder));
  if (has_summary) return absl::OkStatus();
  const Path history = folder / "chat_history.jsonl";
  ASSIGN_OR_RETURN(const bool has_history,
                   TranscriptFileContains(history, R"("type":"user")"));
  if (!has_history) {
    ASSIGN_OR_RETURN(
        const bool has_updates,
        TranscriptFileContains(folder / "updates.jsonl", "user_message_chunk"));
    if (!has_updates) return RemoveTree(folder);
    // The CLI rebuilds the history from the updates, but only if it has none.
    RETURN_IF_ERROR(RemoveTree(history));
  }
  RETURN_IF_ERROR(WritePrivateFile(folder / "summary.json",
                                   NewSummary(folder, conversation, model)));
  LogInfo("transcript_repaired", {{"folder", folder.native()}});
  return absl::OkStatus();
}

}  // namespace

absl::Status RepairTranscript(const Installation& installation,
                              const Conversation& conversation,
                              const std::string& model) {
  for (const Path& sessions : {installation.SharedSessions(),
                               installation.PrivateSessions(conversation)}) {
    if (const std::optional<Path> folder = FindFolder(sessions, conversation)) {
      RETURN_IF_ERROR(Repair(*folder, conversation, model));
    }
  }
  return absl::OkStatus();
}

}  // namespace grokd::grok
