#include "service/store/sql/postgres_connection.h"

#include <endian.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "libpq-fe.h"
#include "service/base/errors.h"
#include "service/store/sql/database.h"

namespace grokd::store {
namespace {

constexpr Oid kInferredType = 0;
constexpr Oid kByteaType = 17;
constexpr Oid kBigintType = 20;
constexpr int kBinaryFormat = 1;

constexpr int kMaxUnanswered = 1000;
constexpr size_t kLargeMessageBytes = 4 << 20;

// A scan fetches one row, and then ever more, up to about this much at a time.
constexpr size_t kFetchBytes = 256 << 10;
constexpr size_t kFetchGrowth = 8;

// Every query has an index, and the tables that change most look empty to the
// planner. Both ends give up on a peer that has been silent for ten seconds.
constexpr char kSettings[] = R"sql(
    SET search_path = grokd;
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET max_parallel_workers_per_gather = 0;
    SET jit = off;
    SET lock_timeout = '10s';
    SET idle_in_transaction_session_timeout = '5min';
    SET tcp_keepalives_idle = 4;
    SET tcp_keepalives_interval = 2;
    SET tcp_user_timeout = 10000;
    SELECT set_config('synchronous_commit', 'on', false)
      WHERE current_setting('synchronous_commit') = 'off')sql";

// The server may not have heard that a connection is gone, and would keep its
// locks.
constexpr absl::string_view kEndAbandonedTransaction = R"sql(
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = ? AND pid != pg_backend_pid() AND xact_start IS NOT NULL
      AND usename = current_user
      AND application_name = current_setting('application_name'))sql";

// Turns `?` and `?N` into `$N`.
std::string ToDollars(absl::string_view sql) {
  std::string out;
  int count = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < sql.size(); ++i) {
    is_quoted ^= sql[i] == '\'';
    if (sql[i] != '?' || is_quoted) {
      out += sql[i];
      continue;
    }
    out += '$';
    if (i + 1 == sql.size() || !absl::ascii_isdigit(sql[i + 1])) {
      absl::StrAppend(&out, ++count);
    }
  }
  return out;
}

// Parameters in libpq's binary form.
struct Encoder {
  void operator()(std::monostate /*null*/) { Add(kInferredType, nullptr, 0); }
  void operator()(int64_t number) {
    const uint64_t big_endian = htobe64(number);
    const std::string& bytes = owned.emplace_back(
        reinterpret_cast<const char*>(&big_endian), sizeof(big_endian));
    Add(kBigintType, bytes.data(), bytes.size());
  }
  void operator()(absl::string_view text) {
    Add(kByteaType, text.empty() ? "" : text.data(), text.size());
  }
  void operator()(Blob blob) { (*this)(blob.bytes); }
  void operator()(const google::protobuf::MessageLite* message) {
    (*this)(owned.emplace_back(message->SerializeAsString()));
  }

  void Add(Oid type, const char* value, size_t size) {
    types.push_back(type);
    values.push_back(value);
    sizes.push_back(static_cast<int>(size));
    formats.push_back(kBinaryFormat);
    total_bytes += size;
  }

  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  std::deque<std::string> owned;
  size_t total_bytes = 0;
};

// A lost connection, a deadlock, a lock that is not to be had, a server that is
// going down, or one that has become a standby.
bool PassesByItself(absl::string_view sqlstate) {
  return sqlstate.empty() ||
         std::ranges::any_of(
             std::array{"08", "25006", "25P03", "40", "55P03", "57P"},
             [&](const char* kind) {
               return absl::StartsWith(sqlstate, kind);
             });
}

absl::string_view FieldOf(const PGresult* result, int field) {
  return absl::NullSafeStringView(PQresultErrorField(result, field));
}

}  // namespace

// Rows that have all arrived or, if it has a name, a cursor in the server.
class PostgresConnection::Portal final : public Cursor {
 public:
  Portal(PostgresConnection& connection, Result rows, std::string name = "")
      : connection_(connection),
        rows_(std::move(rows)),
        name_(std::move(name)),
        has_more_(!name_.empty()) {}
  ~Portal() override {
    if (name_.empty()) return;
    connection_.Execute("CLOSE " + name_);
    --connection_.open_scans_;
  }

