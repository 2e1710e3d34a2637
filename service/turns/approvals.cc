#include "service/turns/approvals.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/async/retry.h"
#include "service/base/errors.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/events/life_cycle.h"
#include "service/terms/grants.h"

namespace grokd::turns {
namespace {

// These keep a StatusResponse within what a client takes.
constexpr size_t kMaxListedBytes = 16 << 10;
constexpr size_t kMaxListed = 32;
constexpr size_t kMaxGrantedBytes = 256 << 10;

// It gives up once the turn is `over`, so nothing follows the turn's end.
Task<> Announce(Runtime runtime, std::shared_ptr<const events::Batch> request,
                std::shared_ptr<Flag> over) {
  const auto append = [&](store::Transaction& transaction) {
    runtime.events.Append(transaction, store::kFeed, request,
                          events::Activity::kBusy);
    return absl::OkStatus();
  };
  const auto write = [&] { return runtime.store.Write(append); };
  (co_await Retry(runtime.loop, *over, write, AnyError)).IgnoreError();
}

bool HasRoom(const std::set<std::string>& grants) {
  size_t bytes = 0;
  for (const std::string& grant : grants) bytes += grant.size();
  return bytes < kMaxGrantedBytes;
}

}  // namespace

absl::Status NotPending(const std::string& approval_id) {
  return Error(reason::kNoApproval,
               absl::StrCat("no request ", JsonString(approval_id),
                            " waits for approval in this session; it may have "
                            "been answered, or have expired"));
}

Approvals::Approvals(const Runtime& runtime, const StartedTurn& turn,
                     events::LogWriter& writer)
    : runtime_(runtime),
      turn_(turn),
      writer_(writer),
      grants_(turn.session.approved_tools().begin(),
              turn.session.approved_tools().end()) {}

bool Approvals::Receive(grok::PermissionRequest request) {
  const std::string grant =
      terms::GrantFor(request.action, turn_.session.cwd());
  if (grants_.contains(grant)) return true;

  const absl::Duration timeout = FromProto(turn_.spec.approval_timeout());
  const absl::Time now = runtime_.loop.Now();
  v1::Event event;
  v1::Approval& approval = *event.mutable_approval_requested();
  approval.Swap(&request.approval);
  approval.set_approval_id(absl::StrCat(turn_.key.number, ".", ++asked_));
  if (request.can_be_allowed) approval.add_options(v1::DECISION_ALLOW_ONCE);
  if (request.can_be_allowed && !grant.empty() && HasRoom(grants_)) {
    approval.add_options(v1::DECISION_ALLOW_FOR_SESSION);
    approval.set_grant(grant);
  }
  approval.add_options(v1::DECISION_DENY);
  *approval.mutable_expire_time() = ToProto(now + timeout);
  Record(event);

  v1::Event announcement = event;
  announcement.set_session_id(turn_.session.session_id());
  runtime_.loop.Spawn(Announce(
      runtime_,
      events::ToFeedBatch(now, turn_.key.number, std::move(announcement)),
      closed_));
  pending_.push_back({std::move(request.id), std::move(approval),
                      runtime_.loop.After(timeout)});
  return false;
}

absl::StatusOr<Approvals::Answer> Approvals::Resolve(
    const v1::ApproveRequest& request, const std::string& caller) {
  const auto found = std::ranges::find_if(pending_, [&](const Pending& each) {
    return each.approval.approval_id() == request.approval_id();
  });
  if (found == pending_.end()) return NotPending(request.approval_id());
  const v1::Decision decision = request.decision();
  if (std::ranges::count(found->approval.options(), decision) == 0) {
    return InvalidField("decision", "is not among the request's options");
  }
  const Pending pending = std::move(*found);
  pending_.erase(found);
  RecordAnswer(pending, decision, caller);
  Answer answer{pending.request_id};
  if (decision == v1::DECISION_ALLOW_FOR_SESSION &&
      grants_.insert(pending.approval.grant()).second) {
    answer.new_grant = pending.approval.grant();
  }
  return answer;
}

std::vector<std::string> Approvals::Expire() {
  std::vector<std::string> expired;
  while (!pending_.empty() && runtime_.loop.HasPassed(next_expiry())) {
    RecordAnswer(pending_.front(), v1::DECISION_DENY, "");
    expired.push_back(pending_.front().request_id);
    pending_.erase(pending_.begin());
  }
  return expired;
}

void Approvals::Close() {
  closed_->Set();
  pending_.clear();
}

std::vector<v1::Approval> Approvals::List() const {
  std::vector<v1::Approval> list;
  for (const Pending& pending : pending_) {
    if (list.size() == kMaxListed) break;
    v1::Approval& approval = list.emplace_back(pending.approval);
    for (std::string* text :
         {approval.mutable_title(), approval.mutable_input_json()}) {
      if (text->size() <= kMaxListedBytes) continue;
      text->resize(Head(*text, kMaxListedBytes).size());
      approval.set_truncated(true);
    }
  }
  return list;
}

void Approvals::Record(const v1::Event& event) {
  writer_.batch().Stamp(runtime_.loop.Now(), turn_.key.number);
  writer_.batch().Add(event);
}

void Approvals::RecordAnswer(const Pending& pending, v1::Decision decision,
                             const std::string& caller) {
  v1::Event event;
  v1::ApprovalResolved& resolved = *event.mutable_approval_resolved();
  resolved.set_approval_id(pending.approval.approval_id());
  resolved.set_decision(decision);
  resolved.set_caller(caller);
  Record(event);
}

}  // namespace grokd::turns
