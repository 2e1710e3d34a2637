#include "service/store/tables/session_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace grokd::store {
namespace {

SessionRow ToSession(const Rows& rows) {
  SessionRow row{rows.Int(0), rows.Parse<v1::Session>(1)};
  row.session.set_host(std::string(rows.Bytes(2)));
  return row;
}

void UnindexLabel(Transaction& transaction, SessionKey session,
                  absl::string_view key, absl::string_view value) {
  transaction.db().Execute(
      "DELETE FROM labels WHERE key = ? AND value = ? AND session = ?",
      {key, value, session});
}

// One label drives the scan, and the others are checked on each record.
std::string ScanQuery(const SessionFilter& filter) {
  const bool by_label = !filter.labels.empty();
  const absl::string_view order = by_label ? "labels.session" : "id";
  return absl::StrCat(
      "SELECT id, record, host,"
      " (SELECT record FROM terms WHERE terms.session = id) FROM sessions ",
      by_label ? "JOIN labels ON session = id AND key = ?1 AND value = ?2" : "",
      " WHERE ", order, " < ?6",
      filter.state == v1::TURN_STATE_UNSPECIFIED ? "" : " AND state = ?3",
      filter.cwd.empty() ? "" : AndCwdIs("?4"),
      filter.id_prefix.empty() ? "" : AndNameBeginsWith("sessions", "?5"),
      " ORDER BY ", order, " DESC");
}

bool HasLabels(const v1::Session& session, const SessionFilter& filter) {
  return std::ranges::all_of(filter.labels, [&](const auto& label) {
    const auto found = session.labels().find(label.first);
    return found != session.labels().end() && found->second == label.second;
  });
}

}  // namespace

std::optional<SessionRow> FindSession(Snapshot& snapshot,
                                      absl::string_view session_id) {
  Rows rows = snapshot.db().Query(
      "SELECT id, record, host FROM sessions WHERE name = ?", {session_id});
  if (!rows.Next()) return std::nullopt;
  return ToSession(rows);
}

SessionRow GetSession(Snapshot& snapshot, SessionKey key) {
  Rows rows = snapshot.db().Query(
      "SELECT id, record, host FROM sessions WHERE id = ?", {key});
  if (rows.Next()) return ToSession(rows);
  snapshot.db().ReportDamage("a session is missing");
  return {};
}

void SaveSession(Transaction& transaction, SessionRow& row) {
  const v1::Session& session = row.session;
  if (row.key != 0) {
    transaction.db().Execute(
        "UPDATE sessions SET state = ?, record = ? WHERE id = ?",
        {int64_t{session.state()}, &session, row.key});
    return;
  }
  row.session.set_host(transaction.host());
  const auto key = transaction.db().QueryInt(
      "INSERT INTO sessions (name, host, state, cwd, record)"
      " VALUES (?, ?, ?, ?, ?) RETURNING id",
      {session.session_id(), session.host(), int64_t{session.state()},
       session.cwd(), &session});
  row.key = key.value_or(0);
}

void SetLabel(Transaction& transaction, SessionRow& row, const std::string& key,
              const std::string& value) {
  std::string& current = (*row.session.mutable_labels())[key];
  UnindexLabel(transaction, row.key, key, current);
  current = value;
  transaction.db().Execute("INSERT INTO labels VALUES (?, ?, ?)",
                           {key, value, row.key});
}

void SaveTerms(Transaction& transaction, SessionKey key, const TermsRow& row) {
  transaction.db().Execute(
      "INSERT INTO terms VALUES (?1, ?2, ?3, ?4) ON CONFLICT (session)"
      " DO UPDATE SET record = ?2, set_by = ?3, disposable = ?4",
      {key, &row.spec, row.set_by, int64_t{row.is_disposable}});
}

TermsRow GetTerms(Snapshot& snapshot, SessionKey key) {
  Rows rows = snapshot.db().Query(
      "SELECT record, set_by, disposable FROM terms WHERE session = ?", {key});
  if (!rows.Next()) return {};
  return {rows.Parse<terms::TurnSpec>(0), std::string(rows.Bytes(1)),
          rows.Int(2) != 0};
}

void ScanSessions(Snapshot& snapshot, const SessionFilter& filter,
                  SessionKey before,
                  absl::FunctionRef<bool(SessionRow, terms::TurnSpec)> visit) {
  std::pair<std::string, std::string> label;
  if (!filter.labels.empty()) label = filter.labels.front();
  Rows rows = snapshot.db().Scan(
      ScanQuery(filter), {label.first, label.second, int64_t{filter.state},
                          filter.cwd, filter.id_prefix, before});
  while (rows.Next()) {
    SessionRow row = ToSession(rows);
    if (!HasLabels(row.session, filter)) continue;
    if (!visit(std::move(row), rows.Parse<terms::TurnSpec>(3))) return;
  }
}

void DiscardSession(Transaction& transaction, const SessionRow& row) {
  for (const auto& [key, value] : row.session.labels()) {
    UnindexLabel(transaction, row.key, key, value);
  }
  transaction.db().Execute("DELETE FROM sessions WHERE id = ?", {row.key});
  transaction.db().Execute("DELETE FROM terms WHERE session = ?", {row.key});
  transaction.db().Execute("INSERT INTO discarded VALUES (?, ?, ?)",
                           {row.key, transaction.host(), &row.session});
}

std::vector<SessionRow> ListDiscarded(Snapshot& snapshot) {
  std::vector<SessionRow> sessions;
  Rows rows = snapshot.db().Query("SELECT id, record, host FROM " +
                                  Own(snapshot.db(), "discarded"));
  while (rows.Next()) sessions.push_back(ToSession(rows));
  return sessions;
}

void ForgetDiscarded(Transaction& transaction, SessionKey key) {
  transaction.db().Execute("DELETE FROM discarded WHERE id = ?", {key});
}

}  // namespace grokd::store
