#include "service/turns/reattachment.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "keeper_note.pb.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/store/tables/queue_table.h"
#include "service/store/tables/session_table.h"
#include "service/turns/recovery.h"

namespace grokd::turns {
namespace {

constexpr const char* kBootIdFile = "/proc/sys/kernel/random/boot_id";
// A link is made in one step, and takes no block of a disk that may be full.
constexpr const char* kBootLink = "boot";

std::string ReadBootId() {
  std::string boot;
  std::ifstream(kBootIdFile) >> boot;
  return boot;
}

// The store has only the names of a turn's MCP servers.
bool CanLaunch(store::Snapshot& snapshot, const StartedTurn& turn,
               absl::Duration reattach_within) {
  return turn.spec.mcp_servers().empty() &&
         snapshot.now() - FromProto(turn.record.start_time()) <=
             reattach_within &&
         !HasStoredLine(snapshot, turn.key);
}

}  // namespace

Path NewRelayFolder(const grok::Installation& installation,
                    const std::string& conversation_id) {
  constexpr size_t kSuffixBytes = 8;
  return installation.Relays() /
         absl::StrCat(conversation_id, ".", NewUuid().substr(0, kSuffixBytes));
}

std::string ConversationOf(const process::Child& child) {
  return child.folder().stem();
}

absl::StatusOr<bool> AreRelaysComplete(const grok::Installation& installation) {
  RETURN_IF_ERROR(MakePrivateDirectory(installation.Relays()));
  const std::string boot = ReadBootId();
  std::error_code error;
  return !boot.empty() && std::filesystem::read_symlink(
                              installation.Relays() / kBootLink, error) == boot;
}

void MarkRelaysComplete(const grok::Installation& installation) {
  const Path link = installation.Relays() / kBootLink;
  std::error_code error;
  std::filesystem::remove(link, error);
  std::filesystem::create_symlink(ReadBootId(), link, error);
}

Reattachment PlanReattachment(store::Snapshot& snapshot, Children children,
                              bool are_relays_complete,
                              absl::Duration reattach_within) {
  struct Running {
    StartedTurn turn;
    bool may_have_run = false;
  };
  Reattachment plan;
  std::map<std::string, Running> running;  // By conversation.
  for (const store::TurnKey key : store::ListRunning(snapshot)) {
    std::optional<terms::TurnSpec> spec =
        store::GetRunning(snapshot, key.session).spec;
    if (!spec) {
      plan.lost.push_back(key);
      continue;
    }
    const v1::Session session =
        store::GetSession(snapshot, key.session).session;
    running[session.grok_thread_id()] = {
        {key, session, *std::move(spec), store::GetTurn(snapshot, key)},
        !are_relays_complete};
  }

  for (std::shared_ptr<process::Child>& child : children) {
    KeeperNote note;
    const bool has_note =
        note.ParseFromString(child->note()) && note.turn() > 0;
    const auto owner = running.find(ConversationOf(*child));
    if (owner != running.end() &&
        owner->second.turn.key.number == note.turn()) {
      owner->second.turn.child = std::move(child);
      continue;
    }
    if (owner != running.end()) owner->second.may_have_run |= !has_note;
    const bool is_idle = FromProto(note.idle_until()) > snapshot.now();
    (is_idle ? plan.idle : plan.unwanted).push_back(std::move(child));
  }

  for (auto& [conversation, each] : running) {
    StartedTurn& turn = each.turn;
    if (turn.child != nullptr ||
        (!each.may_have_run && CanLaunch(snapshot, turn, reattach_within))) {
      turn.is_resumed = true;
      plan.resumed.push_back(std::move(turn));
    } else {
      plan.lost.push_back(turn.key);
    }
  }
  return plan;
}

}  // namespace grokd::turns
