#ifndef SERVICE_EVENTS_USAGE_H_
#define SERVICE_EVENTS_USAGE_H_

#include <cstdint>

#include "grokd/v1/session.pb.h"

namespace grokd::events {

// Sets both forms of the cost.
void SetCost(v1::Usage& usage, int64_t ticks);

// Adds `more` to `total`. The sum has a cost only if every part that spent
// anything has one.
void AddUsage(v1::Usage& total, const v1::Usage& more);

}  // namespace grokd::events

#endif  // SERVICE_EVENTS_USAGE_H_
