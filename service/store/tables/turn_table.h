#ifndef SERVICE_STORE_TABLES_TURN_TABLE_H_
#define SERVICE_STORE_TABLES_TURN_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grokd/v1/session.pb.h"
#include "service/store/store.h"
#include "service/store/tables/session_table.h"

namespace grokd::store {

struct TurnKey {
  SessionKey session = 0;
  int number = 0;
};

// `fingerprint` tells a retry of the turn's `request_id` from a reuse of it.
void InsertTurn(Transaction& transaction, SessionKey session,
                const v1::Turn& turn, absl::string_view fingerprint);
void UpdateTurn(Transaction& transaction, SessionKey session,
                const v1::Turn& turn);

std::optional<v1::Turn> FindTurn(Snapshot& snapshot, TurnKey key);
// The turn must exist.
v1::Turn GetTurn(Snapshot& snapshot, TurnKey key);

struct RequestedTurn {
  SessionKey session = 0;
  v1::Turn turn;
  std::string fingerprint;
};
std::optional<RequestedTurn> FindTurnByRequest(Snapshot& snapshot,
                                               absl::string_view request_id);

// Visits a session's turns past `after`, for as long as `visit` returns true.
void ScanTurns(Snapshot& snapshot, TurnKey after,
               absl::FunctionRef<bool(v1::Turn)> visit);

// The cursor before the first event of the session's oldest turn.
std::optional<int64_t> OldestTurnCursor(Snapshot& snapshot, SessionKey session);

void DeleteTurns(Transaction& transaction, SessionKey session);

// Deletes up to `limit` of this host's turns that ended before `cutoff`.
// Returns the session of each.
std::vector<SessionKey> DeleteTurnsEndedBefore(Transaction& transaction,
                                               absl::Time cutoff, int limit);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_TURN_TABLE_H_
