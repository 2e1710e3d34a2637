#ifndef CLIENTS_CPP_SRC_TURN_FILTER_H_
#define CLIENTS_CPP_SRC_TURN_FILTER_H_

#include <set>
#include <string>
#include <utility>

#include "grokd/v1/grok_service.pb.h"

namespace grokd::internal {

// Picks one turn's events out of its session's. If `settles`, it also picks
// those of the turn's jobs and wake-ups, and the notices between turns.
class TurnFilter {
 public:
  TurnFilter(int turn, bool settles) : turns_{turn}, settles_(settles) {}

  // Whether the session's next event is wanted.
  bool Take(const v1::Event& event) {
    if (event.has_turn_queued() &&
        wakers_.contains(event.turn_queued().caller())) {
      turns_.insert(event.turn());
    }
    has_news_ |= event.turn() == 0 || event.has_turn_finished();
    if (event.turn() == 0) return settles_ && IsWantedAside(event);
    if (!turns_.contains(event.turn())) return false;
    if (event.has_turn_finished()) NoteEnd(event.turn_finished());
    return true;
  }

  // Whether the event that was taken last is known to be the final one.
  bool is_done() const { return is_done_; }

  // Whether to ask the service, after `response`, if the turn has settled. Only
  // it knows of a job that will wake nobody, and of the turn's timeout.
  bool ShouldAsk(const v1::EventsResponse& response) {
    return !wakers_.empty() && response.caught_up() &&
           (std::exchange(has_news_, false) || response.events().empty());
  }

 private:
  bool IsWantedAside(const v1::Event& event) const {
    return event.has_notice() || turns_.contains(event.job_started().turn()) ||
           turns_.contains(event.job_finished().turn());
  }

  void NoteEnd(const v1::Turn& turn) {
    for (const std::string& job_id : turn.pending_jobs()) {
      wakers_.insert("job:" + job_id);
    }
    is_done_ = !settles_ || wakers_.empty() ||
               turn.state() != v1::TURN_STATE_SUCCEEDED;
  }

  std::set<int> turns_;
  const bool settles_;
  std::set<std::string> wakers_;  // The callers that its wake-ups can have.
  bool has_news_ = false;
  bool is_done_ = false;
};

}  // namespace grokd::internal

#endif  // CLIENTS_CPP_SRC_TURN_FILTER_H_
