// Making large payloads fit in a response that a default client accepts.

#ifndef SERVICE_EVENTS_CUT_H_
#define SERVICE_EVENTS_CUT_H_

#include <cstddef>

#include "absl/strings/string_view.h"
#include "grokd/v1/event.pb.h"

namespace grokd::events {

// An event or result over this size is sent cut.
inline constexpr size_t kMaxPayloadBytes = 1 << 20;

// Gives a turn up to kMaxPayloadBytes of `result`, and flags a cut.
void SetCutResult(v1::Turn& turn, absl::string_view result);

// Shortens a typed event's longest texts and lists until it fits, and flags it.
void CutEvent(v1::Event& event);

}  // namespace grokd::events

#endif  // SERVICE_EVENTS_CUT_H_
