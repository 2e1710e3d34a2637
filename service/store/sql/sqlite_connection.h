#ifndef SERVICE_STORE_SQL_SQLITE_CONNECTION_H_
#define SERVICE_STORE_SQL_SQLITE_CONNECTION_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "service/base/files.h"
#include "service/store/sql/connection.h"

struct sqlite3;
struct sqlite3_stmt;

namespace grokd::store {

class SqliteConnection final : public Connection {
 public:
  enum class Mode { kReadOnly, kReadWrite };

  SqliteConnection(const Path& path, Mode mode);
  ~SqliteConnection() override;

  // Lets closing move the write-ahead log into the file. Until this is called,
  // opening and closing a database changes nothing in it.
  void CheckpointOnClose();

 private:
  class Statement;

  std::unique_ptr<Cursor> Open(absl::string_view sql, Parameters parameters,
                               Fetch fetch) override;
  void Run(absl::string_view sql, Parameters parameters) override;
  void RunScript(const std::string& sql) override;
  void Conclude() override;

  sqlite3_stmt* Prepare(absl::string_view sql, Parameters parameters,
                        bool copy_parameters);
  void Check(int code);

  sqlite3* db_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_SQLITE_CONNECTION_H_
