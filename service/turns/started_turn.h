#ifndef SERVICE_TURNS_STARTED_TURN_H_
#define SERVICE_TURNS_STARTED_TURN_H_

#include <string>
#include <utility>

#include "grokd/v1/session.pb.h"
#include "service/store/tables/turn_table.h"
#include "turn_spec.pb.h"

namespace grokd::turns {

// A session's id and a turn's number.
using TurnId = std::pair<std::string, int>;

// A turn that is recorded as running, and now has to be run.
struct StartedTurn {
  store::TurnKey key;
  v1::Session session;
  terms::TurnSpec spec;
  v1::Turn record;
};

// The agent of a running turn, calling with that turn's token.
struct Agent {
  std::string session_id;
  int turn = 0;
  std::string cwd;
  terms::TurnSpec inherited;  // By the work that it starts.
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_STARTED_TURN_H_
