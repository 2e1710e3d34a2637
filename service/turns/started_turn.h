#ifndef SERVICE_TURNS_STARTED_TURN_H_
#define SERVICE_TURNS_STARTED_TURN_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "grokd/v1/job.pb.h"
#include "grokd/v1/session.pb.h"
#include "service/process/supervisor.h"
#include "service/store/tables/turn_table.h"
#include "turn_spec.pb.h"

namespace grokd::turns {

// A session with this label reviews another's work, and so takes no
// instructions from the directory, where the other's agent could have written
// them.
inline constexpr const char* kReviewLabel = "goal_role";

// A session's id and a turn's number.
using TurnId = std::pair<std::string, int>;

// A turn that is recorded as running, and now has to be run.
struct StartedTurn {
  store::TurnKey key;
  v1::Session session;
  terms::TurnSpec spec;
  v1::Turn record;
  // Whether an earlier service recorded it. Its spec is then the stored one,
  // and it has a `child` unless it was never launched.
  bool is_resumed = false;
  std::shared_ptr<process::Child> child;
};

// The agent of a running turn, calling with that turn's token.
struct Agent {
  std::string session_id;
  int turn = 0;
  std::string cwd;
  terms::TurnSpec inherited;  // By the work that it starts.
};

// The agent's shell commands that are to be jobs, now that its turn is ending.
struct LeftCommands {
  Agent agent;
  // Each has an id, a command, a start and its `notify`, and a folder.
  std::vector<v1::Job> jobs;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_STARTED_TURN_H_
