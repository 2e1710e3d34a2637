#include "service/terms/resolve.h"

#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "google/protobuf/util/message_differencer.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/terms/rules.h"

namespace grokd::terms {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr absl::Duration kDefaultTimeout = absl::Hours(2);
constexpr absl::Duration kDefaultIdleTimeout = absl::Minutes(15);
constexpr absl::Duration kDefaultApprovalTimeout = absl::Minutes(10);

// RunRequest, TurnSpec and Terms give a field the same number, so the encoding
// of one is an encoding of the others.
template <typename To>
To Convert(const Message& from) {
  To to;
  to.ParseFromString(from.SerializeAsString());
  To::GetReflection()->MutableUnknownFields(&to)->Clear();
  return to;
}

bool IsNamed(const Message& message, const FieldDescriptor* field) {
  const auto& reflection = *message.GetReflection();
  return field->is_repeated() ? reflection.FieldSize(message, field) > 0
                              : reflection.HasField(message, field);
}

bool AreEqual(const TurnSpec& a, const TurnSpec& b, const Field& field) {
  return google::protobuf::util::MessageDifferencer().CompareWithFields(
      a, b, {field.in_spec}, {field.in_spec});
}

const FieldDescriptor* InRequest(const Field& field) {
  return v1::RunRequest::descriptor()->FindFieldByName(field.name);
}

bool IsInherited(const Field& field) { return (field.uses & kInherited) != 0; }
bool IsSticky(const Field& field) { return field.sticks != Sticks::kNo; }
bool IsTerm(const Field& field) { return field.is_term(); }
bool IsSetting(const Field& field) { return IsSticky(field) && !IsTerm(field); }

// Each limit is named by itself, and a network's hosts can be without its mode.
void FillParts(TurnSpec& spec, const TurnSpec& source) {
  if (spec.has_network() &&
      spec.network().mode() == v1::NETWORK_MODE_UNSPECIFIED) {
    spec.mutable_network()->set_mode(source.network().mode());
  }
  if (!spec.has_limits()) return;
  v1::Limits limits = source.limits();
  limits.MergeFrom(spec.limits());
  *spec.mutable_limits() = std::move(limits);
}

// Moves to `spec` each `wanted` field that it does not name, from `source`.
void Fill(TurnSpec& spec, TurnSpec source, bool (*wanted)(const Field&)) {
  if (wanted != IsSetting) FillParts(spec, source);
  std::vector<const FieldDescriptor*> unnamed;
  for (const Field& field : Fields()) {
    if (field.in_spec != nullptr && wanted(field) &&
        !IsNamed(spec, field.in_spec)) {
      unnamed.push_back(field.in_spec);
    }
  }
  TurnSpec::GetReflection()->SwapFields(&spec, &source, unnamed);
}

// A term that `spec` does not name is taken from the first bound that does. All
// are taken before any is narrowed, or a list of rules that one bound had
// emptied would be filled again from the next.
void NarrowTo(const std::vector<const TurnSpec*>& bounds, TurnSpec& spec) {
  for (const TurnSpec* bound : bounds) Fill(spec, *bound, IsTerm);
  for (const TurnSpec* bound : bounds) {
    for (const Field& field : Fields()) {
      if (field.is_term()) field.narrow(*field.in_spec, *bound, spec);
    }
  }
}

// The two fields are one setting, so to name either is to name both.
void NameBothApprovalFields(TurnSpec& spec) {
  if (spec.ask_approval()) spec.set_always_approve(false);
  if (spec.has_always_approve()) spec.set_ask_approval(spec.ask_approval());
}

TurnSpec Named(const v1::RunRequest& request) {
  TurnSpec spec = Convert<TurnSpec>(request);
  NameBothApprovalFields(spec);
  if (spec.network().ByteSizeLong() == 0) spec.clear_network();
  if (spec.limits().ByteSizeLong() == 0) spec.clear_limits();
  return spec;
}

// Refuses a `network` that was named in vain. `spec` is what it resolved to.
absl::Status CheckNetwork(const TurnSpec& named, const TurnSpec& spec) {
  const v1::NetworkMode mode = named.network().mode();
  if (!named.has_network() || mode == v1::NETWORK_MODE_HOST) {
    return absl::OkStatus();
  }
  if (spec.access() == v1::ACCESS_FULL || named.access() == v1::ACCESS_FULL) {
    return InvalidField(
        "network",
        "cannot be enforced with ACCESS_FULL, which has the host's own; set "
        "access to ACCESS_WORKSPACE, or leave network out");
  }
  const v1::NetworkMode resolved = spec.network().mode();
  if (mode == v1::NETWORK_MODE_UNSPECIFIED &&
      (resolved == v1::NETWORK_MODE_HOST ||
       resolved == v1::NETWORK_MODE_NONE)) {
    return InvalidField(
        "network.allowed_hosts",
        absl::StrCat("would do nothing with ", v1::NetworkMode_Name(resolved),
                     "; set network.mode to NETWORK_MODE_LISTED or _PUBLIC"));
  }
  return absl::OkStatus();
}

// `options`, with the terms that they leave out taken from an agent's turn. It
// fails if they would allow more than the turn has.
absl::StatusOr<TurnSpec> KeepWithin(const TurnSpec& turn,
                                    const v1::RunRequest& options) {
  const TurnSpec named = Named(options);
  TurnSpec asked = named;
  Fill(asked, turn, IsTerm);
  asked.mutable_env()->insert(turn.env().begin(), turn.env().end());
  TurnSpec spec = named;
  NarrowTo({&turn}, spec);
  for (const Field& field : Fields()) {
    // Narrowing adds to `deny`, which takes nothing from the agent's own rules.
    const bool may_differ = field.name == absl::string_view("deny");
    if (field.is_term() && !may_differ && IsNamed(options, InRequest(field)) &&
        IsNamed(named, field.in_spec) && !AreEqual(asked, spec, field)) {
      return ExceedsAgent(field.name);
    }
  }
  return spec;
}

absl::Status CheckFixed(const TurnSpec& named, const TurnSpec& session) {
  for (const Field& field : Fields()) {
    if (field.sticks != Sticks::kForGood || !IsNamed(named, field.in_spec) ||
        AreEqual(named, session, field)) {
      continue;
    }
    const bool is_cwd = field.in_spec->number() == TurnSpec::kCwdFieldNumber;
    return Error(reason::kFixedBySession,
                 absl::StrCat(field.name, " cannot change",
                              is_cwd ? ": the session works in " + session.cwd()
                                     : " after a session's first turn",
                              "; leave it out, or use a new session_id"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Resolution> Resolve(v1::RunRequest request,
                                   const Context& context) {
  // These can be megabytes long, so they are moved, and not converted.
  TurnSpec content;
  content.mutable_prompt()->swap(*request.mutable_prompt());
  content.mutable_images()->Swap(request.mutable_images());

  Resolution result{.spec = Named(request)};
  TurnSpec& spec = result.spec;
  const TurnSpec named = spec;
  const TurnSpec* const session = context.session;
  if (session != nullptr) {
    RETURN_IF_ERROR(CheckFixed(spec, *session));
    Fill(spec, *session, request.reset_terms() ? IsSetting : IsSticky);
  }
  if (request.has_approval_timeout() && !spec.ask_approval()) {
    return InvalidField("approval_timeout", "needs ask_approval");
  }
  const bool keeps_terms = session != nullptr && !context.sets_terms;
  std::vector<const TurnSpec*> bounds;
  if (keeps_terms) bounds.push_back(session);
  if (context.ceiling != nullptr) bounds.push_back(context.ceiling);
  NarrowTo(bounds, spec);
  // A rule that an earlier version stored may be one that it never enforced.
  RETURN_IF_ERROR(CheckRules("allow", spec.allow()));
  RETURN_IF_ERROR(CheckRules("deny", spec.deny()));

  result.session = Inherited(keeps_terms ? *session : spec);
  result.session.clear_secrets();
  // Only the wake-ups of the turn's own jobs answer in its place.
  result.session.clear_output_schema();
  Fill(result.session, spec, IsSetting);
  FillDefaults(spec, context.defaults);
  RETURN_IF_ERROR(CheckNetwork(named, spec));
  // A later change of the defaults must not change what a session can reach.
  if (!keeps_terms) result.session.set_access(spec.access());
  if (!keeps_terms && spec.access() != v1::ACCESS_FULL) {
    *result.session.mutable_network() = spec.network();
  }
  spec.mutable_prompt()->swap(*content.mutable_prompt());
  spec.mutable_images()->Swap(content.mutable_images());
  return result;
}

absl::StatusOr<TurnSpec> ResolveJob(const v1::StartJobRequest& request,
                                    const TurnSpec& base, bool is_by_agent,
                                    const Defaults& defaults) {
  v1::RunRequest options;
  options.set_access(request.access());
  *options.mutable_network() = request.network();
  *options.mutable_limits() = request.limits();
  *options.mutable_env() = request.env();
  const TurnSpec named = Named(options);
  TurnSpec spec = named;
  if (is_by_agent) {
    ASSIGN_OR_RETURN(spec, KeepWithin(base, options));
    *spec.mutable_secrets() = base.secrets();
  } else {
    Fill(spec, base, IsTerm);
    spec.mutable_env()->insert(base.env().begin(), base.env().end());
  }
  FillDefaults(spec, defaults);
  RETURN_IF_ERROR(CheckNetwork(named, spec));
  return spec;
}

void FillDefaults(TurnSpec& spec, const Defaults& defaults) {
  TurnSpec usual;
  usual.set_access(defaults.access);
  usual.mutable_network()->set_mode(defaults.network);
  usual.mutable_limits()->set_memory_bytes(defaults.memory_bytes);
  usual.mutable_limits()->set_processes(defaults.processes);
  usual.mutable_limits()->set_output_bytes(defaults.output_bytes);
  Fill(spec, std::move(usual), IsTerm);
  if (spec.access() == v1::ACCESS_FULL) {
    spec.clear_network();
    spec.mutable_network()->set_mode(v1::NETWORK_MODE_HOST);
  }
  if (!spec.has_always_approve()) spec.set_always_approve(true);
  NameBothApprovalFields(spec);
  if (!spec.has_runtime_context()) spec.set_runtime_context(true);
  if (!spec.has_timeout()) *spec.mutable_timeout() = ToProto(kDefaultTimeout);
  if (!spec.has_idle_timeout()) {
    *spec.mutable_idle_timeout() = ToProto(kDefaultIdleTimeout);
  }
  if (!spec.ask_approval()) {
    spec.clear_approval_timeout();
  } else if (!spec.has_approval_timeout()) {
    *spec.mutable_approval_timeout() = ToProto(kDefaultApprovalTimeout);
  }
}

v1::Terms Describe(TurnSpec session, const Defaults& defaults) {
  FillDefaults(session, defaults);
  return Convert<v1::Terms>(session);
}

TurnSpec Inherited(const TurnSpec& spec) {
  TurnSpec inherited;
  Fill(inherited, spec, IsInherited);
  return inherited;
}

v1::RunRequest ToRequest(const TurnSpec& spec) {
  return Convert<v1::RunRequest>(spec);
}

absl::string_view FindMisplaced(const v1::RunRequest& request, Use use) {
  for (const Field& field : Fields()) {
    if ((field.uses & use) == 0 && IsNamed(request, InRequest(field))) {
      return field.name;
    }
  }
  return "";
}

v1::RunRequest KeepOnly(v1::RunRequest request, Use use) {
  for (const Field& field : Fields()) {
    if ((field.uses & use) != 0) continue;
    v1::RunRequest::GetReflection()->ClearField(&request, InRequest(field));
  }
  return request;
}

absl::StatusOr<v1::RunRequest> InheritOptions(v1::RunRequest options,
                                              const TurnSpec& turn) {
  const absl::string_view misplaced =
      FindMisplaced(options, kInAgentsSchedules);
  if (!misplaced.empty()) return ExceedsAgent(misplaced);
  ASSIGN_OR_RETURN(TurnSpec spec, KeepWithin(turn, options));
  if (!absl::StartsWith(spec.rules(), turn.rules())) {
    spec.set_rules(spec.rules().empty()
                       ? turn.rules()
                       : absl::StrCat(turn.rules(), "\n\n", spec.rules()));
  }
  v1::RunRequest inherited = ToRequest(spec);
  inherited.mutable_labels()->swap(*options.mutable_labels());
  if (!inherited.ask_approval()) inherited.clear_approval_timeout();
  return inherited;
}

absl::Status ExceedsAgent(absl::string_view field) {
  return Error(reason::kOutsideScope,
               absl::StrCat(field,
                            " would allow more than the agent's "
                            "own turn has; leave it out"));
}

}  // namespace grokd::terms
