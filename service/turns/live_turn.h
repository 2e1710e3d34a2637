#ifndef SERVICE_TURNS_LIVE_TURN_H_
#define SERVICE_TURNS_LIVE_TURN_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/events/log_writer.h"
#include "service/grok/outcome.h"
#include "service/grok/run.h"
#include "service/turns/approvals.h"
#include "service/turns/background_commands.h"
#include "service/turns/bookmark.h"
#include "service/turns/gateway_reports.h"
#include "service/turns/runtime.h"
#include "service/turns/started_turn.h"
#include "service/turns/warm_pool.h"

namespace grokd::turns {

// One turn of the CLI, from its launch until its processes are gone, or until
// the CLI alone is left and has been put in the pool. Use it from the loop. It
// is the same for both of the CLI's protocols, which are behind grok::Run. It
// can leave the turn to the next service, or take one up from the last.
class LiveTurn {
 public:
  struct Result {
    grok::Outcome outcome;
    events::Batches last_events;  // To be stored along with the outcome.
    LeftCommands commands;        // And these.
  };

  LiveTurn(const Runtime& runtime, WarmPool& pool, StartedTurn turn);

  // Runs the turn, and streams its events into the session's log. Call it once.
  // Nothing if the turn was left to the next service.
  Task<std::optional<Result>> Run();

  // Call it once the result is on disk. Until then, the next service could
  // still come to the same result.
  void OnStored();

  // Makes Run return soon, with the CLI still at work, unless the turn is about
  // to end.
  void Leave();

  // Whether Stop was called, even too late to stop anything.
  bool was_told_to_stop() const { return was_told_to_stop_; }

  // Makes Run end within 3 seconds, for `why`. A turn that has already ended by
  // itself keeps its own outcome, and the first reason given stands.
  void Stop(grok::Ending why);

  // The CLI gets the answer once it is on disk. If it cannot be stored, the
  // turn is stopped.
  Task<absl::Status> Approve(v1::ApproveRequest request, std::string caller);

  // The requests that wait for Approve and are on disk.
  Task<std::vector<v1::Approval>> ListApprovals();

  store::TurnKey key() const { return turn_.key; }

  // The turn's agent, if its tools were given the token that has this digest.
  std::optional<Agent> FindAgent(absl::string_view token_digest);

 private:
  // Enter has the transitions between these.
  enum class State {
    kResuming,    // What an earlier service stored of it is being read.
    kLaunching,   // It has no process yet.
    kAbandoned,   // It was stopped before it had one.
    kRunning,     // The CLI is working, within the turn's limits.
    kCancelling,  // It was stopped, and the CLI has until `kill_at_` to end it.
    kSettling,    // The CLI has answered, and its process may be worth keeping.
    kKilling,     // Its processes are being ended.
    kKept,        // Its process goes to the pool.
    kGone,        // None of its processes is left.
    kLeft,        // It goes on, for the next service.
  };

  void Enter(State next);

  // Enters kRunning, or kLaunching if the turn has no process yet.
  Task<> Resume();
  Task<absl::Status> TryToResume();

  // Each gives the turn a process and enters kRunning, unless it is abandoned.
  // Reuse does neither if the pool has none that suits the turn.
  Task<> Reuse();
  Task<absl::Status> Launch();
  Task<absl::Status> TryToLaunch();
  KeeperNote NewNote() const;
  void Begin();

  // Returns in kKept, kGone or kLeft.
  Task<> Follow();
  void ReadOutput();
  // These return when to call them again, if the CLI says nothing.
  Deadline Step();
  Deadline Respond();
  Deadline EnforceLimits();
  void Answer(const std::string& request_id, v1::Decision decision,
              const std::string& message);
  void Kill();

  Task<Result> Conclude(absl::Status launched);
  Agent ToAgent() const;
  void AddEvent(const v1::Event& event);

  const Runtime& runtime_;
  Loop& loop_;
  WarmPool& pool_;
  StartedTurn turn_;
  const grok::Conversation conversation_;
  std::unique_ptr<grok::Run> run_;
  grok::Process process_;
  events::LogWriter writer_;
  Approvals approvals_;
  BackgroundCommands commands_;
  GatewayReports gateway_;
  std::optional<Bookmark> bookmark_;  // There is one while there is a process.
  int64_t earlier_lines_ = 0;         // Those of a kept process that died.
  std::vector<Path> spent_folders_;
  std::optional<Agent> agent_;  // Made when it is first asked for.

  State state_;
  bool was_told_to_stop_ = false;
  bool is_leaving_ = false;
  std::optional<grok::Ending> stopped_for_;
  const Deadline deadline_;
  // The earliest time from which the idle timeout may count: when the CLI last
  // wrote, or last had a reason to be silent.
  Deadline active_at_;
  Deadline kill_at_ = kNever;
  bool has_had_output_ = false;
  Flag abandoned_;
  Signal resumed_;
  Signal prodded_;  // By Stop, Approve or Leave.
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_LIVE_TURN_H_
