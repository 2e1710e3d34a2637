#ifndef SERVICE_STORE_SQL_POSTGRES_CONNECTION_H_
#define SERVICE_STORE_SQL_POSTGRES_CONNECTION_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "service/base/fd.h"
#include "service/store/sql/connection.h"
#include "service/store/sql/postgres_url.h"

struct pg_conn;
struct pg_result;

namespace grokd::store {

// A connection in libpq's pipeline mode: only a statement whose rows are wanted
// costs a round trip.
//
// It connects when it is first used, and again after an error, or if the server
// hung up between two transactions.
class PostgresConnection final : public Connection {
 public:
  PostgresConnection(const PostgresUrl& url, std::string host);
  ~PostgresConnection() override;

  // Waits for the statements that have been executed.
  void Wait();

  // After LISTEN, waits for notifications and returns their payloads. There are
  // none if it has failed, or `stop` can be read.
  std::vector<std::string> AwaitNotifications(const Fd& stop);

  // The IP address from which it reaches the server. Empty on a Unix socket.
  std::string LocalAddress() const;

 private:
  class Portal;
  using Result = std::unique_ptr<pg_result, void (*)(pg_result*)>;
  enum class Plan { kKeep, kDiscard };

  std::unique_ptr<Cursor> Open(absl::string_view sql, Parameters parameters,
                               Fetch fetch) override;
  void Run(absl::string_view sql, Parameters parameters) override;
  void RunScript(const std::string& sql) override;
  void Conclude() override;

  void EnsureConnected();
  void Connect();
  void Close();
  void Send(absl::string_view sql, Parameters parameters, Plan plan);
  // Waits for all that was sent, and returns the last result.
  Result Receive();
  // Records the error of `result`, or if that is null the connection's.
  void FailWith(const pg_result* result);

  const std::string url_;
  pg_conn* db_ = nullptr;
  absl::flat_hash_map<std::string, std::string> statement_names_;
  // The server's process for this connection, and for the last that failed.
  int backend_ = 0;
  int abandoned_backend_ = 0;
  int unanswered_ = 0;
  int open_scans_ = 0;
  // libpq never shrinks its buffers.
  bool has_grown_ = false;
};

// Whether an error is PostgreSQL's division_by_zero.
bool IsDivisionByZero(const absl::Status& error);

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_POSTGRES_CONNECTION_H_
