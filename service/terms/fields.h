// The one table of RunRequest's fields: how each sticks to a session, is
// inherited and is narrowed, and who may name it. Every entry point goes by it.

#ifndef SERVICE_TERMS_FIELDS_H_
#define SERVICE_TERMS_FIELDS_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "google/protobuf/descriptor.h"
#include "turn_spec.pb.h"

namespace grokd::terms {

// Whether a session keeps a field's value for its later turns, and its forks.
enum class Sticks {
  kNo,
  kUntilNamed,  // Until a request gives another.
  kForGood,     // The first turn fixes it, and another is refused.
};

// Where a field may appear besides Run and Start. These are bits.
enum Use : unsigned {
  kOnlyInCalls = 0,
  // In the options of a schedule.
  kInSchedules = 1,
  // In the options of a schedule that an agent makes.
  kInAgentsSchedules = 2,
  // In the options of a goal.
  kInGoals = 4,
  // Passed from a goal's options to its planner and verifiers.
  kInReviews = 8,
  // Passed from a turn to the wake-ups of its jobs. The schedules that its
  // agent makes get the terms and `rules`.
  kInherited = 16,
};

// Makes `field` of `spec` allow no more than that of `ceiling` does.
using Narrow = void (*)(const google::protobuf::FieldDescriptor& field,
                        const TurnSpec& ceiling, TurnSpec& spec);

struct Field {
  // Whether it is one of a session's terms, and so a field of v1::Terms.
  bool is_term() const { return narrow != nullptr; }

  const char* name;
  unsigned uses = kOnlyInCalls;
  Sticks sticks = Sticks::kNo;
  Narrow narrow = nullptr;
  // Null for a field that admission consumes, such as `request_id`.
  const google::protobuf::FieldDescriptor* in_spec =
      TurnSpec::descriptor()->FindFieldByName(name);
};

// A row for each field of RunRequest. Terms are narrowed in this order.
absl::Span<const Field> Fields();

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_FIELDS_H_
