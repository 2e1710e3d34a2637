#include "service/store/sql/sqlite_connection.h"

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "sqlite3.h"

namespace grokd::store {
namespace {

constexpr int kBusyTimeoutMs = 2000;

struct Binder {
  int operator()(std::monostate /*null*/) const {
    return sqlite3_bind_null(statement, index);
  }
  int operator()(int64_t number) const {
    return sqlite3_bind_int64(statement, index, number);
  }
  // SQLite takes a null pointer for NULL, even with a size of 0.
  int operator()(absl::string_view text) const {
    return sqlite3_bind_text64(statement, index,
                               text.empty() ? "" : text.data(), text.size(),
                               lifetime, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, index,
                               blob.bytes.empty() ? "" : blob.bytes.data(),
                               blob.bytes.size(), lifetime);
  }
  int operator()(const google::protobuf::MessageLite* message) const {
    return Binder{statement, index,
                  SQLITE_TRANSIENT}(Blob{message->SerializeAsString()});
  }

  sqlite3_stmt* statement;
  int index;
  sqlite3_destructor_type lifetime;
};

}  // namespace

class SqliteConnection::Statement final : public Cursor {
 public:
  Statement(SqliteConnection& connection, sqlite3_stmt* statement)
      : connection_(connection), statement_(statement) {}
  ~Statement() override {
    if (statement_ == nullptr) return;
    sqlite3_reset(statement_);
    sqlite3_clear_bindings(statement_);
  }

  bool Next() override {
    const int code = sqlite3_step(statement_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) connection_.Check(code);
    return code == SQLITE_ROW;
  }
  bool IsNull(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  int64_t Int(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }
  absl::string_view Bytes(int column) const override {
    const void* data = sqlite3_column_blob(statement_, column);
    return {static_cast<const char*>(data),
            static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  SqliteConnection& connection_;
  sqlite3_stmt* statement_;
};

SqliteConnection::SqliteConnection(const Path& path, Mode mode)
    : Connection(path, /*host=*/"") {
  const int access = mode == Mode::kReadOnly
                         ? SQLITE_OPEN_READONLY
                         : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  Check(sqlite3_open_v2(path.c_str(), &db_, access | SQLITE_OPEN_NOMUTEX,
                        nullptr));
  if (!ok()) return;
  sqlite3_busy_timeout(db_, kBusyTimeoutMs);
  sqlite3_db_config(db_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

SqliteConnection::~SqliteConnection() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(db_);
}

void SqliteConnection::CheckpointOnClose() {
  sqlite3_db_config(db_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

std::unique_ptr<Cursor> SqliteConnection::Open(absl::string_view sql,
                                               Parameters parameters,
                                               Fetch /*fetch*/) {
  return std::make_unique<Statement>(
      *this, Prepare(sql, parameters, /*copy_parameters=*/true));
}

void SqliteConnection::Run(absl::string_view sql, Parameters parameters) {
  Statement statement(*this,
                      Prepare(sql, parameters, /*copy_parameters=*/false));
  if (ok()) statement.Next();
}

void SqliteConnection::RunScript(const std::string& sql) {
  Check(sqlite3_exec(db_, sql.c_str(), nullptr, nullptr, nullptr));
}

void SqliteConnection::Conclude() {
  if (!ok() && db_ != nullptr && sqlite3_get_autocommit(db_) == 0) {
    sqlite3_exec(db_, "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

sqlite3_stmt* SqliteConnection::Prepare(absl::string_view sql,
                                        Parameters parameters,
                                        bool copy_parameters) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    Check(sqlite3_prepare_v3(db_, sql.data(), static_cast<int>(sql.size()),
                             SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
    if (!ok()) return nullptr;
  }
  Binder bind{statement, 0, copy_parameters ? SQLITE_TRANSIENT : SQLITE_STATIC};
  for (const Parameter& parameter : parameters) {
    ++bind.index;
    Check(std::visit(bind, parameter));
  }
  return statement;
}

void SqliteConnection::Check(int code) {
  if (code == SQLITE_OK) return;
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    ReportDamage(sqlite3_errmsg(db_));
    return;
  }
  Fail(Error(reason::kStoreUnavailable,
             absl::StrCat("cannot use ", name(), ": ", sqlite3_errmsg(db_))));
}

}  // namespace grokd::store
