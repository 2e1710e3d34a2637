#include "service/grok/removal.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <ranges>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "service/base/status_macros.h"
#include "simdjson.h"

namespace grokd::grok {
namespace {

constexpr size_t kMaxFileBytes = 64 << 20;

// The CLI makes a folder here for each conversation, whatever TMPDIR says.
constexpr const char* kTemporaryFolders = "/tmp/sessions";

// A text field of a JSON file: empty if the file lacks it, and nothing if the
// file is missing or damaged.
std::optional<std::string> ReadField(const Path& file, const char* name) {
  const std::string text = ReadTranscriptFile(file, kMaxFileBytes).value_or("");
  simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (parser.parse(text).get(object) != simdjson::SUCCESS) return std::nullopt;
  std::string_view value;
  return std::string(object[name].get(value) == simdjson::SUCCESS ? value : "");
}

// The ids of the subagents that the conversation in `folder` started itself,
// and not of those that a fork knows from its source.
std::vector<std::string> ListSubagents(const Path& folder) {
  const Path records = folder / "subagents";
  if (RealPath(records) != records) return {};
  std::vector<std::string> ids;
  const std::string own_id = folder.filename();
  for (const Path& record : ListDirectory(records)) {
    const auto parent = ReadField(record / "meta.json", "parent_session_id");
    if (parent.value_or(own_id) == own_id) ids.push_back(record.filename());
  }
  return ids;
}

// A subagent may work in any directory, so its folder may be under any.
std::map<std::string, Path> ListFolders(const Path& sessions) {
  std::map<std::string, Path> folders;
  for (const Path& parent :
       ListDirectory(RealPath(sessions).value_or(sessions))) {
    for (const Path& folder : ListDirectory(parent)) {
      if (IsDirectory(folder)) folders.emplace(folder.filename(), folder);
    }
  }
  return folders;
}

// A confined agent can write its own list of subagents, and must not be able to
// have another conversation removed. A subagent that was killed as it started
// has neither a summary nor a history.
bool IsSubagent(const Path& folder) {
  const auto kind = ReadField(folder / "summary.json", "session_kind");
  return kind ? kind->starts_with("subagent")
              : !Exists(folder / "chat_history.jsonl");
}

void AddSubagents(const Path& sessions, Remains& remains) {
  std::vector<std::string> pending;
  const auto add_children = [&](const Path& folder) {
    std::ranges::copy(ListSubagents(folder), std::back_inserter(pending));
  };
  std::ranges::for_each(remains.folders, add_children);
  if (pending.empty()) return;
  const std::map<std::string, Path> folders = ListFolders(sessions);
  while (!pending.empty()) {
    const std::string id = std::move(pending.back());
    pending.pop_back();
    const auto found = folders.find(id);
    if (found == folders.end() || !IsSubagent(found->second) ||
        !remains.ids.insert(id).second) {
      continue;
    }
    remains.subagent_folders.push_back(found->second);
    add_children(found->second);
  }
}

// Whether an entry of a working directory's folder holds nothing of value.
bool IsDisposable(const Path& entry) {
  if (entry.filename() == ".cwd") return true;
  if (entry.filename() != "prompt_history.jsonl") return false;
  const auto prompts = ReadFile(entry);
  return prompts.ok() && absl::StripAsciiWhitespace(*prompts).empty();
}

// Not RemoveTree: a conversation that has just begun there must stay.
void RemoveIfUnused(const Path& directory_folder) {
  const std::vector<Path> entries = ListDirectory(directory_folder);
  if (!std::ranges::all_of(entries, IsDisposable)) return;
  for (const Path& entry : entries) unlink(entry.c_str());
  rmdir(directory_folder.c_str());
}

// All users share the parent, so a failure here may be no fault of ours.
void RemoveTemporaryFolder(const std::string& id) {
  const Path folder = Path(kTemporaryFolders) / id;
  if (RealPath(folder) == folder) RemoveTree(folder).IgnoreError();
}

}  // namespace

Remains FindRemains(const Installation& installation,
                    const Conversation& conversation,
                    const std::string& source_id) {
  const Path shared = installation.SharedSessions();
  Remains remains{
      .ids = {conversation.id},
      .directory_folder = FindDirectoryFolder(shared, conversation.cwd)};
  if (const auto folder = FindFolder(shared, conversation)) {
    remains.folders.push_back(*folder);
    remains.directory_folder = folder->parent_path();
  }
  for (const std::string& owner : {conversation.id, source_id}) {
    if (owner.empty()) continue;
    const auto folder =
        FindFolder(installation.PrivateSessions({owner}), conversation);
    if (folder) remains.folders.push_back(*folder);
  }
  AddSubagents(shared, remains);
  return remains;
}

absl::Status RemoveSubagents(const Remains& remains) {
  for (const Path& folder : std::views::reverse(remains.subagent_folders)) {
    RemoveTemporaryFolder(folder.filename());
    RETURN_IF_ERROR(ErasePromptHistory(folder, {folder.filename()}));
    RETURN_IF_ERROR(RemoveTree(folder));
    if (folder.parent_path() != remains.directory_folder) {
      RemoveIfUnused(folder.parent_path());
    }
  }
  return absl::OkStatus();
}

absl::Status RemoveConversation(const Installation& installation,
                                const Conversation& conversation,
                                const Remains& remains, bool is_last_in_cwd) {
  RemoveTemporaryFolder(conversation.id);
  for (const Path& folder : remains.folders)
    RETURN_IF_ERROR(RemoveTree(folder));
  if (const std::optional<Path>& parent = remains.directory_folder) {
    RETURN_IF_ERROR(
        ErasePromptHistory(*parent / conversation.id, conversation));
    if (is_last_in_cwd) RemoveIfUnused(*parent);
  }
  // The CLI's log quotes the start of each subagent's answer.
  RETURN_IF_ERROR(
      BlankLines(installation.home / "logs/unified.jsonl", remains.ids));
  RETURN_IF_ERROR(RemoveTree(installation.AcpFiles(conversation)));
  RETURN_IF_ERROR(RemoveTree(installation.sandbox.FolderOf(conversation.id)));
  return RemoveTree(installation.PrivateSessions(conversation));
}

}  // namespace grokd::grok
