// The events that the service itself makes, as batches for the logs.

#ifndef SERVICE_EVENTS_LIFE_CYCLE_H_
#define SERVICE_EVENTS_LIFE_CYCLE_H_

#include <memory>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grokd/v1/event.pb.h"
#include "service/events/batch.h"

namespace grokd::events {

v1::Event NoticeEvent(v1::NoticeKind kind, absl::string_view message);

// A closed batch of one event. `text` is the `prompt` of a `turn_queued` or
// `turn_started`, or the `result` of a `turn_finished`, which may be too long
// to copy into the event first.
std::shared_ptr<const Batch> ToBatch(absl::Time time, int turn,
                                     const v1::Event& event,
                                     absl::string_view text = {});

// The same for the feed. The feed outlives a deleted session, so this leaves
// out all that a caller or an agent wrote.
std::shared_ptr<const Batch> ToFeedBatch(absl::Time time, int turn,
                                         v1::Event event);

}  // namespace grokd::events

#endif  // SERVICE_EVENTS_LIFE_CYCLE_H_
