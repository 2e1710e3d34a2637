#include "service/store/tables/job_table.h"

#include "absl/strings/str_cat.h"
#include "service/base/times.h"

namespace grokd::store {
namespace {

constexpr absl::string_view kSelect =
    "SELECT id, session, wake, record, terms, fingerprint, host FROM ";

JobRow ToJob(const Rows& rows) {
  JobRow row{rows.Int(0),
             rows.Int(1),
             static_cast<Wake>(rows.Int(2)),
             rows.Parse<v1::Job>(3),
             rows.Parse<terms::TurnSpec>(4),
             std::string(rows.Bytes(5))};
  row.job.set_host(std::string(rows.Bytes(6)));
  return row;
}

std::optional<JobRow> FindOne(Snapshot& snapshot, absl::string_view column,
                              absl::string_view value) {
  Rows rows = snapshot.db().Query(
      absl::StrCat(kSelect, "jobs WHERE ", column, " = ?"), {value});
  if (!rows.Next()) return std::nullopt;
  return ToJob(rows);
}

void Discard(Transaction& transaction, absl::string_view condition,
             int64_t value) {
  const std::string which =
      absl::StrCat(" FROM jobs WHERE host = ? AND ", condition);
  transaction.db().Execute(
      "INSERT INTO discarded_jobs SELECT name, host" + which,
      {transaction.host(), value});
  transaction.db().Execute("DELETE" + which, {transaction.host(), value});
}

}  // namespace

void InsertJob(Transaction& transaction, JobRow& row,
               absl::string_view request_id) {
  row.job.set_host(transaction.host());
  const auto key = transaction.db().QueryInt(
      "INSERT INTO jobs"
      " (name, host, session, state, wake, request_id, fingerprint, record,"
      "  terms) VALUES (?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?) RETURNING id",
      {row.job.job_id(), row.job.host(), row.session, int64_t{row.job.state()},
       static_cast<int64_t>(row.wake), request_id, Blob{row.fingerprint},
       &row.job, &row.inherited});
  row.key = key.value_or(0);
}

void UpdateJob(Transaction& transaction, const JobRow& row) {
  Parameter end_time;
  if (row.job.has_end_time()) {
    end_time = absl::ToUnixMicros(FromProto(row.job.end_time()));
  }
  transaction.db().Execute(
      "UPDATE jobs SET state = ?, wake = ?, end_time = ?, record = ?"
      " WHERE id = ?",
      {int64_t{row.job.state()}, static_cast<int64_t>(row.wake), end_time,
       &row.job, row.key});
}

std::optional<JobRow> FindJob(Snapshot& snapshot, absl::string_view job_id) {
  return FindOne(snapshot, "name", job_id);
}

std::optional<JobRow> FindJobByRequest(Snapshot& snapshot,
                                       absl::string_view request_id) {
  return FindOne(snapshot, "request_id", request_id);
}

void ScanJobs(Snapshot& snapshot, const JobFilter& filter, int64_t before,
              absl::FunctionRef<bool(JobRow)> visit) {
  Rows rows = snapshot.db().Scan(
      absl::StrCat(
          kSelect, filter.is_own ? Own(snapshot.db(), "jobs") : "jobs",
          " WHERE id < ?4", filter.session == 0 ? "" : " AND session = ?1",
          filter.state == v1::JOB_STATE_UNSPECIFIED ? "" : " AND state = ?2",
          filter.id_prefix.empty() ? "" : AndNameBeginsWith("jobs", "?3"),
          " ORDER BY id DESC"),
      {filter.session, int64_t{filter.state}, filter.id_prefix, before});
  while (rows.Next() && visit(ToJob(rows))) {
  }
}

int64_t CountRunningJobs(Snapshot& snapshot) {
  return snapshot.db()
      .QueryInt(absl::StrCat("SELECT count(*) FROM ",
                             Own(snapshot.db(), "jobs"), " WHERE state = ?"),
                {int64_t{v1::JOB_STATE_RUNNING}})
      .value_or(0);
}

std::vector<JobRow> ListWakingJobs(Snapshot& snapshot,
                                   std::optional<SessionKey> session) {
  std::vector<JobRow> jobs;
  Rows rows = snapshot.db().Query(
      absl::StrCat(kSelect, Own(snapshot.db(), "jobs"),
                   " WHERE wake != 0 AND wake != 3 AND session BETWEEN ? AND ?"
                   " ORDER BY session, id"),
      {session.value_or(0), session.value_or(INT64_MAX)});
  while (rows.Next()) jobs.push_back(ToJob(rows));
  return jobs;
}

void DiscardJob(Transaction& transaction, const JobRow& row) {
  Discard(transaction, "id = ?", row.key);
}

void DiscardJobsOf(Transaction& transaction, SessionKey session) {
  Discard(transaction, "session = ?", session);
}

void DiscardJobsEndedBefore(Transaction& transaction, absl::Time cutoff) {
  Discard(transaction, "end_time < ? AND wake IN (0, 3)",
          absl::ToUnixMicros(cutoff));
}

std::vector<std::string> ListDiscardedJobs(Snapshot& snapshot, int limit) {
  std::vector<std::string> ids;
  Rows rows = snapshot.db().Query(
      absl::StrCat("SELECT name FROM ", Own(snapshot.db(), "discarded_jobs"),
                   " LIMIT ?"),
      {limit});
  while (rows.Next()) ids.emplace_back(rows.Bytes(0));
  return ids;
}

void ForgetJob(Transaction& transaction, absl::string_view job_id) {
  transaction.db().Execute("DELETE FROM discarded_jobs WHERE name = ?",
                           {job_id});
}

}  // namespace grokd::store
