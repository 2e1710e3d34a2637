#include "service/terms/fields.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "service/base/times.h"
#include "service/terms/rules.h"

namespace grokd::terms {
namespace {

using google::protobuf::Duration;
using google::protobuf::FieldDescriptor;

void LesserAccess(const FieldDescriptor& /*field*/, const TurnSpec& ceiling,
                  TurnSpec& spec) {
  static_assert(v1::ACCESS_FULL < v1::ACCESS_WORKSPACE &&
                v1::ACCESS_WORKSPACE < v1::ACCESS_READ_ONLY);
  spec.set_access(std::max(spec.access(), ceiling.access()));
}

bool ApprovesAll(const TurnSpec& spec) {
  return !spec.has_always_approve() || spec.always_approve();
}

// Approving every call allows more than asking, and asking more than neither.
void LesserApproval(const FieldDescriptor& /*field*/, const TurnSpec& ceiling,
                    TurnSpec& spec) {
  if (ApprovesAll(ceiling)) return;
  spec.set_ask_approval(ceiling.ask_approval() &&
                        (spec.ask_approval() || ApprovesAll(spec)));
  spec.set_always_approve(false);
}

void RulesOfBoth(const FieldDescriptor& /*field*/, const TurnSpec& ceiling,
                 TurnSpec& spec) {
  if (ApprovesAll(ceiling)) return;
  auto& rules = *spec.mutable_allow();
  const auto is_new = [&](const std::string& rule) {
    return !HasRule(ceiling.allow(), rule);
  };
  rules.erase(std::remove_if(rules.begin(), rules.end(), is_new), rules.end());
}

void RulesOfEither(const FieldDescriptor& /*field*/, const TurnSpec& ceiling,
                   TurnSpec& spec) {
  auto rules = ceiling.deny();
  for (const std::string& rule : spec.deny()) {
    if (!HasRule(ceiling.deny(), rule)) *rules.Add() = rule;
  }
  spec.mutable_deny()->Swap(&rules);
}

// A limit that the ceiling does not set is none.
void LowerCount(const FieldDescriptor& field, const TurnSpec& ceiling,
                TurnSpec& spec) {
  const auto& reflection = *TurnSpec::GetReflection();
  if (!reflection.HasField(ceiling, &field)) return;
  if (field.type() == FieldDescriptor::TYPE_INT32) {
    reflection.SetInt32(&spec, &field,
                        std::min(reflection.GetInt32(spec, &field),
                                 reflection.GetInt32(ceiling, &field)));
  } else {
    reflection.SetInt64(&spec, &field,
                        std::min(reflection.GetInt64(spec, &field),
                                 reflection.GetInt64(ceiling, &field)));
  }
}

void ShorterTime(const FieldDescriptor& field, const TurnSpec& ceiling,
                 TurnSpec& spec) {
  const auto& reflection = *TurnSpec::GetReflection();
  if (!reflection.HasField(ceiling, &field)) return;
  const auto& most =
      static_cast<const Duration&>(reflection.GetMessage(ceiling, &field));
  auto& time =
      static_cast<Duration&>(*reflection.MutableMessage(&spec, &field));
  if (FromProto(time) > FromProto(most)) time = most;
}

}  // namespace

absl::Span<const Field> Fields() {
  using enum Sticks;
  constexpr unsigned kByCallers = kInSchedules | kInGoals;
  constexpr unsigned kByAnyone = kByCallers | kInAgentsSchedules;
  constexpr unsigned kEverywhere = kByAnyone | kInReviews | kInherited;
  // clang-format off
  static const auto* const fields = new std::vector<Field>{
      // What belongs to one call.
      {"prompt"},
      {"messages"},
      {"session_id"},
      {"request_id"},
      {"if_busy"},
      {"yield_after"},
      {"detach_jobs"},
      {"reset_terms",         kInGoals},
      {"host",                kInGoals},

      // The session's terms.
      {"access",              kEverywhere, kUntilNamed, LesserAccess},
      {"allow",               kEverywhere, kUntilNamed, RulesOfBoth},
      {"deny",                kEverywhere, kUntilNamed, RulesOfEither},
      {"ask_approval",        kEverywhere, kUntilNamed, LesserApproval},
      {"always_approve",      kEverywhere, kUntilNamed, LesserApproval},
      {"approval_timeout",    kEverywhere, kUntilNamed, ShorterTime},
      {"max_steps",           kEverywhere, kUntilNamed, LowerCount},
      {"token_budget",        kEverywhere, kUntilNamed, LowerCount},
      {"timeout",             kEverywhere, kUntilNamed, ShorterTime},
      {"idle_timeout",        kEverywhere, kUntilNamed, ShorterTime},

      // The session's other settings. The CLI reads a folder's settings and an
      // agent's definition only when a conversation begins. A review gets
      // neither, or the agent could write its own verifier's instructions.
      {"cwd",                 kOnlyInCalls,          kForGood},
      {"trust_folder",        kByCallers,            kForGood},
      {"agent",               kByCallers,            kForGood},
      {"model",               kInGoals | kInReviews, kUntilNamed},

      // What belongs to one turn. The CLI itself remembers `reasoning_effort`,
      // and admission adds `labels` to the session.
      {"rules",               kEverywhere},
      {"reasoning_effort",    kByAnyone | kInReviews},
      {"runtime_context",     kByAnyone | kInReviews},
      {"labels",              kByAnyone},
      {"keep_warm",           kByCallers | kInherited},
      {"mcp_servers",         kByCallers},
      {"output_schema",       kInSchedules | kInAgentsSchedules | kInherited},
      {"images",              kInSchedules | kInAgentsSchedules},
      {"allow_slash_command", kInSchedules},
  };
  // clang-format on
  return *fields;
}

}  // namespace grokd::terms
