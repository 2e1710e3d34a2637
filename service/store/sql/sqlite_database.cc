#include <algorithm>
#include <memory>

#include "service/base/status_macros.h"
#include "service/store/sql/database.h"
#include "service/store/sql/migration.h"
#include "service/store/sql/schema.h"
#include "service/store/sql/sqlite_connection.h"

namespace grokd::store {
namespace {

using enum SqliteConnection::Mode;

class SqliteDatabase final : public Database {
 public:
  explicit SqliteDatabase(const Path& path) : writer_(path, kReadWrite) {}

  SqliteConnection& writer() { return writer_; }

  std::unique_ptr<Connection> NewReader() override {
    auto reader = std::make_unique<SqliteConnection>(writer_.name(), kReadOnly);
    // Each commit empties a reader's cache, so a large one only takes memory.
    reader->Execute("PRAGMA cache_size = -512");
    return reader;
  }

  void BeginRead(Connection& reader, Consistency consistency) override {
    if (consistency == Consistency::kSnapshot) reader.Execute("BEGIN");
  }

  // Past 4,000 appends a second, a disk that syncs sooner would be kept busy
  // with a line or two at a time, and that lengthens the tail of the delays.
  absl::Duration AppendInterval(size_t appends) const override {
    return std::min(appends * absl::Microseconds(250), absl::Microseconds(750));
  }

  Connection& Begin(Reach /*reach*/) override {
    writer_.Execute("BEGIN IMMEDIATE");
    return writer_;
  }

  absl::Status Commit(absl::Span<const int64_t> /*changed*/,
                      absl::FunctionRef<void(const absl::Status&)>
                      /*while_in_doubt*/) override {
    writer_.Execute("COMMIT");
    return writer_.TakeError();
  }

 private:
  // Commits and checkpoints share one connection: before 3.51.3, SQLite can
  // corrupt its log when two connections do them at once.
  SqliteConnection writer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const Path& path) {
  auto database = std::make_unique<SqliteDatabase>(path);
  RETURN_IF_ERROR(Migrate(database->writer(), Migrations()));
  return database;
}

}  // namespace grokd::store
