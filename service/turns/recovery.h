#ifndef SERVICE_TURNS_RECOVERY_H_
#define SERVICE_TURNS_RECOVERY_H_

#include "service/events/event_log.h"
#include "service/grok/outcome.h"
#include "service/store/store.h"
#include "service/store/tables/turn_table.h"

namespace grokd::turns {

// For a turn that was running when its service died: logs the end of the
// message and the tool calls that it left open, and returns its outcome.
grok::Outcome ConcludeInterrupted(store::Transaction& transaction,
                                  events::EventLog& events, store::TurnKey key);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_RECOVERY_H_
