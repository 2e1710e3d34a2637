#include "service/turns/approvals.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/async/retry.h"
#include "service/base/errors.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/events/life_cycle.h"
#include "service/store/tables/queue_table.h"
#include "service/terms/grants.h"

namespace grokd::turns {
namespace {

// These keep a StatusResponse within what a client takes.
constexpr size_t kMaxListedBytes = 16 << 10;
constexpr size_t kMaxListed = 32;
constexpr size_t kMaxGrantedBytes = 256 << 10;

// It gives up once the turn is `over`, so nothing follows the turn's end.
Task<> Announce(Runtime runtime, store::TurnKey turn, int number,
                std::shared_ptr<const events::Batch> request,
                std::shared_ptr<Flag> over) {
  const auto append = [&](store::Transaction& transaction) {
    store::SetAnnouncedApprovals(transaction, turn, number);
    runtime.events.Append(transaction, store::kFeed, request,
                          events::Activity::kBusy);
    return absl::OkStatus();
  };
  const auto write = [&] { return runtime.store.Write(append); };
  (co_await Retry(runtime.loop, *over, write, AnyError)).IgnoreError();
}

v1::ApprovalResolved ToAnswer(v1::Decision decision) {
  v1::ApprovalResolved answer;
  answer.set_decision(decision);
  return answer;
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

void Approvals::Restore(const std::vector<v1::Event>& events, int announced) {
  announced_earlier_ = announced;
  for (const v1::Event& event : events) {
    if (event.has_approval_requested()) {
      restored_.push_back({++asked_, event.approval_requested()});
    }
    for (Restored& each : restored_) {
      if (each.approval.approval_id() ==
          event.approval_resolved().approval_id()) {
        each.answer = event.approval_resolved();
      }
    }
  }
}

std::optional<v1::ApprovalResolved> Approvals::Receive(
    grok::PermissionRequest request) {
  std::optional<Restored> restored = TakeRestored(request.approval);
  if (request.is_answered) return std::nullopt;
  if (restored && restored->answer) return restored->answer;
  if (restored) {
    Await(std::move(request.id), restored->number,
          std::move(restored->approval));
    return std::nullopt;
  }
  const std::string grant =
      terms::GrantFor(request.action, turn_.session.cwd());
  if (grants_.contains(grant)) return ToAnswer(v1::DECISION_ALLOW_ONCE);

  const absl::Duration timeout = FromProto(turn_.spec.approval_timeout());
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
  *approval.mutable_expire_time() = ToProto(runtime_.loop.Now() + timeout);
  Record(event);
  Await(std::move(request.id), asked_, std::move(approval));
  return std::nullopt;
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
  v1::ApprovalResolved resolved = ToAnswer(decision);
  resolved.set_caller(caller);
  if (decision == v1::DECISION_DENY) resolved.set_message(request.message());
  RecordAnswer(pending, std::move(resolved));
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
    RecordAnswer(pending_.front(), ToAnswer(v1::DECISION_DENY));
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

std::optional<Approvals::Restored> Approvals::TakeRestored(
    const v1::Approval& asked) {
  const auto found = std::ranges::find_if(restored_, [&](const Restored& each) {
    return each.approval.tool_call_id() == asked.tool_call_id() &&
           each.approval.input_json() == asked.input_json();
  });
  if (found == restored_.end()) return std::nullopt;
  Restored taken = std::move(*found);
  restored_.erase(found);
  return taken;
}

void Approvals::Await(std::string request_id, int number,
                      v1::Approval approval) {
  Loop& loop = runtime_.loop;
  if (number > announced_earlier_) {
    v1::Event event;
    event.set_session_id(turn_.session.session_id());
    *event.mutable_approval_requested() = approval;
    loop.Spawn(Announce(
        runtime_, turn_.key, number,
        events::ToFeedBatch(loop.Now(), turn_.key.number, std::move(event)),
        closed_));
  }
  const Deadline expiry =
      loop.After(FromProto(approval.expire_time()) - loop.Now());
  pending_.push_back({std::move(request_id), std::move(approval), expiry});
}

void Approvals::Record(const v1::Event& event) {
  writer_.batch().Stamp(runtime_.loop.Now(), turn_.key.number);
  writer_.batch().Add(event);
}

void Approvals::RecordAnswer(const Pending& pending,
                             v1::ApprovalResolved answer) {
  answer.set_approval_id(pending.approval.approval_id());
  v1::Event event;
  *event.mutable_approval_resolved() = std::move(answer);
  Record(event);
}

}  // namespace grokd::turns
