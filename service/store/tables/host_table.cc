#include "service/store/tables/host_table.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "grokd/v1/job.pb.h"
#include "service/base/errors.h"
#include "service/base/text.h"
#include "service/store/sql/lease.h"
#include "service/store/tables/job_table.h"

namespace grokd::store {
namespace {

// Every table that has the column `host`.
constexpr absl::string_view kOwnedTables[] = {
    "sessions", "discarded",      "queued",    "ready", "running",
    "jobs",     "discarded_jobs", "schedules", "goals"};

std::vector<HostRow> Select(Snapshot& snapshot, absl::string_view rest,
                            Parameters parameters) {
  std::vector<HostRow> hosts;
  Rows rows = snapshot.db().Query(
      absl::StrCat("SELECT name, epoch, expires > clock_timestamp(),"
                   " CAST(extract(epoch FROM renewed) * 1000000 AS BIGINT),"
                   " address, certificate, secret, token_digest FROM hosts ",
                   rest),
      parameters);
  while (rows.Next()) {
    const auto text = [&](int index) { return std::string(rows.Bytes(index)); };
    hosts.push_back({text(0), rows.Int(1), rows.Int(2) != 0,
                     absl::FromUnixMicros(rows.Int(3)),
                     rows.IsNull(4) ? std::nullopt : std::optional(text(4)),
                     text(5), text(6), text(7)});
  }
  return hosts;
}

std::optional<HostRow> SelectOne(Snapshot& snapshot, absl::string_view which,
                                 absl::string_view parameter) {
  std::vector<HostRow> hosts =
      Select(snapshot, absl::StrCat("WHERE name = ", which), {parameter});
  if (hosts.empty()) return std::nullopt;
  return std::move(hosts.front());
}

absl::string_view OwnerQuery(Owned kind) {
  switch (kind) {
    case Owned::kSession:
      return "(SELECT host FROM sessions WHERE name = ?)";
    case Owned::kTurnRequest:
      return "(SELECT host FROM sessions WHERE id ="
             " (SELECT session FROM turns WHERE request_id = ?))";
    case Owned::kJob:
      return "(SELECT host FROM jobs WHERE name = ?)";
    case Owned::kJobRequest:
      return "(SELECT host FROM jobs WHERE request_id = ?)";
    case Owned::kSchedule:
      break;
  }
  return "(SELECT host FROM schedules WHERE name = ?)";
}

Unfinished ListUnfinished(Connection& db, absl::string_view name) {
  Unfinished unfinished;
  Rows turns =
      db.Query("SELECT session, number FROM running WHERE host = ?", {name});
  while (turns.Next()) {
    unfinished.turns.push_back({turns.Int(0), static_cast<int>(turns.Int(1))});
  }
  Rows jobs = db.Query(
      "SELECT name FROM jobs WHERE host = ? AND (state = ? OR wake = ?)",
      {name, int64_t{v1::JOB_STATE_RUNNING},
       static_cast<int64_t>(Wake::kForeground)});
  while (jobs.Next()) unfinished.jobs.emplace_back(jobs.Bytes(0));
  return unfinished;
}

}  // namespace

std::optional<HostRow> FindHost(Snapshot& snapshot, absl::string_view name) {
  return SelectOne(snapshot, "?", name);
}

std::vector<HostRow> ListHosts(Snapshot& snapshot) {
  return Select(snapshot, "ORDER BY name", {});
}

void Advertise(Transaction& transaction, const HostRow& host) {
  const std::string address = host.address.value_or("");
  transaction.db().Execute(
      "UPDATE hosts SET address = ?, certificate = ?, token_digest = ?"
      " WHERE name = ?",
      {address, host.certificate, host.token_digest, transaction.host()});
  transaction.logs().NoteChange(kHostsChanged);
}

// Its last transaction may be open on a connection that is half closed.
std::optional<HostRow> FindOwner(Snapshot& snapshot, Owned kind,
                                 absl::string_view name) {
  return SelectOne(snapshot, OwnerQuery(kind), name);
}

absl::Status RequireHere(Snapshot& snapshot, absl::string_view owner) {
  if (owner.empty() || owner == snapshot.host()) return absl::OkStatus();
  if (snapshot.host().empty()) {
    return Error(reason::kNoHost,
                 "host is for a service with --database; leave it out");
  }
  return WithDetail(
      Error(reason::kHostUnavailable,
            absl::StrCat("that belongs to the host ", JsonString(owner),
                         ", and this is ", snapshot.host())),
      "owner", owner);
}

bool IsMisrouted(const absl::Status& status) {
  return absl::IsUnavailable(status) && DetailsOf(status).contains("owner");
}

absl::Status NoSuchHost(absl::string_view name) {
  return Error(reason::kNoHost,
               absl::StrCat("there is no host ", JsonString(name),
                            "; ListHosts shows them"));
}

Holdings CountHoldings(Snapshot& snapshot, absl::string_view name) {
  const auto count = [&](absl::string_view table) {
    return snapshot.db()
        .QueryInt(
            absl::StrCat("SELECT count(*) FROM ", table, " WHERE host = ?"),
            {name})
        .value_or(0);
  };
  return {count("sessions"), count("running"), count("queued"), count("jobs"),
          count("schedules")};
}

absl::StatusOr<Unfinished> TakeOver(Transaction& transaction,
                                    absl::string_view name) {
  // The row's lock keeps the host from coming back meanwhile.
  const std::optional<HostRow> host =
      SelectOne(transaction, "? FOR UPDATE", name);
  if (!host) return NoSuchHost(name);
  if (host->is_live) {
    return Error(reason::kHostBusy,
                 absl::StrCat("the host ", name, " still has its lease; stop ",
                              "it, or wait until ListHosts shows it down"));
  }
  Connection& db = transaction.db();
  BeginEpoch(db, name);
  transaction.logs().Recover(host->name);
  Unfinished unfinished = ListUnfinished(db, name);
  for (const absl::string_view table : kOwnedTables) {
    db.Execute(absl::StrCat("UPDATE ", table, " SET host = ? WHERE host = ?"),
               {db.host(), name});
  }
  db.Execute("DELETE FROM hosts WHERE name = ?", {name});
  transaction.logs().NoteChange(kHostsChanged);
  return unfinished;
}

}  // namespace grokd::store
