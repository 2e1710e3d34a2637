#ifndef SERVICE_STORE_STORE_H_
#define SERVICE_STORE_STORE_H_

#include <condition_variable>
#include <coroutine>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "service/async/loop.h"
#include "service/async/task.h"
#include "service/async/worker_pool.h"
#include "service/base/files.h"
#include "service/base/status_macros.h"
#include "service/store/log/appender.h"
#include "service/store/sql/connection.h"
#include "service/store/sql/database.h"
#include "service/store/sql/snapshot.h"

namespace grokd::store {

// A change that happens whole or not at all. It sees all earlier changes.
class Transaction : public Snapshot {
 public:
  // Calls `effect` on the loop once the change is on disk, and never if it
  // fails. Effects run in the order of the changes.
  void OnCommit(Callback effect) { effects_.push_back(std::move(effect)); }

  // Runs a part of the change, and undoes that part if it returns false.
  bool Attempt(absl::FunctionRef<bool(Transaction&)> part);

  Appender& logs() { return logs_; }

 private:
  friend class Store;
  Transaction(Connection& db, const Clock& clock, Appender& logs)
      : Snapshot(db, clock), logs_(logs) {}

  Appender& logs_;
  std::vector<Callback> effects_;
};

// The service's durable state. Call it from the loop.
//
// One thread does all writing. Writes are batched: changes that arrive while it
// syncs share its next commit.
class Store {
 public:
  Store(Loop& loop, std::unique_ptr<Database> database);
  // A store in a SQLite file.
  static absl::StatusOr<std::unique_ptr<Store>> Open(Loop& loop,
                                                     const Path& path);
  ~Store();

  // Copies a SQLite store, which may be in use, to a new file.
  static absl::Status Backup(const Path& path, const Path& destination);

  // Runs `change(Transaction&)` on another thread, and gives its Status or
  // StatusOr once it is synced. An error, its own or the disk's, undoes it.
  // No other host's change runs meanwhile.
  template <typename Change>
  auto Write(Change change)
      -> Task<std::invoke_result_t<Change&, Transaction&>> {
    std::optional<std::invoke_result_t<Change&, Transaction&>> result;
    const auto apply = [&](Transaction& transaction) {
      return result.emplace(change(transaction)).ok();
    };
    PendingWrite write{{}, *this, apply};
    co_await write;
    CO_RETURN_IF_ERROR(write.status);
    co_return *std::move(result);
  }

  // Like Write, for a change that only adds to the logs of this host's
  // sessions. It waits for no other host, and is run again until an outage is
  // over.
  Task<absl::Status> Append(absl::FunctionRef<void(Transaction&)> change);

  // Runs `query(Snapshot&)` on another thread, and gives its Status or
  // StatusOr. It sees only what has been synced.
  template <typename Query>
  auto Read(Query query, Consistency consistency = Consistency::kSnapshot) {
    return ReadOn(readers_, /*owner=*/0, std::move(query), consistency);
  }

  // Like Read, for a query that decodes events, and so can take seconds. These
  // have threads of their own, at which queries of different logs take turns.
  template <typename Query>
  auto ReadEvents(Query query, LogKey log = 0) {
    return ReadOn(event_readers_, log, std::move(query),
                  Consistency::kSnapshot);
  }

  const Clock& clock() const { return loop_.clock(); }

 private:
  struct PendingWrite : std::suspend_always {
    void await_suspend(std::coroutine_handle<> task);

    Store& store;
    absl::FunctionRef<bool(Transaction&)> apply;
    Reach reach = Reach::kEverything;
    std::coroutine_handle<> caller;
    std::vector<Callback> effects;
    absl::Status status;
  };
  using Group = std::vector<PendingWrite*>;

  template <typename Query>
  auto ReadOn(WorkerPool& pool, int64_t owner, Query query,
              Consistency consistency)
      -> Task<std::invoke_result_t<Query&, Snapshot&>> {
    std::optional<std::invoke_result_t<Query&, Snapshot&>> result;
    const absl::Status status = co_await loop_.OffloadTo(pool, owner, [&] {
      return WithSnapshot(consistency, [&](Snapshot& snapshot) {
        result.emplace(query(snapshot));
      });
    });
    CO_RETURN_IF_ERROR(status);
    co_return *std::move(result);
  }

  absl::Status WithSnapshot(Consistency consistency,
                            absl::FunctionRef<void(Snapshot&)> query);
  static Reach ReachOf(const Group& group);
  Group AwaitGroup();
  void WriteGroups();
  absl::Status Commit(const Group& group);
  void Answer(Group group, const absl::Status& status);

  Loop& loop_;
  const std::unique_ptr<Database> database_;
  Appender logs_{loop_.clock()};
  Deadline next_append_;

  std::mutex mutex_;
  std::condition_variable has_work_;
  Group waiting_;
  std::vector<std::unique_ptr<Connection>> idle_readers_;
  bool is_idle_ = false;  // An append must wake the writer.
  bool closing_ = false;

  // Each thread that reads needs a connection.
  WorkerPool readers_{4};
  WorkerPool event_readers_{4};
  std::thread writer_thread_;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_STORE_H_
