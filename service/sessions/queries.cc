#include "service/sessions/queries.h"

#include <cstdint>
#include <string>
#include <utility>

#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/sessions/admission.h"
#include "service/sessions/lookup.h"
#include "service/sessions/paging.h"
#include "service/store/tables/queue_table.h"
#include "service/store/tables/turn_table.h"
#include "service/terms/resolve.h"

namespace grokd::sessions {
namespace {

using store::SessionRow;
using store::Snapshot;

// The directory as a session would record it, even if it is gone.
std::string AsRecorded(const std::string& cwd) {
  if (cwd.empty()) return "";
  return RealPath(cwd).value_or(
      (Path(cwd) / "").lexically_normal().parent_path());
}

absl::StatusOr<events::LogHead> ReadHead(Snapshot& snapshot, store::LogKey log,
                                         const v1::EventsRequest& request) {
  bool is_busy = false;
  if (log == store::kFeed) {
    is_busy = store::HasUnfinishedTurn(snapshot);
  } else {
    ASSIGN_OR_RETURN(const SessionRow row,
                     RequireSession(snapshot, request.session_id()));
    if (row.key != log) return NoSuchSession(request.session_id());
    is_busy = IsBusy(row.session);
  }
  const store::LogRange range = store::GetLogRange(snapshot, log);
  RETURN_IF_ERROR(events::CheckCursor(range, request.after()));
  return events::LogHead{range.last, ToActivity(is_busy)};
}

}  // namespace

absl::StatusOr<v1::StatusResponse> GetStatus(Snapshot& snapshot,
                                             const v1::StatusRequest& request,
                                             const terms::Defaults& defaults) {
  ASSIGN_OR_RETURN(SessionRow row,
                   RequireSession(snapshot, request.session_id()));
  v1::StatusResponse response;
  if (auto turn = RequireTurn(snapshot, row, 0); turn.ok()) {
    *response.mutable_last_turn() = *std::move(turn);
  }
  v1::Terms terms = terms::Describe(GetSettings(snapshot, row), defaults);
  *response.mutable_session() = std::move(row.session);
  *response.mutable_session()->mutable_terms() = std::move(terms);
  return response;
}

absl::StatusOr<v1::ListSessionsResponse> ListSessions(
    Snapshot& snapshot, const v1::ListSessionsRequest& request,
    const terms::Defaults& defaults) {
  ASSIGN_OR_RETURN(Pager pager, Pager::Open(request.page_size(),
                                            request.page_token(), INT64_MAX));
  if (!request.cwd().empty() && !request.cwd().starts_with('/')) {
    return InvalidField("cwd", "must be an absolute path");
  }
  const store::SessionFilter filter{
      request.state(),
      AsRecorded(request.cwd()),
      request.session_id_prefix(),
      {request.labels().begin(), request.labels().end()}};
  v1::ListSessionsResponse response;
  store::ScanSessions(snapshot, filter, pager.position(),
                      [&](SessionRow row, terms::TurnSpec stored) {
                        *row.session.mutable_terms() = terms::Describe(
                            SettingsOf(row.session, std::move(stored)),
                            defaults);
                        if (!pager.Admit(row.key, row.session)) return false;
                        *response.add_sessions() = std::move(row.session);
                        return true;
                      });
  response.set_next_page_token(pager.NextPageToken());
  return response;
}

absl::StatusOr<v1::ListTurnsResponse> ListTurns(
    Snapshot& snapshot, const v1::ListTurnsRequest& request) {
  ASSIGN_OR_RETURN(Pager pager,
                   Pager::Open(request.page_size(), request.page_token(), 0));
  ASSIGN_OR_RETURN(const SessionRow row,
                   RequireSession(snapshot, request.session_id()));
  v1::ListTurnsResponse response;
  const store::TurnKey after{row.key, static_cast<int>(pager.position())};
  store::ScanTurns(snapshot, after, [&](v1::Turn turn) {
    if (!pager.Admit(turn.turn(), turn)) return false;
    turn.set_num_turns(row.session.num_turns());
    *response.add_turns() = std::move(turn);
    return true;
  });
  response.set_next_page_token(pager.NextPageToken());
  return response;
}

Task<absl::StatusOr<std::unique_ptr<events::Subscription>>> Subscribe(
    store::Store& store, events::EventLog& events, v1::EventsRequest request) {
  const bool is_feed = request.session_id().empty();
  if (request.until() == v1::UNTIL_UNSPECIFIED) {
    request.set_until(is_feed ? v1::UNTIL_FOREVER : v1::UNTIL_IDLE);
  }
  store::LogKey log = store::kFeed;
  if (!is_feed) {
    CO_ASSIGN_OR_RETURN(const SessionRow row,
                        co_await store.Read([&](Snapshot& snapshot) {
                          return RequireSession(snapshot, request.session_id());
                        }));
    log = row.key;
  }
  auto subscription =
      std::make_unique<events::Subscription>(events, log, request);
  CO_ASSIGN_OR_RETURN(const events::LogHead head,
                      co_await store.Read([&](Snapshot& snapshot) {
                        return ReadHead(snapshot, log, request);
                      }));
  subscription->Begin(head);
  co_return subscription;
}

}  // namespace grokd::sessions
