#include "service/sessions/lookup.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/store/tables/host_table.h"
#include "service/store/tables/turn_table.h"

namespace grokd::sessions {

absl::StatusOr<store::SessionRow> RequireSession(store::Snapshot& snapshot,
                                                 absl::string_view session_id) {
  if (session_id.empty()) return InvalidField("session_id", "is required");
  std::optional<store::SessionRow> row =
      store::FindSession(snapshot, session_id);
  if (!row) return NoSuchSession(session_id);
  return *std::move(row);
}

absl::StatusOr<store::SessionRow> RequireOwnSession(
    store::Snapshot& snapshot, absl::string_view session_id) {
  ASSIGN_OR_RETURN(store::SessionRow row, RequireSession(snapshot, session_id));
  RETURN_IF_ERROR(store::RequireHere(snapshot, row.session.host()));
  return row;
}

absl::Status CheckHost(store::Snapshot& snapshot, const v1::Session& session,
                       absl::string_view asked) {
  if (asked.empty()) return store::RequireHere(snapshot, session.host());
  if (asked == session.host() || session.host().empty()) {
    return store::RequireHere(snapshot, asked);
  }
  return Error(reason::kFixedBySession,
               absl::StrCat("host cannot change: the session is on ",
                            session.host(), "; leave it out"));
}

absl::StatusOr<store::SessionRow> RequireIdleSession(
    store::Snapshot& snapshot, absl::string_view session_id) {
  ASSIGN_OR_RETURN(store::SessionRow row,
                   RequireOwnSession(snapshot, session_id));
  if (IsBusy(row.session)) {
    return SessionBusy(row.session, "call Stop with clear_queue");
  }
  return row;
}

absl::StatusOr<v1::Turn> RequireTurn(store::Snapshot& snapshot,
                                     const store::SessionRow& row, int number) {
  const int newest = row.session.num_turns();
  if (number == 0) number = newest;
  std::optional<v1::Turn> turn = store::FindTurn(snapshot, {row.key, number});
  if (!turn) {
    return Error(
        reason::kNoTurn,
        absl::StrCat("turn ", number, " of session ",
                     JsonString(row.session.session_id()),
                     number >= 1 && number <= newest
                         ? " has expired"
                         : absl::StrCat(" does not exist; it has ", newest)));
  }
  turn->set_num_turns(newest);
  return *std::move(turn);
}

absl::Status SessionBusy(const v1::Session& session, absl::string_view advice) {
  return Error(
      reason::kSessionBusy,
      absl::StrCat("session ", JsonString(session.session_id()),
                   " is busy with a turn; wait for it to end, or ", advice));
}

absl::Status NoSuchSession(absl::string_view session_id) {
  return Error(reason::kNoSession,
               absl::StrCat("session_id ", JsonString(session_id),
                            " names no session; ListSessions shows them"));
}

}  // namespace grokd::sessions