  bool Next() override {
    if (++row_ >= PQntuples(rows_.get()) && has_more_) FetchMore();
    return row_ < PQntuples(rows_.get());
  }
  bool IsNull(int column) const override {
    return PQgetisnull(rows_.get(), row_, column) != 0;
  }
  // A boolean or an integer of any width.
  int64_t Int(int column) const override {
    const absl::string_view bytes = Bytes(column);
    uint64_t value = !bytes.empty() && (bytes[0] & 0x80) != 0 ? UINT64_MAX : 0;
    for (const char byte : bytes)
      value = value << 8 | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(value);
  }
  absl::string_view Bytes(int column) const override {
    return {PQgetvalue(rows_.get(), row_, column),
            static_cast<size_t>(PQgetlength(rows_.get(), row_, column))};
  }

 private:
  void FetchMore() {
    size_t count = 1;
    if (const size_t before = PQntuples(rows_.get()); before > 0) {
      count = std::clamp<size_t>(
          before * kFetchBytes / PQresultMemorySize(rows_.get()), 1,
          before * kFetchGrowth);
    }
    connection_.Send(absl::StrCat("FETCH ", count, " FROM ", name_), {},
                     Plan::kDiscard);
    rows_ = connection_.Receive();
    row_ = 0;
    has_more_ = std::cmp_equal(PQntuples(rows_.get()), count);
  }

  PostgresConnection& connection_;
  Result rows_;
  const std::string name_;
  bool has_more_;
  int row_ = -1;
};

PostgresConnection::PostgresConnection(const PostgresUrl& url, std::string host)
    : Connection(url.name, std::move(host)), url_(url.text) {}

PostgresConnection::~PostgresConnection() { Close(); }

void PostgresConnection::Wait() {
  if (unanswered_ > 0) Receive();
}

std::vector<std::string> PostgresConnection::AwaitNotifications(
    const Fd& stop) {
  Wait();
  std::vector<std::string> payloads;
  while (ok()) {
    while (PGnotify* notification = PQnotifies(db_)) {
      payloads.emplace_back(notification->extra);
      PQfreemem(notification);
    }
    if (!payloads.empty()) break;
    std::array<pollfd, 2> both{{{stop.get(), POLLIN}, {PQsocket(db_), POLLIN}}};
    poll(both.data(), both.size(), /*timeout=*/-1);
    if (both[0].revents != 0) break;
    if (PQconsumeInput(db_) == 0) FailWith(nullptr);
  }
  return payloads;
}

std::string PostgresConnection::LocalAddress() const {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> text{};
  if (getsockname(PQsocket(db_), address, &size) == 0 &&
      storage.ss_family != AF_UNIX) {
    getnameinfo(address, size, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
  }
  return text.data();
}

std::unique_ptr<Cursor> PostgresConnection::Open(absl::string_view sql,
                                                 Parameters parameters,
                                                 Fetch fetch) {
  if (fetch == Fetch::kAtOnce) {
    Send(sql, parameters, Plan::kKeep);
    return std::make_unique<Portal>(*this, Receive());
  }
  std::string name = absl::StrCat("scan", ++open_scans_);
  Send(absl::StrCat("DECLARE ", name, " NO SCROLL CURSOR FOR ", sql),
       parameters, Plan::kKeep);
  return std::make_unique<Portal>(*this, Result(nullptr, PQclear),
                                  std::move(name));
}

void PostgresConnection::Run(absl::string_view sql, Parameters parameters) {
  Send(sql, parameters, Plan::kKeep);
  if (unanswered_ >= kMaxUnanswered) Wait();
}

void PostgresConnection::RunScript(const std::string& sql) {
  Wait();
  EnsureConnected();
  if (!ok()) return;
  PQexitPipelineMode(db_);
  const Result result(PQexec(db_, sql.c_str()), PQclear);
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) FailWith(result.get());
  PQenterPipelineMode(db_);
}

// Hanging up rolls back, and leaves no doubt over which statements are
// prepared.
void PostgresConnection::Conclude() {
  Wait();
  if (!ok() || (has_grown_ && PQtransactionStatus(db_) == PQTRANS_IDLE)) {
    Close();
  }
}

void PostgresConnection::EnsureConnected() {
  if (db_ != nullptr && unanswered_ == 0 &&
      PQtransactionStatus(db_) == PQTRANS_IDLE) {
    // An idle server speaks only to say goodbye.
    pollfd socket{PQsocket(db_), POLLIN};
    if (poll(&socket, 1, /*timeout=*/0) > 0) Close();
  }
  if (db_ == nullptr && ok()) Connect();
}

