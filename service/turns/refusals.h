#ifndef SERVICE_TURNS_REFUSALS_H_
#define SERVICE_TURNS_REFUSALS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "grokd/v1/event.pb.h"
#include "service/async/loop.h"
#include "service/base/files.h"

namespace grokd::turns {

// Makes a turn's `network_refused` events from its gateway's journal, each one
// once. Use it from the loop.
class Refusals {
 public:
  Refusals(Loop& loop, int turn) : loop_(loop), turn_(turn) {}

  // Says how many of them an earlier service stored.
  void Restore(size_t stored) { reported_ = stored; }

  // The journal is read only after the CLI has said something, as it does when
  // a tool ends, so a silent turn costs nothing.
  void NoteOutput() { has_had_output_ = true; }
  Deadline next_poll() const { return has_had_output_ ? next_poll_ : kNever; }

  // Returns the new ones. `folder` is the keeper's.
  Task<std::vector<v1::Event>> Poll(Path folder);

  // Returns the last ones. What is refused later belongs to the next turn, or
  // to a job. After a crash it can be called again. Blocks.
  std::vector<v1::Event> Conclude(const Path& folder);

 private:
  std::vector<v1::Event> KeepNew(std::vector<v1::Event> all);

  Loop& loop_;
  const int turn_;
  size_t reported_ = 0;
  bool has_had_output_ = false;
  Deadline next_poll_;
};

// The `network_refused` events of a job that has ended, from its folder. After
// a crash it gives the same again. Blocks.
std::vector<v1::Event> ConcludeRefusalsOfJob(const Path& folder,
                                             const std::string& job_id);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_REFUSALS_H_
