#include "service/store/sql/connection.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "service/base/errors.h"

namespace grokd::store {

bool Rows::Next() { return connection_.ok() && cursor_ && cursor_->Next(); }

void Rows::ParseInto(int column, google::protobuf::MessageLite& message) const {
  const absl::string_view bytes = Bytes(column);
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    connection_.ReportDamage("a record cannot be decoded");
  }
}

Rows Connection::Query(absl::string_view sql, Parameters parameters) {
  return {*this, ok() ? Open(sql, parameters, Fetch::kAtOnce) : nullptr};
}

Rows Connection::Scan(absl::string_view sql, Parameters parameters) {
  return {*this, ok() ? Open(sql, parameters, Fetch::kAsNeeded) : nullptr};
}

std::optional<int64_t> Connection::QueryInt(absl::string_view sql,
                                            Parameters parameters) {
  Rows rows = Query(sql, parameters);
  if (!rows.Next() || rows.IsNull(0)) return std::nullopt;
  return rows.Int(0);
}

void Connection::Execute(absl::string_view sql, Parameters parameters) {
  if (ok()) Run(sql, parameters);
}

void Connection::ExecuteScript(const std::string& sql) {
  if (ok()) RunScript(sql);
}

void Connection::ReportDamage(absl::string_view what) {
  Fail(Error(reason::kStoreDamaged,
             absl::StrCat(name_, " is damaged (", what,
                          "); restore it from a backup")));
}

absl::Status Connection::TakeError() {
  Conclude();
  return std::exchange(error_, absl::OkStatus());
}

std::string AndNameBeginsWith(absl::string_view table,
                              absl::string_view parameter) {
  return absl::StrCat(" AND id IN (SELECT id FROM ", table,
                      " WHERE name >= ", parameter, " AND name <= ", parameter,
                      " || '\U0010FFFF')");
}

std::string AndCwdIs(absl::string_view parameter) {
  return absl::Substitute(
      " AND substr(cwd, 1, 1000) = substr($0, 1, 1000)"
      " AND substr(cwd, 1001) = substr($0, 1001)",
      parameter);
}

// A host's name has no character that would need quoting: see IsHostName.
std::string Own(const Connection& db, absl::string_view table) {
  if (db.host().empty()) return std::string(table);
  return absl::StrCat("(SELECT * FROM ", table, " WHERE host = '", db.host(),
                      "') AS ", table);
}

}  // namespace grokd::store
