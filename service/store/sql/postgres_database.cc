#include <memory>
#include <optional>

#include "absl/time/clock.h"
#include "service/store/sql/change_listener.h"
#include "service/store/sql/database.h"
#include "service/store/sql/lease.h"
#include "service/store/sql/locks.h"
#include "service/store/sql/postgres_connection.h"

namespace grokd::store {
namespace {

constexpr absl::Duration kRetryInterval = absl::Milliseconds(50);

// Each transaction moves its host's fence from the last commit's number to its
// own. So it fails if the epoch is over, and its number shows afterwards
// whether it committed. Dividing by zero is how a statement in a pipeline stops
// those behind it.
constexpr absl::string_view kPassFence = R"sql(
    WITH passed AS (
      UPDATE fences SET commits = ?3 + 1
      WHERE name = ?1 AND epoch = ?2 AND commits = ?3 RETURNING 1)
    SELECT 1 / count(*) FROM passed)sql";

// Waits for the transaction in doubt if it is under way. If it has not
// committed, this takes the number after its own, so that it never will.
constexpr absl::string_view kCloseFence = R"sql(
    UPDATE fences SET commits = CASE commits WHEN ?3 THEN ?3 + 2 ELSE commits END
    WHERE name = ?1 AND epoch = ?2 RETURNING commits)sql";

class PostgresDatabase final : public Database {
 public:
  explicit PostgresDatabase(Lease& lease)
      : lease_(lease), writer_(lease.url(), lease.name()) {}

  std::unique_ptr<Connection> NewReader() override {
    return std::make_unique<PostgresConnection>(lease_.url(), lease_.name());
  }

  void BeginRead(Connection& reader, Consistency consistency) override {
    reader.Fail(lease_.Obstacle());
    if (consistency == Consistency::kSnapshot) {
      reader.Execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    }
  }

  // Each commit wakes every host, and has some read. On a fast disk, commits
  // that follow each other at once would cost the server more than their rows.
  absl::Duration AppendInterval(size_t /*appends*/) const override {
    return absl::Milliseconds(2);
  }

  Connection& Begin(Reach reach) override {
    writer_.Fail(lease_.Obstacle());
    writer_.Execute("BEGIN");
    if (reach == Reach::kEverything) Acquire(writer_, Lock::kState);
    writer_.Execute(kPassFence, {lease_.name(), lease_.epoch(), commits_});
    return writer_;
  }

  absl::Status Commit(
      absl::Span<const int64_t> changed,
      absl::FunctionRef<void(const absl::Status&)> while_in_doubt) override {
    const bool may_commit = writer_.ok();
    writer_.Execute("COMMIT");
    // Not before: transactions that notify sync their commits one at a time.
    NotifyOtherHosts(writer_, changed);
    absl::Status status = writer_.TakeError();
    if (status.ok()) {
      ++commits_;
      return status;
    }
    if (IsDivisionByZero(status)) return LoseLease();
    return may_commit ? Settle(status, while_in_doubt) : status;
  }

 private:
  // Finds out whether a commit that gave `error` happened all the same.
  absl::Status Settle(
      const absl::Status& error,
      absl::FunctionRef<void(const absl::Status&)> while_in_doubt) {
    while (!lease_.is_lost()) {
      writer_.Fail(lease_.Obstacle());
      const std::optional<int64_t> found = writer_.QueryInt(
          kCloseFence, {lease_.name(), lease_.epoch(), commits_});
      if (const absl::Status status = writer_.TakeError(); !status.ok()) {
        while_in_doubt(status);
        absl::SleepFor(kRetryInterval);
        continue;
      }
      const bool has_committed = found == commits_ + 1;
      if (!has_committed && found != commits_ + 2) break;
      commits_ = *found;
      return has_committed ? absl::OkStatus() : error;
    }
    return LoseLease();
  }

  absl::Status LoseLease() {
    lease_.Forfeit(absl::AbortedError(
        "its epoch is over, or the database has lost commits"));
    return lease_.Obstacle();
  }

  Lease& lease_;
  PostgresConnection writer_;
  int64_t commits_ = 0;
};

}  // namespace

std::unique_ptr<Database> OpenPostgres(Lease& lease) {
  return std::make_unique<PostgresDatabase>(lease);
}

}  // namespace grokd::store
