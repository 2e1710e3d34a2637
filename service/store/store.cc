#include "service/store/store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "service/async/retry.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/metrics/metrics.h"
#include "service/store/sql/sqlite_connection.h"

namespace grokd::store {
namespace {

// After a pause, commits of appends may get this far ahead of their intervals.
constexpr absl::Duration kAppendBurst = absl::Milliseconds(20);

}  // namespace

bool Transaction::Attempt(absl::FunctionRef<bool(Transaction&)> part) {
  const size_t earlier_effects = effects_.size();
  const size_t earlier_changes = logs_.Mark();
  db().Execute("SAVEPOINT part");
  const bool succeeded = part(*this);
  if (!succeeded) {
    db().Execute("ROLLBACK TO part");
    effects_.resize(earlier_effects);
    logs_.UndoSince(earlier_changes);
  }
  db().Execute("RELEASE part");
  return succeeded;
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Loop& loop,
                                                   const Path& path) {
  ASSIGN_OR_RETURN(std::unique_ptr<Database> database, OpenSqlite(path));
  return std::make_unique<Store>(loop, std::move(database));
}

Store::Store(Loop& loop, std::unique_ptr<Database> database)
    : loop_(loop),
      database_(std::move(database)),
      writer_thread_(&Store::WriteGroups, this) {}

Store::~Store() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_one();
  writer_thread_.join();
}

absl::Status Store::Backup(const Path& path, const Path& destination) {
  ASSIGN_OR_RETURN(const Fd copy,
                   OpenRegularFile(destination, O_WRONLY | O_CREAT | O_EXCL));
  SqliteConnection source(path, SqliteConnection::Mode::kReadOnly);
  source.Execute("VACUUM INTO ?", {destination.native()});
  absl::Status status = source.TakeError();
  if (status.ok() && fsync(copy.get()) != 0) {
    status = SystemError(destination.native());
  }
  if (!status.ok()) unlink(destination.c_str());
  return status;
}

Task<absl::Status> Store::Append(absl::FunctionRef<void(Transaction&)> change) {
  const auto apply = [&](Transaction& transaction) {
    change(transaction);
    return true;
  };
  const auto attempt = [&]() -> Task<absl::Status> {
    PendingWrite write{{}, *this, apply, Reach::kOwnLogs};
    co_await write;
    co_return write.status;
  };
  Flag never;
  co_return co_await Retry(loop_, never, attempt, IsOutage);
}

absl::Status Store::WithSnapshot(Consistency consistency,
                                 absl::FunctionRef<void(Snapshot&)> query) {
  std::unique_ptr<Connection> reader;
  if (const std::lock_guard lock(mutex_); !idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  if (reader == nullptr) reader = database_->NewReader();
  Snapshot snapshot(*reader, clock());
  database_->BeginRead(*reader, consistency);
  query(snapshot);
  if (consistency == Consistency::kSnapshot) reader->Execute("COMMIT");
  RETURN_IF_ERROR(reader->TakeError());
  const std::lock_guard lock(mutex_);
  idle_readers_.push_back(std::move(reader));
  return absl::OkStatus();
}

void Store::PendingWrite::await_suspend(std::coroutine_handle<> task) {
  caller = task;
  {
    const std::lock_guard lock(store.mutex_);
    store.waiting_.push_back(this);
    if (reach == Reach::kOwnLogs && !store.is_idle_) return;
  }
  store.has_work_.notify_one();
}

Reach Store::ReachOf(const Group& group) {
  if (group.empty()) return Reach::kOwnLogs;
  return std::ranges::max(group, {}, &PendingWrite::reach)->reach;
}

// Returns nothing once the store is closing and all has been written.
Store::Group Store::AwaitGroup() {
  std::unique_lock lock(mutex_);
  if (!SystemClock().HasPassed(next_append_)) {
    has_work_.wait_until(lock, next_append_, [&] {
      return closing_ || ReachOf(waiting_) == Reach::kEverything;
    });
  }
  is_idle_ = true;
  has_work_.wait(lock, [&] { return closing_ || !waiting_.empty(); });
  is_idle_ = false;
  if (ReachOf(waiting_) == Reach::kOwnLogs) {
    const absl::Duration interval = database_->AppendInterval(waiting_.size());
    next_append_ = std::max(next_append_, SystemClock().After(-kAppendBurst)) +
                   absl::ToChronoNanoseconds(interval);
  }
  return std::exchange(waiting_, {});
}

void Store::WriteGroups() {
  bool was_failing = false;
  for (Group group = AwaitGroup(); !group.empty(); group = AwaitGroup()) {
    const auto start = Deadline::clock::now();
    const absl::Status status = Commit(group);
    metrics::RecordCommit(absl::FromChrono(Deadline::clock::now() - start),
                          status.ok());
    if (!status.ok() && !was_failing) {
      LogError("store_failed", {{"error", status.message()}});
    }
    was_failing = !status.ok();
    Answer(std::move(group), status);
  }
}

absl::Status Store::Commit(const Group& group) {
  Connection& db = database_->Begin(ReachOf(group));
  logs_.Begin(db);
  Transaction transaction(db, clock(), logs_);
  for (PendingWrite* write : group) {
    logs_.Allow(write->reach);
    if (write->reach == Reach::kOwnLogs) {
      write->apply(transaction);  // It cannot refuse, so it needs no savepoint.
    } else {
      transaction.Attempt(write->apply);
    }
    write->effects = std::exchange(transaction.effects_, {});
  }
  // Or changes would pile up for as long as the database is away.
  const auto refuse_others = [&](const absl::Status& why) {
    const std::lock_guard lock(mutex_);
    if (!waiting_.empty()) Answer(std::exchange(waiting_, {}), why);
  };
  absl::Status status = database_->Commit(logs_.Finish(), refuse_others);
  if (!status.ok()) logs_.Forget();
  return status;
}

void Store::Answer(Group group, const absl::Status& status) {
  loop_.Post([group = std::move(group), status] {
    for (PendingWrite* write : group) {
      write->status = status;
      if (!status.ok()) write->effects.clear();
      for (Callback& effect : write->effects) effect();
      write->caller.resume();
    }
  });
}

}  // namespace grokd::store
