// The turns that have not ended: which wait, which run, and which starts next.
// Each host has a queue of its own, and counts only its own turns.

#ifndef SERVICE_STORE_TABLES_QUEUE_TABLE_H_
#define SERVICE_STORE_TABLES_QUEUE_TABLE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "service/store/store.h"
#include "service/store/tables/turn_table.h"
#include "turn_spec.pb.h"

namespace grokd::store {

void AddQueued(Transaction& transaction, TurnKey key, absl::string_view caller,
               const terms::TurnSpec& spec);
// Removes a turn from the queue, and returns what it is to run.
terms::TurnSpec TakeQueued(Transaction& transaction, TurnKey key);
// The numbers of a session's queued turns, in order.
std::vector<int> ListQueued(Snapshot& snapshot, SessionKey session);
int64_t CountQueued(Snapshot& snapshot);

void AddRunning(Transaction& transaction, TurnKey key, absl::string_view caller,
                const terms::TurnSpec& spec);
void RemoveRunning(Transaction& transaction, SessionKey session);
std::vector<TurnKey> ListRunning(Snapshot& snapshot);
int64_t CountRunning(Snapshot& snapshot);

// What is kept of a session's running turn for the next service.
struct RunningRow {
  std::optional<terms::TurnSpec> spec;  // Format 1 had none.
  int announced_approvals = 0;
};
RunningRow GetRunning(Snapshot& snapshot, SessionKey session);
void SetAnnouncedApprovals(Transaction& transaction, TurnKey key, int count);

// Whether any session, of any host, has a queued or running turn.
bool HasUnfinishedTurn(Snapshot& snapshot);

// The queued turn that should start next, if any can. Its caller is the one who
// has the fewest running, or among equals who was served longest ago. Its
// session is that caller's that has waited longest. A session that has had a
// turn rejoins at the back.
std::optional<TurnKey> NextToStart(Snapshot& snapshot);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_QUEUE_TABLE_H_
