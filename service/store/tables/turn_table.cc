#include "service/store/tables/turn_table.h"

#include <algorithm>
#include <utility>

#include "service/base/times.h"

namespace grokd::store {
namespace {

// Whatever a CLI reports, a sum over millions of turns must not overflow.
constexpr int64_t kMaxCountedTokens = int64_t{1} << 40;

}  // namespace

void InsertTurn(Transaction& transaction, SessionKey session,
                const v1::Turn& turn, absl::string_view fingerprint) {
  transaction.db().Execute(
      "INSERT INTO turns VALUES (?, ?, nullif(?, ''), ?, ?, NULL, 0, 0, ?)",
      {session, turn.turn(), turn.request_id(), Blob{fingerprint},
       turn.cursor(), &turn});
}

void UpdateTurn(Transaction& transaction, SessionKey session,
                const v1::Turn& turn) {
  Parameter end_time;
  if (turn.has_end_time()) {
    end_time = absl::ToUnixMicros(FromProto(turn.end_time()));
  }
  const int64_t failed = turn.state() == v1::TURN_STATE_FAILED ? 1 : 0;
  const int64_t tokens =
      std::clamp<int64_t>(turn.usage().total_tokens(), 0, kMaxCountedTokens);
  transaction.db().Execute(
      "UPDATE turns SET end_time = ?, failed = ?, tokens = ?, record = ?"
      " WHERE session = ? AND number = ?",
      {end_time, failed, tokens, &turn, session, turn.turn()});
}

std::optional<v1::Turn> FindTurn(Snapshot& snapshot, TurnKey key) {
  Rows rows = snapshot.db().Query(
      "SELECT record FROM turns WHERE session = ? AND number = ?",
      {key.session, key.number});
  if (!rows.Next()) return std::nullopt;
  return rows.Parse<v1::Turn>(0);
}

v1::Turn GetTurn(Snapshot& snapshot, TurnKey key) {
  std::optional<v1::Turn> turn = FindTurn(snapshot, key);
  if (turn) return *std::move(turn);
  snapshot.db().ReportDamage("a turn is missing");
  return {};
}

std::optional<RequestedTurn> FindTurnByRequest(Snapshot& snapshot,
                                               absl::string_view request_id) {
  Rows rows = snapshot.db().Query(
      "SELECT session, record, fingerprint FROM turns WHERE request_id = ?",
      {request_id});
  if (!rows.Next()) return std::nullopt;
  return RequestedTurn{rows.Int(0), rows.Parse<v1::Turn>(1),
                       std::string(rows.Bytes(2))};
}

void ScanTurns(Snapshot& snapshot, TurnKey after,
               absl::FunctionRef<bool(v1::Turn)> visit) {
  Rows rows = snapshot.db().Scan(
      "SELECT record FROM turns WHERE session = ? AND number > ?"
      " ORDER BY number",
      {after.session, after.number});
  while (rows.Next() && visit(rows.Parse<v1::Turn>(0))) {
  }
}

std::optional<int64_t> OldestTurnCursor(Snapshot& snapshot,
                                        SessionKey session) {
  return snapshot.db().QueryInt(
      "SELECT cursor FROM turns WHERE session = ? ORDER BY number LIMIT 1",
      {session});
}

void DeleteTurns(Transaction& transaction, SessionKey session) {
  transaction.db().Execute("DELETE FROM turns WHERE session = ?", {session});
}

std::vector<SessionKey> DeleteTurnsEndedBefore(Transaction& transaction,
                                               absl::Time cutoff, int limit) {
  std::vector<SessionKey> sessions;
  Rows rows = transaction.db().Query(
      "DELETE FROM turns WHERE (session, number) IN"
      " (SELECT session, number FROM turns WHERE end_time < ?"
      "  AND NOT EXISTS"
      "   (SELECT 1 FROM sessions WHERE id = session AND host != ?)"
      "  ORDER BY end_time LIMIT ?)"
      " RETURNING session",
      {absl::ToUnixMicros(cutoff), transaction.host(), limit});
  while (rows.Next()) sessions.push_back(rows.Int(0));
  return sessions;
}

}  // namespace grokd::store
