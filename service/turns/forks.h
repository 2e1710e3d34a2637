#ifndef SERVICE_TURNS_FORKS_H_
#define SERVICE_TURNS_FORKS_H_

#include <set>
#include <string>

#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/async/task.h"

namespace grokd::turns {

// The sessions that are being forked. Use it from the loop.
//
// A fork runs the CLI on its source, and is no turn, so the store does not show
// it. Whatever else would touch the source has to AwaitNone first.
class Forks {
 public:
  explicit Forks(Loop& loop) : loop_(loop) {}

  // Returns when the session is not being forked. That holds until the caller
  // next waits, and for a write to the store that it begins before then.
  Task<> AwaitNone(const std::string& session_id) {
    while (sources_.contains(session_id)) {
      co_await WaitFor(loop_, kNever, ended_);
    }
  }

  // Waits for the same, and for room, and then marks the session until End.
  Task<> Begin(const std::string& session_id) {
    while (sources_.contains(session_id) || sources_.size() >= kMaxAtOnce) {
      co_await WaitFor(loop_, kNever, ended_);
    }
    sources_.insert(session_id);
  }

  void End(const std::string& session_id) {
    sources_.erase(session_id);
    ended_.Notify();
  }

 private:
  // Each takes as much memory as a turn, and --max_live_turns does not count
  // it.
  static constexpr size_t kMaxAtOnce = 4;

  Loop& loop_;
  std::set<std::string> sources_;
  Signal ended_;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_FORKS_H_
