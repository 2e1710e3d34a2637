#ifndef SERVICE_SESSIONS_LIVE_TURN_H_
#define SERVICE_SESSIONS_LIVE_TURN_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/events/log_writer.h"
#include "service/grok/cli.h"
#include "service/grok/outcome.h"
#include "service/grok/translator.h"
#include "service/process/supervisor.h"
#include "service/sessions/approvals.h"
#include "service/sessions/dialogue.h"
#include "service/sessions/ledger.h"
#include "service/sessions/requester.h"
#include "service/sessions/runtime.h"
#include "service/sessions/warm_pool.h"

namespace grokd::sessions {

// One turn of the CLI, from its launch until its processes are gone, or until
// the CLI alone is left and has been put in the pool.
class LiveTurn {
 public:
  struct Result {
    grok::Outcome outcome;
    events::Batches last_events;  // To be stored along with the outcome.
  };

  LiveTurn(const Runtime& runtime, WarmPool& pool, StartedTurn turn);

  // Runs the turn, and streams its events into the session's log. Call it once.
  Task<Result> Run();

  // Makes Run end within 3 seconds, for `why`. A turn that has already ended by
  // itself keeps its own outcome, and the first reason given stands.
  void Stop(grok::Ending why);

  // The CLI gets the answer once it is on disk.
  Task<absl::Status> Approve(v1::ApproveRequest request, std::string caller);
  Task<std::vector<v1::Approval>> ListApprovals();

  store::TurnKey key() const { return turn_.key; }

  // Whether the turn's tools were given the token that has this digest.
  bool HasToken(absl::string_view digest) const;
  Agent agent() const;

 private:
  Task<absl::Status> Launch();
  // Goes on in the pool's process, if it has one that suits the turn.
  Task<bool> Reuse();
  void Converse(std::vector<std::string> calls);
  Task<> Follow();
  // Ends the run if it has reached a limit. Returns when to look again.
  Deadline Enforce();
  void Kill();
  // Whether the turn ended because it was stopped, and not by itself.
  bool WasCutShort(const process::Exit& exit) const;
  Task<grok::Outcome> Conclude();
  void Notify(v1::NoticeKind kind, absl::string_view message);

  const Runtime& runtime_;
  WarmPool& pool_;
  StartedTurn turn_;
  const grok::Thread thread_;
  grok::Translator translator_;
  events::LogWriter writer_;
  CliProcess process_;
  Approvals approvals_;
  std::optional<Dialogue> dialogue_;  // Only in ACP.
  bool stays_warm_ = false;

  Deadline deadline_;
  Deadline last_output_;
  std::optional<grok::Ending> imposed_;
  bool was_stopped_at_end_ = false;
  // When to kill the CLI, once it has been told to stop.
  Deadline kill_at_ = kNever;
  bool is_killed_ = false;
  Signal prodded_;  // By Stop or Approve.
};

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_LIVE_TURN_H_
