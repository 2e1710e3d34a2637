#ifndef SERVICE_PROCESS_KEEPER_RELAY_H_
#define SERVICE_PROCESS_KEEPER_RELAY_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/base/fd.h"
#include "service/process/frames.h"
#include "service/process/keeper/poller.h"
#include "service/process/keeper/spool.h"

namespace grokd::process {

// Joins a program's standard streams to whichever service is attached, so that
// a service's death loses none of them and repeats none.
class Relay {
 public:
  // What the service has asked of the tree.
  struct Orders {
    std::vector<pid_t> detach;
    bool end = false;
    bool ends_detached = false;
  };

  // Makes this process's standard output and error into pipes for the program,
  // and its input too, unless that is a file.
  Relay(std::chrono::milliseconds reattach_within, int64_t max_output_bytes);

  void Watch(Poller& poller) const;
  Orders Update(const Poller& poller);

  // Call it when the tree is gone, to read the rest of the output.
  void Drain();

  // Call it after Drain. The relay then closes, once a service has
  // released it or it has left the spool file for one.
  void Finish(RelayExit exit);

  // Output past the limit is dropped.
  bool is_past_output_limit() const {
    return output_bytes_ > max_output_bytes_;
  }
  bool is_attached() const { return service_.valid(); }
  bool is_abandoned() const { return is_abandoned_; }
  bool is_closed() const { return !listener_.valid(); }

 private:
  void Attach(Fd service);
  void Detach();
  void OnFrame(FrameType type, std::string_view bytes, Orders& orders);
  size_t ReadOutput();
  void ReadErrors();
  bool AddNextFrame();
  bool Send();
  bool SaveSpool();

  const std::chrono::milliseconds reattach_within_;
  const int64_t max_output_bytes_;
  int64_t output_bytes_ = 0;  // In this turn.
  Clock::time_point abandon_at_ = kNoDeadline;
  bool is_abandoned_ = false;
  Fd listener_{kListenerFd};
  Fd service_;
  Inbox from_service_;
  Outbox to_service_;

  Fd input_pipe_;
  Fd output_pipe_;
  Fd error_pipe_;
  Outbox input_;
  bool has_dropped_input_ = false;

  // What each service is told.
  std::string note_;
  std::vector<std::string> keys_;
  Spool spool_;
  std::string errors_;
  std::optional<RelayExit> exit_;
  bool are_errors_sent_ = true;
  bool is_exit_sent_ = false;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_RELAY_H_