void PostgresConnection::Connect() {
  const std::string application = "grokd " + host();
  // The URL overrides what comes before it.
  const std::pair<const char*, const char*> options[] = {
      {"connect_timeout", "5"},
      {"keepalives_idle", "4"},
      {"keepalives_interval", "2"},
      {"tcp_user_timeout", "10000"},
      {"target_session_attrs", "read-write"},
      {"dbname", url_.c_str()},
      {"application_name", application.c_str()},
      {"client_encoding", "SQL_ASCII"},
      {nullptr, nullptr}};
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : options) {
    keywords.push_back(keyword);
    values.push_back(value);
  }
  db_ = PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/1);
  if (PQstatus(db_) != CONNECTION_OK) {
    FailWith(nullptr);
    return;
  }
  backend_ = PQbackendPID(db_);
  PQsetNoticeReceiver(db_, [](void*, const PGresult*) {}, nullptr);
  const Result result(PQexec(db_, kSettings), PQclear);
  if (PQresultStatus(result.get()) != PGRES_TUPLES_OK) FailWith(result.get());
  PQenterPipelineMode(db_);
  if (const int abandoned = std::exchange(abandoned_backend_, 0)) {
    Execute(kEndAbandonedTransaction, {abandoned});
    Wait();
  }
}

void PostgresConnection::Close() {
  if (!ok() && backend_ != 0) abandoned_backend_ = backend_;
  backend_ = 0;
  // Or libpq would first send what it has queued, a COMMIT perhaps.
  if (unanswered_ > 0) shutdown(PQsocket(db_), SHUT_RDWR);
  PQfinish(std::exchange(db_, nullptr));
  statement_names_.clear();
  unanswered_ = 0;
  has_grown_ = false;
}

void PostgresConnection::Send(absl::string_view sql, Parameters parameters,
                              Plan plan) {
  EnsureConnected();
  if (!ok()) return;
  Encoder encoded;
  for (const Parameter& parameter : parameters) std::visit(encoded, parameter);
  has_grown_ |= encoded.total_bytes > kLargeMessageBytes;
  const int count = static_cast<int>(parameters.size());

  std::string unnamed;
  std::string& name = plan == Plan::kKeep ? statement_names_[sql] : unnamed;
  bool is_sent = true;
  if (name.empty()) {
    if (plan == Plan::kKeep) name = absl::StrCat("s", statement_names_.size());
    is_sent = PQsendPrepare(db_, name.c_str(), ToDollars(sql).c_str(), count,
                            encoded.types.data()) != 0;
    ++unanswered_;
  }
  is_sent = is_sent &&
            PQsendQueryPrepared(db_, name.c_str(), count, encoded.values.data(),
                                encoded.sizes.data(), encoded.formats.data(),
                                kBinaryFormat) != 0;
  ++unanswered_;
  if (!is_sent) FailWith(nullptr);
}

// Each statement's result is followed by a null, and the last by a sync.
PostgresConnection::Result PostgresConnection::Receive() {
  Result result(nullptr, PQclear);
  if (ok() && PQpipelineSync(db_) == 0) FailWith(nullptr);
  for (; ok() && unanswered_ > 0; --unanswered_) {
    result.reset(PQgetResult(db_));
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      FailWith(result.get());
    } else {
      has_grown_ |= PQresultMemorySize(result.get()) > kLargeMessageBytes;
      PQclear(PQgetResult(db_));
    }
  }
  if (ok()) {
    const Result sync(PQgetResult(db_), PQclear);
    if (PQresultStatus(sync.get()) != PGRES_PIPELINE_SYNC) FailWith(sync.get());
  }
  if (!ok()) result.reset();
  return result;
}

void PostgresConnection::FailWith(const PGresult* result) {
  const absl::string_view sqlstate = FieldOf(result, PG_DIAG_SQLSTATE);
  // The rest of a server's message may quote a row.
  absl::string_view message = FieldOf(result, PG_DIAG_MESSAGE_PRIMARY);
  if (message.empty()) message = PQerrorMessage(db_);
  const std::string one_line = absl::StrJoin(
      absl::StrSplit(message, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()),
      " ");
  absl::Status error =
      Error(reason::kStoreUnavailable,
            absl::StrCat("cannot use ", name(), ": ", one_line));
  if (!sqlstate.empty()) error = WithDetail(error, "sqlstate", sqlstate);
  Fail(PassesByItself(sqlstate) ? AsOutage(error) : error);
}

bool IsDivisionByZero(const absl::Status& error) {
  return DetailsOf(error)["sqlstate"] == "22012";
}

}  // namespace grokd::store
