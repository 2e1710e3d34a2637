// Matching the keepers that earlier services left with the turns that the store
// has as running.

#ifndef SERVICE_TURNS_REATTACHMENT_H_
#define SERVICE_TURNS_REATTACHMENT_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "service/grok/installation.h"
#include "service/process/supervisor.h"
#include "service/store/store.h"
#include "service/turns/started_turn.h"

namespace grokd::turns {

using Children = std::vector<std::shared_ptr<process::Child>>;

// A new folder for a keeper of the conversation's CLI.
Path NewRelayFolder(const grok::Installation& installation,
                    const std::string& conversation_id);
// The conversation that such a folder is of.
std::string ConversationOf(const process::Child& child);

// Whether the keepers' folders are of this boot, and so show all that was
// started. They are not synced, so a power cut can lose some. Blocks.
absl::StatusOr<bool> AreRelaysComplete(const grok::Installation& installation);

// Makes that true until the next boot. No turn of an earlier boot may still be
// stored as running, or the next service could run it again. Blocks.
void MarkRelaysComplete(const grok::Installation& installation);

struct Reattachment {
  // Each has a `child`, or was never launched and still can be.
  std::vector<StartedTurn> resumed;
  std::vector<store::TurnKey> lost;
  Children idle;  // Their notes say until when.
  // To be ended before any turn starts, and released once `lost` are recorded.
  Children unwanted;
};

// A turn is launched only if it cannot have been, since it may edit files. Of
// the children it uses only the notes and folders, which do not change.
Reattachment PlanReattachment(store::Snapshot& snapshot, Children children,
                              bool are_relays_complete,
                              absl::Duration reattach_within);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_REATTACHMENT_H_
