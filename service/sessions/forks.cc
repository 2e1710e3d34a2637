#include "service/sessions/forks.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/sessions/admission.h"
#include "service/sessions/lookup.h"
#include "service/terms/resolve.h"

namespace grokd::sessions {
namespace {

using store::SessionRow;
using store::Transaction;

struct Plan {
  SessionRow source;
  // The copy of the conversation, as if it were a deleted session's. If the
  // fork is not finished, even because of a crash, the copy is removed as such.
  SessionRow copy;
};

absl::Status CheckUnused(store::Snapshot& snapshot,
                         const std::string& session_id) {
  if (!store::FindSession(snapshot, session_id)) return absl::OkStatus();
  return Error(reason::kSessionExists,
               absl::StrCat("new_session_id ", JsonString(session_id),
                            " is taken; choose another, or leave it empty"));
}

absl::StatusOr<Plan> BeginFork(Transaction& transaction,
                               const v1::ForkSessionRequest& request) {
  RETURN_IF_ERROR(CheckUnused(transaction, request.new_session_id()));
  Plan plan{.copy = NewSession("", transaction.now())};
  ASSIGN_OR_RETURN(plan.source,
                   RequireIdleSession(transaction, request.session_id()));
  plan.copy.session.set_cwd(plan.source.session.cwd());
  plan.copy.session.set_forked_from(request.session_id());
  store::SaveSession(transaction, plan.copy);
  store::DiscardSession(transaction, plan.copy);
  return plan;
}

absl::StatusOr<v1::Session> FinishFork(Transaction& transaction,
                                       const Plan& plan,
                                       const std::string& session_id,
                                       const terms::Defaults& defaults) {
  RETURN_IF_ERROR(CheckUnused(transaction, session_id));
  store::ForgetDiscarded(transaction, plan.copy.key);
  const SessionRow source = store::GetSession(transaction, plan.source.key);
  SessionRow fork = NewSession(session_id, transaction.now());
  fork.session.set_grok_thread_id(plan.copy.session.grok_thread_id());
  fork.session.set_forked_from(source.session.session_id());
  const store::TermsRow settings{GetSettings(transaction, source)};
  SaveSettings(transaction, fork, settings);
  for (const auto& [key, value] : source.session.labels()) {
    store::SetLabel(transaction, fork, key, value);
  }
  store::SaveSession(transaction, fork);
  *fork.session.mutable_terms() = terms::Describe(settings.spec, defaults);
  return std::move(fork.session);
}

}  // namespace

Task<absl::StatusOr<v1::Session>> ForkMarkedSession(
    const turns::Runtime& runtime, turns::WarmPool& pool,
    Housekeeper& housekeeper, const v1::ForkSessionRequest& request) {
  CO_ASSIGN_OR_RETURN(
      const Plan plan,
      co_await runtime.store.Write([&](Transaction& transaction) {
        return BeginFork(transaction, request);
      }));
  const grok::Conversation original = ConversationOf(plan.source.session);
  co_await pool.End(original.id);
  const absl::Status copied =
      co_await runtime.cli.Fork(original, plan.source.session.access(),
                                plan.copy.session.grok_thread_id());
  absl::StatusOr<v1::Session> fork;
  if (copied.ok()) {
    fork = co_await runtime.store.Write([&](Transaction& transaction) {
      return FinishFork(transaction, plan, request.new_session_id(),
                        runtime.defaults);
    });
  } else {
    fork = copied;
  }
  if (!fork.ok()) (co_await housekeeper.RemoveFiles(plan.copy)).IgnoreError();
  co_return fork;
}

}  // namespace grokd::sessions
