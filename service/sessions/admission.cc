#include "service/sessions/admission.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/grok/options.h"
#include "service/sessions/lookup.h"
#include "service/store/tables/host_table.h"
#include "service/store/tables/turn_table.h"
#include "service/terms/resolve.h"

namespace grokd::sessions {
namespace {

using store::SessionRow;
using store::Transaction;

constexpr size_t kMaxLabels = 64;

// `is_named` says that the request chose the directory, and did not inherit it.
absl::Status CheckDirectory(const turns::Runtime& runtime,
                            const terms::TurnSpec& spec, bool is_named) {
  if (is_named || !runtime.directories.IsManaged(spec.cwd())) {
    RETURN_IF_ERROR(runtime.directories.CheckRoots(spec.cwd()));
  }
  return runtime.sandbox.CheckConfinable(runtime.directories, spec.cwd(),
                                         spec.access());
}

absl::Status AddLabels(
    Transaction& transaction, SessionRow& row,
    const google::protobuf::Map<std::string, std::string>& labels) {
  for (const auto& [key, value] : labels) {
    store::SetLabel(transaction, row, key, value);
  }
  if (row.session.labels().size() <= kMaxLabels) return absl::OkStatus();
  return InvalidField("labels", "would give the session more than 64");
}

}  // namespace

absl::StatusOr<std::optional<SessionRow>> FindSessionOf(
    store::Snapshot& snapshot, const v1::RunRequest& request) {
  std::optional<SessionRow> row =
      store::FindSession(snapshot, request.session_id());
  RETURN_IF_ERROR(row ? CheckHost(snapshot, row->session, request.host())
                      : store::RequireHere(snapshot, request.host()));
  return row;
}

absl::StatusOr<Admitted> Admit(Transaction& transaction,
                               const turns::Runtime& runtime,
                               std::optional<SessionRow> session,
                               v1::RunRequest request, const Origin& origin) {
  const bool is_caller = origin.kind == Origin::Kind::kCaller;
  const bool is_cwd_named =
      !session && !request.cwd().empty() && !origin.shares_directory;
  terms::Context context{.ceiling = origin.ceiling ? &*origin.ceiling : nullptr,
                         .defaults = runtime.defaults};
  store::TermsRow stored;
  if (session) {
    stored = store::GetTerms(transaction, session->key);
    stored.spec = SettingsOf(session->session, std::move(stored.spec));
    context.session = &stored.spec;
    context.sets_terms = is_caller || stored.set_by == origin.caller;
    if (request.reset_terms()) session->session.clear_approved_tools();
    // So that an edit of a schedule reaches the session that it made.
    if (!is_caller && context.sets_terms) request.set_reset_terms(true);
  } else {
    session = NewSession(request.session_id(), transaction.now());
    stored.is_disposable = request.session_id().empty();
    if (request.cwd().empty()) {
      request.set_cwd(
          runtime.directories.Managed(session->session.grok_thread_id()));
    }
  }
  if (is_caller) stored.is_disposable = false;
  if (context.sets_terms) stored.set_by = origin.caller;

  const auto labels = std::move(*request.mutable_labels());
  ASSIGN_OR_RETURN(terms::Resolution resolved,
                   terms::Resolve(std::move(request), context));
  RETURN_IF_ERROR(grok::CheckOptions(resolved.spec));
  RETURN_IF_ERROR(CheckDirectory(runtime, resolved.spec, is_cwd_named));
  stored.spec = std::move(resolved.session);
  SaveSettings(transaction, *session, stored);
  RETURN_IF_ERROR(AddLabels(transaction, *session, labels));
  return Admitted{*std::move(session), std::move(resolved.spec)};
}

// The Session is where these five are kept, since listings show them.
terms::TurnSpec SettingsOf(const v1::Session& session, terms::TurnSpec stored) {
  stored.set_cwd(session.cwd());
  stored.set_model(session.model());
  stored.set_access(session.access());
  stored.set_trust_folder(session.trust_folder());
  stored.set_agent(session.agent());
  return stored;
}

terms::TurnSpec GetSettings(store::Snapshot& snapshot, const SessionRow& row) {
  return SettingsOf(row.session, store::GetTerms(snapshot, row.key).spec);
}

void SaveSettings(Transaction& transaction, SessionRow& row,
                  const store::TermsRow& settings) {
  const terms::TurnSpec& spec = settings.spec;
  row.session.set_cwd(spec.cwd());
  row.session.set_model(spec.model());
  row.session.set_access(spec.access());
  row.session.set_trust_folder(spec.trust_folder());
  row.session.set_agent(spec.agent());
  if (row.key == 0) store::SaveSession(transaction, row);
  store::SaveTerms(transaction, row.key, settings);
}

SessionRow NewSession(const std::string& session_id, absl::Time now) {
  SessionRow row;
  row.session.set_session_id(session_id.empty() ? NewUuid() : session_id);
  row.session.set_grok_thread_id(NewUuid());
  *row.session.mutable_create_time() = ToProto(now);
  *row.session.mutable_update_time() = row.session.create_time();
  return row;
}

absl::Status RequestIdReused(const std::string& request_id) {
  return Error(reason::kRequestIdReused,
               absl::StrCat("request_id ", JsonString(request_id),
                            " was used for another request; repeat that one ",
                            "exactly, or use a new request_id"));
}

absl::StatusOr<std::optional<v1::Turn>> FindRetried(
    store::Snapshot& snapshot, const std::string& request_id,
    const std::string& fingerprint) {
  if (request_id.empty()) return std::nullopt;
  auto earlier = store::FindTurnByRequest(snapshot, request_id);
  if (!earlier) return std::nullopt;
  if (earlier->fingerprint != fingerprint) return RequestIdReused(request_id);
  RETURN_IF_ERROR(store::RequireHere(
      snapshot, store::GetSession(snapshot, earlier->session).session.host()));
  return std::move(earlier->turn);
}

}  // namespace grokd::sessions
