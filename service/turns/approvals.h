#ifndef SERVICE_TURNS_APPROVALS_H_
#define SERVICE_TURNS_APPROVALS_H_

#include <memory>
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

  // Returns true if a grant covers the request. Otherwise it now waits.
  bool Receive(grok::PermissionRequest request);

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

  void Record(const v1::Event& event);
  void RecordAnswer(const Pending& pending, v1::Decision decision,
                    const std::string& caller);

  const Runtime& runtime_;
  const StartedTurn& turn_;
  events::LogWriter& writer_;
  std::set<std::string> grants_;
  std::vector<Pending> pending_;  // Oldest first.
  int asked_ = 0;
  const std::shared_ptr<Flag> closed_ = std::make_shared<Flag>();
};

absl::Status NotPending(const std::string& approval_id);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_APPROVALS_H_
