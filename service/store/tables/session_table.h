#ifndef SERVICE_STORE_TABLES_SESSION_TABLE_H_
#define SERVICE_STORE_TABLES_SESSION_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "grokd/v1/session.pb.h"
#include "service/store/store.h"
#include "turn_spec.pb.h"

namespace grokd::store {

// The store's number for a session: above 0, rising, and never reused.
using SessionKey = int64_t;

struct SessionRow {
  SessionKey key = 0;  // 0 until it is first saved.
  v1::Session session;
};

std::optional<SessionRow> FindSession(Snapshot& snapshot,
                                      absl::string_view session_id);
// The session must exist.
SessionRow GetSession(Snapshot& snapshot, SessionKey key);

// Inserts, as this host's, or updates. Change labels only through SetLabel.
void SaveSession(Transaction& transaction, SessionRow& row);

// Indexes a label of a saved session, and puts it in `row`, to be saved again.
void SetLabel(Transaction& transaction, SessionRow& row, const std::string& key,
              const std::string& value);

// What has stuck to a session. See sessions/admission.h.
struct TermsRow {
  terms::TurnSpec spec;
  std::string set_by;          // The caller who last set the terms.
  bool is_disposable = false;  // The session goes when its turns have expired.
};

void SaveTerms(Transaction& transaction, SessionKey key, const TermsRow& row);
TermsRow GetTerms(Snapshot& snapshot, SessionKey key);

// Empty fields match every session.
struct SessionFilter {
  v1::TurnState state = v1::TURN_STATE_UNSPECIFIED;
  std::string cwd;
  std::string id_prefix;
  std::vector<std::pair<std::string, std::string>> labels;
};

// Visits the matching sessions below `before`, each with the `spec` of its
// TermsRow, newest first, for as long as `visit` returns true.
void ScanSessions(Snapshot& snapshot, const SessionFilter& filter,
                  SessionKey before,
                  absl::FunctionRef<bool(SessionRow, terms::TurnSpec)> visit);

// Removes a session, but lists it to its host as discarded until
// ForgetDiscarded, so that a crash cannot leave its files behind.
void DiscardSession(Transaction& transaction, const SessionRow& row);
std::vector<SessionRow> ListDiscarded(Snapshot& snapshot);
void ForgetDiscarded(Transaction& transaction, SessionKey key);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_SESSION_TABLE_H_
