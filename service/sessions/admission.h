// Deciding whether a request becomes a turn, and on what terms.

#ifndef SERVICE_SESSIONS_ADMISSION_H_
#define SERVICE_SESSIONS_ADMISSION_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/base/digest.h"
#include "service/store/tables/session_table.h"
#include "service/turns/runtime.h"
#include "turn_spec.pb.h"

namespace grokd::sessions {

// Who or what asks for a turn.
struct Origin {
  enum class Kind {
    // The terms that it names replace the session's.
    kCaller,
    // A schedule, a goal or a job. It gets no more than the session's terms,
    // and leaves them alone, unless it made the session and they are its own.
    kService,
  };

  Kind kind = Kind::kService;
  std::string caller;       // As the turn records it.
  std::string fingerprint;  // How to know a retry.
  int wake_chain = 0;
  std::string traceparent;
  // Terms that the turn may not exceed, besides its session's.
  std::optional<terms::TurnSpec> ceiling;
  // Whether `cwd` is that of the session that this turn works for, so that it
  // may be one that the service made.
  bool shares_directory = false;
};

struct Admitted {
  store::SessionRow row;  // It has yet to be saved.
  terms::TurnSpec spec;
};

// The session that a request names, if it exists. It fails if the session is,
// or the request asks for, another host's.
absl::StatusOr<std::optional<store::SessionRow>> FindSessionOf(
    store::Snapshot& snapshot, const v1::RunRequest& request);

// Resolves a request in `session`, from FindSessionOf, or in a new one, and
// stores what sticks. Every turn comes through here. The request's `cwd` must
// be a real path. After an error the transaction must be undone.
absl::StatusOr<Admitted> Admit(store::Transaction& transaction,
                               const turns::Runtime& runtime,
                               std::optional<store::SessionRow> session,
                               v1::RunRequest request, const Origin& origin);

// All that has stuck to a session: its terms, and its model, directory and so
// on. `stored` is the `spec` of its TermsRow.
terms::TurnSpec SettingsOf(const v1::Session& session, terms::TurnSpec stored);
terms::TurnSpec GetSettings(store::Snapshot& snapshot,
                            const store::SessionRow& row);

// Gives a session its settings, and inserts it if it is new. One that is not
// has yet to be saved.
void SaveSettings(store::Transaction& transaction, store::SessionRow& row,
                  const store::TermsRow& settings);

// A session that has a new conversation and no turn, and has yet to be saved.
// An empty `session_id` makes one.
store::SessionRow NewSession(const std::string& session_id, absl::Time now);

// What a retry of `request` has in common with it. Empty with no `request_id`.
template <typename Request>
std::string Fingerprint(const Request& request) {
  if (request.request_id().empty()) return "";
  // How long a call waits is no part of the work.
  Request work = request;
  work.clear_yield_after();
  // A stored digest of a secret would let guesses at it be checked.
  for (auto& secret : *work.mutable_secrets()) secret.second.clear();
  return Digest(work);
}

absl::Status RequestIdReused(const std::string& request_id);

// The turn that the `request_id` already has, if any.
absl::StatusOr<std::optional<v1::Turn>> FindRetried(
    store::Snapshot& snapshot, const std::string& request_id,
    const std::string& fingerprint);

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_ADMISSION_H_
