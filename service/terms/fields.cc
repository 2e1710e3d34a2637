#include "service/terms/fields.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "service/base/times.h"
#include "service/terms/hosts.h"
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

bool Lists(const v1::Network& network, const std::string& host) {
  return std::ranges::any_of(
      network.allowed_hosts(),
      [&](const std::string& entry) { return CoversHost(entry, host); });
}

// A listed name reaches only public addresses, which PUBLIC allows anyway.
bool Allows(const v1::Network& network, const std::string& host) {
  const std::optional<HostPattern> pattern = HostPattern::Parse(host);
  return network.mode() == v1::NETWORK_MODE_HOST || Lists(network, host) ||
         (network.mode() == v1::NETWORK_MODE_PUBLIC && pattern &&
          !pattern->name.empty());
}

void NetworkOfBoth(const FieldDescriptor& /*field*/, const TurnSpec& ceiling,
                   TurnSpec& spec) {
  static_assert(v1::NETWORK_MODE_HOST < v1::NETWORK_MODE_PUBLIC &&
                v1::NETWORK_MODE_PUBLIC < v1::NETWORK_MODE_LISTED &&
                v1::NETWORK_MODE_LISTED < v1::NETWORK_MODE_NONE);
  if (!ceiling.has_network()) return;
  const v1::Network& most = ceiling.network();
  const v1::Network& asked = spec.network();
  v1::Network both;
  both.set_mode(std::max(asked.mode(), most.mode()));
  for (const std::string& host : asked.allowed_hosts()) {
    if (Allows(most, host)) both.add_allowed_hosts(host);
  }
  for (const std::string& host : most.allowed_hosts()) {
    const bool is_needed = both.mode() != asked.mode() || Lists(asked, host);
    if (is_needed && Allows(asked, host) && !Lists(both, host)) {
      both.add_allowed_hosts(host);
    }
  }
  *spec.mutable_network() = std::move(both);
}

void LowerLimits(const FieldDescriptor& /*field*/, const TurnSpec& ceiling,
                 TurnSpec& spec) {
  if (!ceiling.has_limits()) return;
  const auto lower = [](auto own, auto most) {
    return most == 0 ? own : std::min(own, most);
  };
  const v1::Limits& most = ceiling.limits();
  v1::Limits& own = *spec.mutable_limits();
  own.set_memory_bytes(lower(own.memory_bytes(), most.memory_bytes()));
  own.set_processes(lower(own.processes(), most.processes()));
  own.set_output_bytes(lower(own.output_bytes(), most.output_bytes()));
}

// Variables can be added, and the ceiling's own cannot be changed.
void VariablesOfEither(const FieldDescriptor& /*field*/,
                       const TurnSpec& ceiling, TurnSpec& spec) {
  for (const auto& [name, value] : ceiling.env()) {
    (*spec.mutable_env())[name] = value;
  }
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
      {"network",             kEverywhere, kUntilNamed, NetworkOfBoth},
      {"limits",              kEverywhere, kUntilNamed, LowerLimits},
      {"env",                 kEverywhere, kUntilNamed, VariablesOfEither},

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
      {"secrets",             kInherited},
      {"mcp_servers",         kByCallers},
      {"output_schema",       kInSchedules | kInAgentsSchedules | kInherited},
      {"images",              kInSchedules | kInAgentsSchedules},
      {"allow_slash_command", kInSchedules},
  };
  // clang-format on
  return *fields;
}

}  // namespace grokd::terms
