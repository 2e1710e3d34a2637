#include "service/turns/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "keeper_note.pb.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/store/tables/job_table.h"
#include "service/store/tables/queue_table.h"
#include "service/store/tables/session_table.h"
#include "service/store/tables/turn_table.h"

namespace grokd::turns {
namespace {

constexpr absl::Duration kSweepInterval = absl::Seconds(1);

struct Use {
  std::string handle;
  std::string session_id;
  int turn = 0;
};

std::string HandleOf(const terms::TurnSpec& spec) {
  return spec.secrets().empty() ? "" : spec.secrets().begin()->second;
}

// Any queued wake-up counts, since its spec may be too large to read for this.
bool IsNeeded(store::Snapshot& snapshot, const Use& use) {
  const auto row = store::FindSession(snapshot, use.session_id);
  if (!row) return false;
  const auto running = store::GetRunning(snapshot, row->key).spec;
  if (running && HandleOf(*running) == use.handle) return true;
  const std::vector<int> queued = store::ListQueued(snapshot, row->key);
  if (std::ranges::count(queued, use.turn) > 0) return true;
  for (const int number : queued) {
    if (store::GetTurn(snapshot, {row->key, number}).wake_chain() > 0) {
      return true;
    }
  }
  return std::ranges::any_of(store::ListWakingJobs(snapshot, row->key),
                             [&](const store::JobRow& job) {
                               return (job.wake == store::Wake::kForeground ||
                                       job.wake == store::Wake::kBackground) &&
                                      HandleOf(job.inherited) == use.handle;
                             });
}

// Blocks.
std::vector<SecretsMemo> FetchMemos(const Path& sockets) {
  std::vector<SecretsMemo> memos;
  for (const Path& socket : ListDirectory(sockets)) {
    SecretsMemo memo;
    if (memo.ParseFromString(process::FetchMemo(socket)) &&
        !memo.handle().empty()) {
      memos.push_back(std::move(memo));
    } else {
      unlink(socket.c_str());
    }
  }
  return memos;
}

}  // namespace

Task<> Secrets::Recover() {
  const std::vector<SecretsMemo> memos =
      co_await loop_.Offload([&] { return FetchMemos(sockets_); });
  for (const SecretsMemo& memo : memos) {
    Held& held = held_[memo.handle()];
    held.values.insert(memo.values().begin(), memo.values().end());
    held.session_id = memo.session_id();
  }
}

std::string Secrets::Take(Map& secrets) {
  if (secrets.empty()) return "";
  std::string handle = NewUuid();
  for (auto& [name, value] : secrets) {
    held_[handle].values[name] = std::exchange(value, handle);
  }
  return handle;
}

void Secrets::KeepFor(const std::string& handle, const std::string& session_id,
                      int turn) {
  const auto found = held_.find(handle);
  if (found == held_.end()) return;
  found->second.session_id = session_id;
  found->second.turn = turn;
  added_.Notify();
}

absl::Status Secrets::GiveTo(process::KeeperOptions& keeper,
                             const terms::TurnSpec& spec,
                             const std::string& session_id) const {
  if (spec.secrets().empty()) return absl::OkStatus();
  const auto found = held_.find(HandleOf(spec));
  if (found == held_.end()) {
    std::set<std::string> names;
    for (const auto& secret : spec.secrets()) names.insert(secret.first);
    return absl::DataLossError(absl::StrCat(
        "its secrets (", absl::StrJoin(names, ", "),
        ") are never stored, and were lost when the service restarted or the "
        "session moved; send a new turn with them"));
  }
  RETURN_IF_ERROR(MakePrivateDirectory(sockets_));
  keeper.secrets = found->second.values;
  SecretsMemo memo;
  memo.set_handle(found->first);
  memo.set_session_id(session_id);
  memo.mutable_values()->insert(keeper.secrets.begin(), keeper.secrets.end());
  keeper.memo = memo.SerializeAsString();
  keeper.memo_socket = sockets_ / NewUuid();
  return absl::OkStatus();
}

Task<> Secrets::KeepHouse(Flag& stop) {
  while (!stop.is_set()) {
    if (held_.empty()) {
      co_await WaitFor(loop_, kNever, added_, stop);
      continue;
    }
    co_await WaitFor(loop_, loop_.After(kSweepInterval), stop);
    if (stop.is_set()) break;
    std::vector<Use> unneeded;
    for (const auto& [handle, held] : held_) {
      if (held.session_id.empty()) continue;
      unneeded.push_back({handle, held.session_id, held.turn});
    }
    const auto sift = [&](store::Snapshot& snapshot) {
      std::erase_if(unneeded,
                    [&](const Use& use) { return IsNeeded(snapshot, use); });
      return absl::OkStatus();
    };
    const absl::Status status = co_await store_.Read(sift);
    if (!status.ok()) continue;
    for (const Use& use : unneeded) Forget(use.handle);
  }
}

}  // namespace grokd::turns
