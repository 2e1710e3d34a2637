#include "service/store/sql/copy.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "service/base/status_macros.h"
#include "service/store/sql/locks.h"
#include "service/store/sql/migration.h"
#include "service/store/sql/schema.h"

namespace grokd::store {
namespace {

std::vector<std::string> ListTexts(Connection& db, absl::string_view sql,
                                   Parameters parameters = {}) {
  std::vector<std::string> texts;
  Rows rows = db.Query(sql, parameters);
  while (rows.Next()) texts.emplace_back(rows.Bytes(0));
  return texts;
}

int64_t CopyRows(Connection& from, Connection& to, const std::string& table) {
  const std::vector<std::string> columns =
      ListTexts(from, "SELECT name FROM pragma_table_info(?)", {table});
  const std::vector<std::string> types =
      ListTexts(from, "SELECT type FROM pragma_table_info(?)", {table});
  const std::string names = absl::StrJoin(columns, ", ");
  const std::string insert = absl::StrCat(
      "INSERT INTO ", table, " (", names, ") VALUES (",
      absl::StrJoin(std::vector<std::string>(columns.size(), "?"), ", "), ")");
  int64_t count = 0;
  Rows rows = from.Scan(absl::StrCat("SELECT ", names, " FROM ", table));
  for (; to.ok() && rows.Next(); ++count) {
    std::vector<Parameter> values(columns.size());
    for (int i = 0; i < std::ssize(columns); ++i) {
      if (rows.IsNull(i)) continue;
      if (types[i] == "INTEGER") {
        values[i] = rows.Int(i);
      } else {
        values[i] = columns[i] == "host" ? to.host() : rows.Bytes(i);
      }
    }
    to.Execute(insert, values);
  }
  return count;
}

// So that the key of a deleted row is not used again.
void CopyNextKeys(Connection& from, Connection& to) {
  Rows rows = from.Query("SELECT name, seq FROM sqlite_sequence WHERE seq > 0");
  while (rows.Next()) {
    to.Execute(
        "SELECT setval(pg_get_serial_sequence(encode(?, 'escape'), 'id'), ?)",
        {rows.Bytes(0), rows.Int(1)});
  }
}

}  // namespace

absl::StatusOr<int64_t> CopyToPostgres(const Path& path, const Lease& lease) {
  SqliteConnection from(path, SqliteConnection::Mode::kReadWrite);
  RETURN_IF_ERROR(Migrate(from, Migrations()));
  PostgresConnection to(lease.url(), lease.name());
  to.Execute("BEGIN");
  Acquire(to, Lock::kState);
  int64_t count = 0;
  for (const std::string& table :
       ListTexts(from,
                 "SELECT name FROM sqlite_schema"
                 " WHERE type = 'table' AND name NOT LIKE 'sqlite%'")) {
    if (to.QueryInt(absl::StrCat("SELECT 1 FROM ", table, " LIMIT 1"))) {
      return absl::FailedPreconditionError(
          absl::StrCat(to.name(), " is already in use: it has ", table,
                       "; a store can be copied only to a new database"));
    }
    count += CopyRows(from, to, table);
  }
  CopyNextKeys(from, to);
  RETURN_IF_ERROR(from.TakeError());
  to.Execute("COMMIT");
  RETURN_IF_ERROR(to.TakeError());
  return count;
}

}  // namespace grokd::store
