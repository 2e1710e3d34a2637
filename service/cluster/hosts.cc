#include "service/cluster/hosts.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/store/tables/host_table.h"

namespace grokd::cluster {
namespace {

v1::Holdings Count(store::Snapshot& snapshot, const std::string& host) {
  const store::Holdings counts = store::CountHoldings(snapshot, host);
  v1::Holdings holdings;
  holdings.set_sessions(counts.sessions);
  holdings.set_running_turns(counts.running_turns);
  holdings.set_queued_turns(counts.queued_turns);
  holdings.set_jobs(counts.jobs);
  holdings.set_schedules(counts.schedules);
  return holdings;
}

absl::StatusOr<v1::MoveHostResponse> Move(store::Transaction& transaction,
                                          const LocalHost& local,
                                          const v1::MoveHostRequest& request) {
  if (transaction.host().empty()) return store::NoSuchHost(request.source());
  RETURN_IF_ERROR(store::RequireHere(transaction, request.host()));
  v1::MoveHostResponse response;
  response.set_host(transaction.host());
  *response.mutable_moved() = Count(transaction, request.source());
  ASSIGN_OR_RETURN(const store::Unfinished unfinished,
                   store::TakeOver(transaction, request.source()));
  local.ledger.TakeOver(transaction, unfinished);
  return response;
}

}  // namespace

absl::StatusOr<v1::ListHostsResponse> ListHosts(
    store::Snapshot& snapshot, const v1::ListHostsRequest& /*request*/) {
  v1::ListHostsResponse response;
  if (snapshot.host().empty()) return response;
  response.set_answered_by(snapshot.host());
  for (const store::HostRow& row : store::ListHosts(snapshot)) {
    v1::Host& host = *response.add_hosts();
    host.set_host(row.name);
    host.set_live(row.is_live);
    host.set_address(row.address.value_or(""));
    host.set_epoch(row.epoch);
    *host.mutable_renew_time() = ToProto(row.renewed);
    *host.mutable_holdings() = Count(snapshot, row.name);
  }
  return response;
}

Task<absl::StatusOr<v1::MoveHostResponse>> MoveHere(
    const LocalHost& local, v1::MoveHostRequest request) {
  if (request.source().empty()) co_return InvalidField("source", "is required");
  if (local.sessions.is_draining()) co_return Draining();
  CO_ASSIGN_OR_RETURN(
      v1::MoveHostResponse response,
      co_await local.store.Write([&](store::Transaction& transaction) {
        return Move(transaction, local, request);
      }));
  LogInfo("host_moved", {{"source", request.source()},
                         {"sessions", response.moved().sessions()}});
  co_return response;
}

}  // namespace grokd::cluster
