#ifndef SERVICE_EVENTS_FOLLOWER_H_
#define SERVICE_EVENTS_FOLLOWER_H_

#include <set>

#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/events/event_log.h"
#include "service/store/log/log_updates.h"

namespace grokd::events {

// Brings what other hosts append to this host's subscribers. It reads once for
// all of them, when it is woken and also at intervals. Use it from the loop.
class Follower {
 public:
  explicit Follower(EventLog& events) : events_(events) {}

  // Says that a log may have changed.
  void Wake(store::LogKey log);

  Task<> Run(Flag& stop);

 private:
  Task<> CatchUp();
  void Publish(store::LogUpdate update);

  EventLog& events_;
  std::set<store::LogKey> stale_;
  store::JournalCursors journals_;
  Signal woken_;
};

}  // namespace grokd::events

#endif  // SERVICE_EVENTS_FOLLOWER_H_
