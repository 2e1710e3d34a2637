// Finding sessions and turns, with the errors that a caller sees.

#ifndef SERVICE_SESSIONS_LOOKUP_H_
#define SERVICE_SESSIONS_LOOKUP_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "grokd/v1/session.pb.h"
#include "service/events/topic.h"
#include "service/grok/transcript.h"
#include "service/store/tables/session_table.h"

namespace grokd::sessions {

absl::StatusOr<store::SessionRow> RequireSession(store::Snapshot& snapshot,
                                                 absl::string_view session_id);

// One that is this host's, and so may be changed.
absl::StatusOr<store::SessionRow> RequireOwnSession(
    store::Snapshot& snapshot, absl::string_view session_id);

// Refuses work in `session` unless it is this host's. `asked` is the host that
// the request names, if any.
absl::Status CheckHost(store::Snapshot& snapshot, const v1::Session& session,
                       absl::string_view asked);

// This host's session that has no running or queued turn.
absl::StatusOr<store::SessionRow> RequireIdleSession(
    store::Snapshot& snapshot, absl::string_view session_id);

// `number` 0 is the newest turn.
absl::StatusOr<v1::Turn> RequireTurn(store::Snapshot& snapshot,
                                     const store::SessionRow& row, int number);

// `advice` says what the caller can do instead.
absl::Status SessionBusy(const v1::Session& session, absl::string_view advice);
absl::Status NoSuchSession(absl::string_view session_id);

inline bool IsBusy(const v1::Session& session) {
  return session.live() || session.queued_turns() > 0;
}

inline events::Activity ToActivity(bool is_busy) {
  return is_busy ? events::Activity::kBusy : events::Activity::kIdle;
}

inline bool HasEnded(const v1::Turn& turn) { return turn.has_end_time(); }

inline grok::Conversation ConversationOf(const v1::Session& session) {
  return {session.grok_thread_id(), session.cwd()};
}

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_LOOKUP_H_
