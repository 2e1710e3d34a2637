#include "service/grok/transcript.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <ranges>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/grok/json.h"

namespace grokd::grok {
namespace {

// The history is read from its end, in a window that grows until it is enough.
constexpr size_t kFirstWindowBytes = 128 << 10;
constexpr size_t kLastWindowBytes = 128 << 20;
constexpr size_t kMaxContextBytes = 16 << 20;

bool IsUnreserved(char c) {
  return absl::ascii_isalnum(c) || absl::StrContains("-._~", c);
}

// A confined agent can write here, and must not lead the service elsewhere.
bool IsUnlinked(const Path& path) { return RealPath(path) == path; }

struct HistoryEntry {
  bool is_response = false;
  bool is_prompt = false;
  bool has_tool_calls = false;
  std::string text;
};

HistoryEntry ParseEntry(absl::string_view line) try {
  const simdjson::padded_string padded(line.data(), line.size());
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(padded);
  HistoryEntry entry;
  bool is_synthetic = false;
  json::ForEachField(document.get_object().value(), [&](auto key,
                                                        json::Value value) {
    if (key == "type") entry.is_response = json::Text(value) == "assistant";
    if (key == "prompt_index") entry.is_prompt = true;
    if (key == "synthetic_reason") is_synthetic = true;
    if (key == "tool_calls") {
      json::ForEachElement(value, [&](auto) { entry.has_tool_calls = true; });
    }
    if (key == "content" && json::Is(value, json::Type::string)) {
      entry.text = std::string(json::Text(value));
    }
  });
  entry.is_prompt &= !is_synthetic;
  return entry;
} catch (const simdjson::simdjson_error&) {
  return {};
}

std::string FindDroppedImages(absl::string_view prompt_line) {
  constexpr absl::string_view kOpening = "<image_dropped_notice>\\n";
  const size_t start = prompt_line.rfind(kOpening);
  if (start == absl::string_view::npos) return "";
  const absl::string_view rest = prompt_line.substr(start + kOpening.size());
  return std::string(rest.substr(0, rest.find("\\n")));
}

// As the history has it: Background task \"ID\" completed (exit code: 3).
void AddReportedTasks(absl::string_view line, std::set<std::string>& tasks) {
  constexpr absl::string_view kOpening = R"(Background task \")";
  for (size_t start = 0;
       (start = line.find(kOpening)) != absl::string_view::npos;) {
    line.remove_prefix(start + kOpening.size());
    const absl::string_view id = line.substr(0, line.find('\\'));
    if (absl::StartsWith(line.substr(id.size()), R"(\" completed)")) {
      tasks.emplace(id);
    }
  }
}

// Searches back for the last response and then for its prompt. Returns whether
// it reached the prompt.
bool SearchHistory(absl::string_view history,
                   std::optional<LastExchange>& exchange) {
  const std::vector<absl::string_view> lines =
      absl::StrSplit(history, '\n', absl::SkipEmpty());
  for (const absl::string_view line : std::views::reverse(lines)) {
    if (exchange) AddReportedTasks(line, exchange->reported_tasks);
    if (exchange && !absl::StrContains(line, "\"prompt_index\"")) continue;
    HistoryEntry entry = ParseEntry(line);
    if (entry.is_prompt) {
      if (exchange) exchange->dropped_images = FindDroppedImages(line);
      return true;
    }
    if (entry.is_response && !exchange) {
      exchange = {entry.has_tool_calls ? "" : std::move(entry.text),
                  entry.has_tool_calls};
    }
  }
  return false;
}

void AddFailure(absl::string_view line,
                std::map<std::string, std::string>& failures) {
  simdjson::dom::parser parser;
  const auto event = parser.parse(line.data(), line.size());
  std::string_view name;
  std::string_view message;
  if (event["server_name"].get(name) == simdjson::SUCCESS &&
      event["error_message"].get(message) == simdjson::SUCCESS) {
    failures.emplace(name, message);
  }
}

// Each run that has MCP servers logs their configuration, and then their fates.
std::map<std::string, std::string> FindFailedServers(const Path& folder) {
  const std::string log =
      ReadTranscriptFile(folder / "events.jsonl", kMaxContextBytes)
          .value_or("");
  std::map<std::string, std::string> failures;
  for (const absl::string_view line : absl::StrSplit(log, '\n')) {
    if (absl::StrContains(line, R"("type":"mcp_config_resolved")")) {
      failures.clear();
    } else if (absl::StrContains(line, R"("type":"mcp_server_failed")")) {
      AddFailure(line, failures);
    }
  }
  return failures;
}

}  // namespace

std::optional<Path> FindDirectoryFolder(const Path& sessions, const Path& cwd) {
  const std::optional<Path> root = RealPath(sessions);
  if (!root) return std::nullopt;
  const std::string name = PercentEncode(cwd.native(), IsUnreserved);
  if (name.size() <= NAME_MAX) {
    return IsUnlinked(*root / name) ? std::optional(*root / name)
                                    : std::nullopt;
  }
  // The CLI names the folder of a long directory by a hash.
  for (const Path& folder : ListDirectory(*root)) {
    const auto owner = ReadTranscriptFile(folder / ".cwd", PATH_MAX);
    if (owner.ok() && *owner == cwd.native()) return folder;
  }
  return std::nullopt;
}

std::optional<Path> FindFolder(const Path& sessions,
                               const Conversation& conversation) {
  const std::optional<Path> root = RealPath(sessions);
  if (!root) return std::nullopt;
  // A hashed folder that MoveTranscript made does not name its directory.
  const std::string name =
      PercentEncode(conversation.cwd.native(), IsUnreserved);
  const std::vector<Path> parents = name.size() <= NAME_MAX
                                        ? std::vector<Path>{*root / name}
                                        : ListDirectory(*root);
  for (const Path& parent : parents) {
    Path folder = parent / conversation.id;
    if (IsDirectory(folder) && IsUnlinked(folder)) return folder;
  }
  return std::nullopt;
}

std::optional<Path> FindTranscript(const Path& sessions,
                                   const Conversation& conversation) {
  std::optional<Path> folder = FindFolder(sessions, conversation);
  return folder && Exists(*folder / "summary.json") ? folder : std::nullopt;
}

absl::StatusOr<std::string> ReadTranscriptFile(const Path& path,
                                               size_t max_bytes) {
  if (!IsUnlinked(path)) return absl::NotFoundError(path.native());
  return ReadFileTail(path, max_bytes);
}

absl::StatusOr<bool> TranscriptFileContains(const Path& path,
                                            absl::string_view text) {
  if (!IsUnlinked(path)) return false;
  ASSIGN_OR_RETURN(const Fd file, OpenRegularFile(path, O_RDONLY));
  // Each piece overlaps the next, so that `text` is whole in one of them.
  std::string piece(kFirstWindowBytes + text.size(), '\0');
  for (size_t offset = 0; offset < kLastWindowBytes;
       offset += kFirstWindowBytes) {
    const ssize_t size = pread(file.get(), piece.data(), piece.size(),
                               static_cast<off_t>(offset));
    if (size < 0) return SystemError(path.native());
    if (size == 0) break;
    if (absl::StrContains(absl::string_view(piece.data(), size), text))
      return true;
  }
  return false;
}

absl::Status MoveTranscript(const Path& folder, const Path& sessions) {
  const Path parent = sessions / folder.parent_path().filename();
  if (std::error_code error; std::filesystem::is_symlink(parent, error)) {
    RETURN_IF_ERROR(RemoveTree(parent));
  }
  RETURN_IF_ERROR(MakePrivateDirectory(parent));
  const Path destination = parent / folder.filename();
  RETURN_IF_ERROR(RemoveTree(destination));
  if (std::rename(folder.c_str(), destination.c_str()) != 0) {
    return SystemError(folder.native());
  }
  return absl::OkStatus();
}

bool HasPrompt(const Path& folder) {
  const auto contains = [](const Path& file, absl::string_view text) {
    return TranscriptFileContains(file, text).value_or(false);
  };
  const Path history = folder / "chat_history.jsonl";
  // The CLI rebuilds a history that is missing or empty from its updates.
  if (ReadTranscriptFile(history, 1).value_or("").empty()) {
    return contains(folder / "updates.jsonl", R"("user_message_chunk")");
  }
  // Prompts in a rebuilt history have no index, but their answers are there.
  return contains(history, R"("prompt_index":)") ||
         contains(history, R"("type":"assistant")") ||
         contains(history, R"("synthetic_reason":"compaction_meta")");
}

bool HasEndedTurn(const Path& folder) {
  constexpr size_t kLastLineBytes = 1024;
  const std::string tail =
      ReadTranscriptFile(folder / "events.jsonl", kLastLineBytes).value_or("");
  const std::vector<absl::string_view> lines =
      absl::StrSplit(tail, '\n', absl::SkipEmpty());
  return !lines.empty() &&
         absl::StrContains(lines.back(), R"("type":"turn_ended")");
}

std::optional<LastExchange> ReadLastExchange(const Path& folder,
                                             bool with_servers) {
  std::optional<LastExchange> exchange;
  for (size_t window = kFirstWindowBytes; window <= kLastWindowBytes;
       window *= 4) {
    const auto history =
        ReadTranscriptFile(folder / "chat_history.jsonl", window);
    if (!history.ok() || SearchHistory(*history, exchange) ||
        history->size() < window) {
      break;
    }
  }
  if (exchange && with_servers) {
    exchange->failed_mcp_servers = FindFailedServers(folder);
  }
  return exchange;
}

absl::Status BlankLines(const Path& path, const std::set<std::string>& marks) {
  if (!Exists(path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Fd file, OpenRegularFile(path, O_WRONLY));
  // The CLI holds this lock while it shortens its log, which moves the lines.
  flock(file.get(), LOCK_EX);
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const auto is_in_line = [&](const std::string& mark) {
      return absl::StrContains(line, mark);
    };
    if (std::ranges::none_of(marks, is_in_line)) continue;
    lseek(file.get(), line.data() - text.data(), SEEK_SET);
    RETURN_IF_ERROR(WriteAll(file, std::string(line.size(), ' ')));
  }
  return absl::OkStatus();
}

absl::Status ErasePromptHistory(const Path& folder,
                                const Conversation& conversation) {
  return BlankLines(folder.parent_path() / "prompt_history.jsonl",
                    {absl::StrCat(R"("session_id":")", conversation.id)});
}

}  // namespace grokd::grok
