#ifndef SERVICE_TURNS_WARM_POOL_H_
#define SERVICE_TURNS_WARM_POOL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/grok/run.h"

namespace grokd::turns {

// The CLI processes that wait for their conversation's next turn. Use it from
// the loop. Whatever else would run the CLI on a conversation has to End first.
class WarmPool {
 public:
  WarmPool(Loop& loop, int capacity) : loop_(loop), capacity_(capacity) {}

  // Keeps a process for `duration`, and ends the one that has been idle longest
  // if there are then too many. The conversation must have no other.
  void Keep(const std::string& conversation_id, grok::Process process,
            absl::Duration duration);

  bool Has(const std::string& conversation_id) const;

  // The conversation's process, if it has one of this description.
  std::optional<grok::Process> Take(const std::string& conversation_id,
                                    const std::string& description);

  // These return when the processes are gone.
  Task<> End(std::string conversation_id);
  Task<> EndAll();

  // Leaves the processes to the next service.
  void Leave();

 private:
  struct Idle {
    grok::Process process;
    int64_t serial = 0;
    bool is_ending = false;
    Flag taken;
  };

  static void Dismiss(Idle& idle);
  Task<> Watch(std::string conversation_id, std::shared_ptr<Idle> idle,
               Deadline until);

  Loop& loop_;
  const int capacity_;
  // One that is being ended stays here until it is gone.
  std::map<std::string, std::shared_ptr<Idle>> idle_;
  int64_t kept_ = 0;
  Signal shrunk_;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_WARM_POOL_H_
