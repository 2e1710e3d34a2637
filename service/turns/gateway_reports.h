#ifndef SERVICE_TURNS_GATEWAY_REPORTS_H_
#define SERVICE_TURNS_GATEWAY_REPORTS_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "grokd/v1/event.pb.h"
#include "service/async/loop.h"
#include "service/base/files.h"

namespace grokd::gateway {
struct Entries;
}  // namespace grokd::gateway

namespace grokd::turns {

// Reads the journal of a turn's gateway: makes each `network_refused` event
// once, and adds up the model's calls. Use it from the loop.
class GatewayReports {
 public:
  GatewayReports(Loop& loop, int turn) : loop_(loop), turn_(turn) {}

  // Says how many events an earlier service stored.
  void Restore(size_t stored) { reported_ = stored; }

  // The journal is read only once the agent has used a tool: soon after each
  // output of the CLI, and now and then while a command is silent.
  void NoteOutput() { next_poll_ = std::min(next_poll_, soonest_poll_); }
  Deadline next_poll() const { return next_poll_; }

  // Returns the new events. `folder` is the keeper's.
  Task<std::vector<v1::Event>> Poll(Path folder);

  // Returns the last ones. What is refused later belongs to the next turn, or
  // to a job. After a crash it can be called again. Blocks.
  std::vector<v1::Event> Conclude(const Path& folder);

  // What the turn had spent at the last Poll or Conclude, if it had made a
  // call.
  const std::optional<v1::Usage>& usage() const { return usage_; }

 private:
  std::vector<v1::Event> Take(const gateway::Entries& entries);

  Loop& loop_;
  const int turn_;
  size_t reported_ = 0;
  std::optional<v1::Usage> usage_;
  Deadline next_poll_ = kNever;
  Deadline soonest_poll_;
};

// The `network_refused` events of a job that has ended, from its folder. After
// a crash it gives the same again. Blocks.
std::vector<v1::Event> ConcludeRefusalsOfJob(const Path& folder,
                                             const std::string& job_id);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_GATEWAY_REPORTS_H_
