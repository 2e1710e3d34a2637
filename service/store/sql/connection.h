// The seam between the tables and a database.
//
// Write each statement once, in the SQL that SQLite and PostgreSQL share, with
// the parameters `?` or `?N`. Text is bytes in both: it compares as such, and
// may hold a NUL. A result is an integer or bytes, so cast a sum to BIGINT.

#ifndef SERVICE_STORE_SQL_CONNECTION_H_
#define SERVICE_STORE_SQL_CONNECTION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "google/protobuf/message_lite.h"

namespace grokd::store {

struct Blob {
  absl::string_view bytes;
};

// A statement's parameter: NULL, a number, text, bytes or an encoded message.
using Parameter = std::variant<std::monostate, int64_t, absl::string_view, Blob,
                               const google::protobuf::MessageLite*>;
using Parameters = absl::Span<const Parameter>;

// A database's side of Rows.
class Cursor {
 public:
  virtual ~Cursor() = default;
  virtual bool Next() = 0;
  virtual bool IsNull(int column) const = 0;
  virtual int64_t Int(int column) const = 0;
  virtual absl::string_view Bytes(int column) const = 0;
};

class Connection;

// The result of a query. A column's bytes last until the next row.
class Rows {
 public:
  Rows(Connection& connection, std::unique_ptr<Cursor> cursor)
      : connection_(connection), cursor_(std::move(cursor)) {}

  // Moves to the next row. False at the end, and after an error.
  bool Next();

  bool IsNull(int column) const { return cursor_->IsNull(column); }
  int64_t Int(int column) const { return cursor_->Int(column); }
  absl::string_view Bytes(int column) const { return cursor_->Bytes(column); }
  template <typename Message>
  Message Parse(int column) const {
    Message message;
    ParseInto(column, message);
    return message;
  }

 private:
  void ParseInto(int column, google::protobuf::MessageLite& message) const;

  Connection& connection_;
  std::unique_ptr<Cursor> cursor_;
};

// A connection, for one thread at a time.
//
// Its first error sticks: later statements do nothing and return no rows, until
// TakeError. So a transaction is written as straight-line code, and the Store
// checks once, at its end, before anything takes effect.
class Connection {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  // Each distinct `sql` is compiled once and kept. All of the result may be in
  // memory at once.
  Rows Query(absl::string_view sql, Parameters parameters = {});
  // For a result of any size, of which the caller may want only the start. It
  // needs a transaction.
  Rows Scan(absl::string_view sql, Parameters parameters = {});
  // The first column of the first row, if there is one and it is not NULL.
  std::optional<int64_t> QueryInt(absl::string_view sql,
                                  Parameters parameters = {});
  // This need not wait for the database, so its error may show only later.
  void Execute(absl::string_view sql, Parameters parameters = {});
  // Runs statements that are separated by semicolons.
  void ExecuteScript(const std::string& sql);

  void Fail(const absl::Status& error) { error_.Update(error); }
  // Records that what was read makes no sense.
  void ReportDamage(absl::string_view what);

  bool ok() const { return error_.ok(); }
  // Waits for every statement. Returns and clears the error, and if there is
  // one rolls back any open transaction.
  absl::Status TakeError();

  // What messages call the database. It holds no password.
  const std::string& name() const { return name_; }
  // The host that it works for. Empty in SQLite, which has only one.
  const std::string& host() const { return host_; }

 protected:
  Connection(std::string name, std::string host)
      : name_(std::move(name)), host_(std::move(host)) {}

  // These are called only while there is no error. A cursor is null if it
  // fails.
  enum class Fetch { kAtOnce, kAsNeeded };
  virtual std::unique_ptr<Cursor> Open(absl::string_view sql,
                                       Parameters parameters, Fetch fetch) = 0;
  virtual void Run(absl::string_view sql, Parameters parameters) = 0;
  virtual void RunScript(const std::string& sql) = 0;

  // Waits for every statement, and then rolls back unless `ok`.
  virtual void Conclude() = 0;

 private:
  const std::string name_;
  const std::string host_;
  absl::Status error_;
};

// A condition on a table that has the columns `id` and `name`, in a form that
// uses the index on `name` whatever the query is ordered by.
std::string AndNameBeginsWith(absl::string_view table,
                              absl::string_view parameter);

// A condition on `cwd` that uses its index, which has only the start of each
// path: PostgreSQL cannot index a long one.
std::string AndCwdIs(absl::string_view parameter);

// What to select FROM for the rows of `table` that are this host's.
std::string Own(const Connection& db, absl::string_view table);

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_CONNECTION_H_
