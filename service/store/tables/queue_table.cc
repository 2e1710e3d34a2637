#include "service/store/tables/queue_table.h"

#include "absl/strings/substitute.h"

namespace grokd::store {
namespace {

// Keeps the `ready` table true after a change to a session's turns.
void UpdateReadiness(Connection& db, SessionKey session) {
  db.Execute(
      "DELETE FROM ready WHERE session = ?1"
      " AND (EXISTS (SELECT 1 FROM running WHERE session = ?1)"
      "  OR NOT EXISTS (SELECT 1 FROM queued WHERE session = ?1))",
      {session});
  db.Execute(
      "INSERT INTO ready"
      " SELECT (SELECT coalesce(max(ticket), 0) + 1 FROM ready),"
      "  session, host, caller FROM queued WHERE session = ?1"
      " AND NOT EXISTS (SELECT 1 FROM running WHERE session = ?1)"
      " ORDER BY number LIMIT 1 ON CONFLICT DO NOTHING",
      {session});
}

int64_t CountOwn(Connection& db, absl::string_view table) {
  return db.QueryInt("SELECT count(*) FROM " + Own(db, table)).value_or(0);
}

TurnKey ToTurnKey(const Rows& rows) {
  return {rows.Int(0), static_cast<int>(rows.Int(1))};
}

}  // namespace

void AddQueued(Transaction& transaction, TurnKey key, absl::string_view caller,
               const terms::TurnSpec& spec) {
  transaction.db().Execute(
      "INSERT INTO queued VALUES (?, ?, ?, ?, ?)",
      {key.session, key.number, transaction.host(), caller, &spec});
  UpdateReadiness(transaction.db(), key.session);
}

terms::TurnSpec TakeQueued(Transaction& transaction, TurnKey key) {
  terms::TurnSpec spec;
  {
    Rows rows = transaction.db().Query(
        "DELETE FROM queued WHERE session = ? AND number = ? RETURNING request",
        {key.session, key.number});
    while (rows.Next()) spec = rows.Parse<terms::TurnSpec>(0);
  }
  UpdateReadiness(transaction.db(), key.session);
  return spec;
}

std::vector<int> ListQueued(Snapshot& snapshot, SessionKey session) {
  std::vector<int> numbers;
  Rows rows = snapshot.db().Query(
      "SELECT number FROM queued WHERE session = ? ORDER BY number", {session});
  while (rows.Next()) numbers.push_back(static_cast<int>(rows.Int(0)));
  return numbers;
}

int64_t CountQueued(Snapshot& snapshot) {
  return CountOwn(snapshot.db(), "queued");
}

void AddRunning(Transaction& transaction, TurnKey key, absl::string_view caller,
                const terms::TurnSpec& spec) {
  transaction.db().Execute(
      "INSERT INTO running VALUES (?, ?, ?, ?, ?, 0)",
      {key.session, key.number, transaction.host(), caller, &spec});
  transaction.db().Execute("DELETE FROM served WHERE caller = ?", {caller});
  transaction.db().Execute(
      "INSERT INTO served SELECT coalesce(max(ticket), 0) + 1, ? FROM served",
      {caller});
  UpdateReadiness(transaction.db(), key.session);
}

void RemoveRunning(Transaction& transaction, SessionKey session) {
  transaction.db().Execute("DELETE FROM running WHERE session = ?", {session});
  UpdateReadiness(transaction.db(), session);
}

std::vector<TurnKey> ListRunning(Snapshot& snapshot) {
  std::vector<TurnKey> turns;
  Rows rows = snapshot.db().Query("SELECT session, number FROM " +
                                  Own(snapshot.db(), "running"));
  while (rows.Next()) turns.push_back(ToTurnKey(rows));
  return turns;
}

int64_t CountRunning(Snapshot& snapshot) {
  return CountOwn(snapshot.db(), "running");
}

RunningRow GetRunning(Snapshot& snapshot, SessionKey session) {
  Rows rows = snapshot.db().Query(
      "SELECT spec, announced FROM running WHERE session = ?", {session});
  if (!rows.Next() || rows.IsNull(0)) return {};
  return {rows.Parse<terms::TurnSpec>(0), static_cast<int>(rows.Int(1))};
}

void SetAnnouncedApprovals(Transaction& transaction, TurnKey key, int count) {
  transaction.db().Execute(
      "UPDATE running SET announced = ?3"
      " WHERE session = ?1 AND number = ?2 AND announced < ?3",
      {key.session, key.number, count});
}

bool HasUnfinishedTurn(Snapshot& snapshot) {
  return snapshot.db()
      .QueryInt("SELECT 1 FROM running UNION ALL SELECT 1 FROM queued LIMIT 1")
      .has_value();
}

std::optional<TurnKey> NextToStart(Snapshot& snapshot) {
  Rows rows = snapshot.db().Query(absl::Substitute(
      R"sql(
      SELECT session, number FROM queued
      WHERE session = (SELECT session FROM ready WHERE ticket = (
        SELECT min(ticket) FROM $0 GROUP BY caller
        ORDER BY (SELECT count(*) FROM $1 WHERE caller = ready.caller),
          (SELECT ticket FROM served WHERE caller = ready.caller) NULLS FIRST, 1
        LIMIT 1))
      ORDER BY number LIMIT 1)sql",
      Own(snapshot.db(), "ready"), Own(snapshot.db(), "running")));
  if (!rows.Next()) return std::nullopt;
  return ToTurnKey(rows);
}

}  // namespace grokd::store
