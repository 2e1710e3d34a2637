// What the store has of a turn that was running when its service went.

#ifndef SERVICE_TURNS_RECOVERY_H_
#define SERVICE_TURNS_RECOVERY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "service/events/event_log.h"
#include "service/grok/outcome.h"
#include "service/grok/translator.h"
#include "service/store/store.h"
#include "service/store/tables/turn_table.h"
#include "turn_spec.pb.h"

namespace grokd::turns {

// Records a turn as running. `spec` is stored without its prompt, which is in
// the log, and with only the names of its MCP servers, which may have secrets.
// It is left as it was.
void StoreRunning(store::Transaction& transaction, store::TurnKey key,
                  absl::string_view party, terms::TurnSpec& spec);

// The events of a turn that its lines do not bring back.
struct OwnEvents {
  std::string prompt;
  std::vector<v1::Event> approvals;  // Requested and resolved, in order.
  int announced_approvals = 0;
  std::vector<std::string> finished_commands;  // By the ids of their calls.
  size_t refusals = 0;
};
OwnEvents ReadOwnEvents(store::Snapshot& snapshot, store::TurnKey key);

bool HasStoredLine(store::Snapshot& snapshot, store::TurnKey key);

// Feeds a new translator the turn's stored lines but the first `skipped`. It is
// pure, so that brings it back to where it was: with the same message and tool
// calls open, and the same tokens counted.
void Replay(store::Snapshot& snapshot, store::TurnKey key, int64_t skipped,
            grok::Translator& translator);

// For a turn whose processes are lost: logs the end of the message and the tool
// calls that it left open, and returns its outcome.
grok::Outcome ConcludeInterrupted(store::Transaction& transaction,
                                  events::EventLog& events, store::TurnKey key);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_RECOVERY_H_
