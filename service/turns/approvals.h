#ifndef SERVICE_TURNS_APPROVALS_H_
#define SERVICE_TURNS_APPROVALS_H_

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/async/loop.h"
#include "service/events/log_writer.h"
#include "service/grok/run.h"
#include "service/turns/runtime.h"
#include "service/turns/started_turn.h"

namespace grokd::turns {

// A turn's tool calls that wait for a caller's approval. Use it from the loop.
// It adds events to `writer`, and leaves flushing them and answering the CLI to
// its caller. A request that waits also goes in the feed.
//
// Grants for the session are kept here, and not by the CLI's option for that,
// which would apply them for good to every session in the directory.
class Approvals {
 public:
  Approvals(const Runtime& runtime, const StartedTurn& turn,
            events::LogWriter& writer);

  // Says what an earlier service recorded of the requests that will now be
  // received again.
  void Restore(const std::vector<v1::Event>& events, int announced);

  // Returns the answer to give the CLI if there is one already, as when a grant
  // covers the request. Otherwise the request now waits, unless it is answered.
  std::optional<v1::ApprovalResolved> Receive(grok::PermissionRequest request);

  struct Answer {
    std::string request_id;  // The CLI's.
    std::string new_grant;   // For the session to remember, if there is one.
  };
  // Takes a caller's answer. NOT_FOUND unless the request waits.
  absl::StatusOr<Answer> Resolve(const v1::ApproveRequest& request,
                                 const std::string& caller);

  // Denies the requests that have waited too long. Returns the CLI's ids.
  std::vector<std::string> Expire();

  // Forgets the requests that wait. They get no `approval_resolved`.
  void Close();

  // Leaves the requests to the next service.
  void Leave() { closed_->Set(); }

  // As Status gives them.
  std::vector<v1::Approval> List() const;

  Deadline next_expiry() const {
    return pending_.empty() ? kNever : pending_.front().expiry;
  }

 private:
  struct Pending {
    std::string request_id;
    v1::Approval approval;
    Deadline expiry;
  };

  struct Restored {
    int number = 0;
    v1::Approval approval;
    std::optional<v1::ApprovalResolved> answer;
  };

  std::optional<Restored> TakeRestored(const v1::Approval& asked);
  void Await(std::string request_id, int number, v1::Approval approval);
  void Record(const v1::Event& event);
  void RecordAnswer(const Pending& pending, v1::ApprovalResolved answer);

  const Runtime& runtime_;
  const StartedTurn& turn_;
  events::LogWriter& writer_;
  std::set<std::string> grants_;
  std::vector<Pending> pending_;  // Oldest first.
  std::vector<Restored> restored_;
  int asked_ = 0;
  int announced_earlier_ = 0;
  const std::shared_ptr<Flag> closed_ = std::make_shared<Flag>();
};

absl::Status NotPending(const std::string& approval_id);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_APPROVALS_H_
