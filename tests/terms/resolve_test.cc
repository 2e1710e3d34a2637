#include "service/terms/resolve.h"

#include <array>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "service/base/times.h"
#include "service/terms/rules.h"
#include "tests/support/messages.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace grokd::terms {
namespace {

using google::protobuf::Descriptor;
using testing::ElementsAre;
using testing::HasSubstr;

std::set<std::string> NamesIn(const Descriptor& message) {
  std::set<std::string> names;
  for (int i = 0; i < message.field_count(); ++i) {
    names.emplace(message.field(i)->name());
  }
  return names;
}

Resolution Resolved(const std::string& request, const Context& context = {}) {
  return Resolve(FromText<v1::RunRequest>(request), context).value();
}

TEST(Fields, HaveARowForEachFieldOfARequest) {
  std::multiset<std::string> rows;
  for (const Field& field : Fields()) rows.insert(field.name);
  EXPECT_THAT(
      rows, testing::ElementsAreArray(NamesIn(*v1::RunRequest::descriptor())));
}

TEST(Fields, ReachTheTurnUnlessAdmissionConsumesThem) {
  std::vector<std::string> consumed;
  for (const Field& field : Fields()) {
    if (field.in_spec == nullptr) consumed.emplace_back(field.name);
  }
  EXPECT_THAT(consumed, testing::UnorderedElementsAre(
                            "messages", "session_id", "request_id", "if_busy",
                            "yield_after", "detach_jobs", "reset_terms", "host",
                            "labels"));
}

TEST(Fields, AreTermsIfTheSessionShowsThemAndThenStickAndAreInherited) {
  std::set<std::string> terms;
  for (const Field& field : Fields()) {
    if (!field.is_term()) continue;
    terms.insert(field.name);
    EXPECT_EQ(field.sticks, Sticks::kUntilNamed) << field.name;
    EXPECT_NE(field.uses & kInherited, 0) << field.name;
    EXPECT_NE(field.uses & kInReviews, 0) << field.name;
  }
  EXPECT_EQ(terms, NamesIn(*v1::Terms::descriptor()));
}

TEST(Fields, AreEncodedAlikeInAllThreeMessages) {
  for (const Descriptor* message :
       {TurnSpec::descriptor(), v1::Terms::descriptor()}) {
    for (const std::string& name : NamesIn(*message)) {
      const auto* field = message->FindFieldByName(name);
      const auto* asked = v1::RunRequest::descriptor()->FindFieldByName(name);
      ASSERT_NE(asked, nullptr) << name;
      EXPECT_EQ(field->number(), asked->number()) << name;
      // `bytes` is encoded as `string` is.
      EXPECT_EQ(field->type() == field->TYPE_BYTES ? field->TYPE_STRING
                                                   : field->type(),
                asked->type())
          << name;
      EXPECT_EQ(field->is_repeated(), asked->is_repeated()) << name;
    }
  }
}

constexpr char kEveryTerm[] = R"pb(
  access: ACCESS_WORKSPACE
  ask_approval: true
  approval_timeout { seconds: 1 }
  allow: "Edit"
  deny: "Bash"
  max_steps: 2
  token_budget: 3
  timeout { seconds: 4 }
  idle_timeout { seconds: 5 }
  network { mode: NETWORK_MODE_LISTED allowed_hosts: "a.example" }
  limits { memory_bytes: 6 processes: 7 output_bytes: 8 }
  env { key: "A" value: "b" })pb";

TEST(Resolve, KeepsEachTermUntilItIsNamedOrReset) {
  const Resolution first =
      Resolved(absl::StrCat(kEveryTerm, " model: 'm' rules: 'r'"));
  const Context context{&first.session};
  const Resolution second = Resolved("", context);
  EXPECT_EQ(ToText(Describe(second.spec, {})),
            ToText(Describe(first.spec, {})));
  EXPECT_EQ(second.spec.rules(), "");

  const TurnSpec named = Resolved("deny: 'Grep' max_steps: 9", context).session;
  EXPECT_THAT(named.deny(), ElementsAre("Grep"));
  EXPECT_EQ(named.max_steps(), 9);
  EXPECT_EQ(named.token_budget(), 3);

  const Resolution reset = Resolved("reset_terms: true", context);
  EXPECT_EQ(ToText(Describe(reset.session, {})), ToText(Describe({}, {})));
  EXPECT_EQ(reset.spec.model(), "m");
}

TEST(Resolve, TreatsTheTwoApprovalFieldsAsOneSetting) {
  const TurnSpec asking = Resolved("ask_approval: true").session;
  EXPECT_FALSE(Resolved("", {&asking}).spec.always_approve());
  EXPECT_FALSE(Resolved("always_approve: true", {&asking}).spec.ask_approval());
  EXPECT_FALSE(
      Resolved("always_approve: false", {&asking}).spec.ask_approval());
  EXPECT_OK(Resolve(FromText<v1::RunRequest>("approval_timeout { seconds: 1 }"),
                    {&asking})
                .status());
  EXPECT_THAT(
      Resolve(FromText<v1::RunRequest>("approval_timeout { seconds: 1 }"), {})
          .status(),
      Says("needs ask_approval"));
}

TEST(Resolve, DoesNotLetADefaultLimitBindAServicesTurn) {
  const TurnSpec session = Resolved("").session;
  const TurnSpec spec =
      Resolved("timeout { seconds: 99999 }", {&session, false}).spec;
  EXPECT_EQ(spec.timeout().seconds(), 99999);
}

TEST(Resolve, RefusesAStoredRuleThatCannotBeEnforced) {
  const auto session = FromText<TurnSpec>("deny: 'Read(../a)'");
  EXPECT_THAT(Resolve({}, {&session}).status(),
              Says("deny has \"Read(../a)\""));
}

TEST(Resolve, NamesEachLimitByItself) {
  const TurnSpec session = Resolved("limits { processes: 7 }").session;
  const v1::Limits limits =
      Resolved("limits { memory_bytes: 6 }", {&session}).spec.limits();
  EXPECT_EQ(limits.memory_bytes(), 6);
  EXPECT_EQ(limits.processes(), 7);
  EXPECT_EQ(limits.output_bytes(), Defaults().output_bytes);
}

TEST(Resolve, KeepsASessionsReachWhenTheDefaultsChange) {
  const TurnSpec session = Resolved("").session;
  const TurnSpec spec =
      Resolved("", {.session = &session,
                    .defaults = {v1::ACCESS_FULL, v1::NETWORK_MODE_HOST}})
          .spec;
  EXPECT_EQ(spec.access(), v1::ACCESS_WORKSPACE);
  EXPECT_EQ(spec.network().mode(), v1::NETWORK_MODE_PUBLIC);
}

TEST(Resolve, DoesNotLeaveTheHostsNetworkToASessionThatIsConfinedLater) {
  const Resolution full = Resolved("access: ACCESS_FULL");
  EXPECT_EQ(full.spec.network().mode(), v1::NETWORK_MODE_HOST);
  EXPECT_EQ(Resolved("access: ACCESS_WORKSPACE", {&full.session})
                .spec.network()
                .mode(),
            v1::NETWORK_MODE_PUBLIC);
}

TEST(Resolve, KeepsSecretsOutOfTheSession) {
  const Resolution result = Resolved("secrets { key: 'A' value: 'handle' }");
  EXPECT_EQ(Inherited(result.spec).secrets().size(), 1);
  EXPECT_TRUE(result.session.secrets().empty());
}

TEST(Resolve, GivesAServicesTurnOnlyTheHostsThatBothAllow) {
  const auto network = [](const char* mode,
                          const std::vector<std::string>& hosts) {
    v1::RunRequest request = FromText<v1::RunRequest>(
        absl::StrCat("network { mode: NETWORK_MODE_", mode, " }"));
    request.mutable_network()->mutable_allowed_hosts()->Add(hosts.begin(),
                                                            hosts.end());
    return request;
  };
  const std::vector<std::array<v1::RunRequest, 3>> cases = {
      {network("HOST", {}), network("LISTED", {"a.b"}),
       network("LISTED", {"a.b"})},
      {network("PUBLIC", {"10.0.0.1"}), network("NONE", {}),
       network("NONE", {})},
      {network("PUBLIC", {}), network("LISTED", {"a.b", "10.0.0.1"}),
       network("LISTED", {"a.b"})},
      {network("PUBLIC", {"10.0.0.0/8"}),
       network("PUBLIC", {"10.0.0.1", "127.0.0.1:1"}),
       network("PUBLIC", {"10.0.0.1"})},
      {network("LISTED", {"*.b", "c.d"}), network("LISTED", {"a.b", "e.f"}),
       network("LISTED", {"a.b"})}};
  for (const auto& [one, other, both] : cases) {
    for (const auto& [bound, asked] : {std::pair(one, other), {other, one}}) {
      const TurnSpec session = Resolve(bound, {}).value().session;
      EXPECT_EQ(
          ToText(Resolve(asked, {&session, false}).value().spec.network()),
          ToText(both.network()))
          << ToText(asked);
    }
  }
}

std::string AnyTerms(Random& random) {
  const std::vector<std::vector<const char*>> kChoices = {
      {"", "access: ACCESS_FULL", "access: ACCESS_WORKSPACE",
       "access: ACCESS_READ_ONLY"},
      {"", "always_approve: true", "always_approve: false",
       "ask_approval: true"},
      {"", "allow: 'Edit'", "allow: 'Bash'", "allow: 'edit' allow: 'Grep'"},
      {"", "deny: 'Edit'", "deny: 'Bash'", "deny: 'edit' deny: 'Grep'"},
      {"", "limits { processes: 1 }",
       "limits { processes: 2 output_bytes: 1 }"},
      {"", "max_steps: 1", "max_steps: 2"},
      {"", "token_budget: 1", "token_budget: 2"},
      {"", "timeout { seconds: 1 }", "timeout { seconds: 99999 }"},
      {"", "idle_timeout { seconds: 1 }", "idle_timeout { seconds: 99999 }"}};
  std::string text;
  for (const auto& choices : kChoices)
    absl::StrAppend(&text, random.Pick(choices), " ");
  return text;
}

// Written apart from the table, from what the documentation promises.
void ExpectWithin(const TurnSpec& spec, const TurnSpec& bound) {
  EXPECT_GE(spec.access(), bound.access());
  if (bound.has_always_approve() && !bound.always_approve()) {
    EXPECT_FALSE(spec.always_approve());
    EXPECT_LE(spec.ask_approval(), bound.ask_approval());
    for (const auto& rule : spec.allow())
      EXPECT_TRUE(HasRule(bound.allow(), rule));
  }
  for (const auto& rule : bound.deny()) EXPECT_TRUE(HasRule(spec.deny(), rule));
  const auto is_within = [](int64_t value, int64_t limit) {
    return limit == 0 || (value > 0 && value <= limit);
  };
  EXPECT_TRUE(is_within(spec.limits().processes(), bound.limits().processes()));
  EXPECT_TRUE(
      is_within(spec.limits().output_bytes(), bound.limits().output_bytes()));
  EXPECT_TRUE(is_within(spec.max_steps(), bound.max_steps()));
  EXPECT_TRUE(is_within(spec.token_budget(), bound.token_budget()));
  EXPECT_TRUE(is_within(spec.timeout().seconds(), bound.timeout().seconds()));
  EXPECT_TRUE(
      is_within(spec.idle_timeout().seconds(), bound.idle_timeout().seconds()));
}

TEST(Resolve, NeverGivesAServicesTurnMoreThanItsSessionOrItsCeiling) {
  Random random(16);
  for (int i = 0; i < 2000 && !HasFailure(); ++i) {
    const TurnSpec session = Resolved(AnyTerms(random)).session;
    const TurnSpec ceiling = Resolved(AnyTerms(random)).session;
    const std::string request = AnyTerms(random);
    SCOPED_TRACE(
        absl::StrCat(request, "| ", ToText(session), " | ", ToText(ceiling)));
    const Resolution result = Resolved(request, {&session, false, &ceiling});
    ExpectWithin(result.spec, session);
    ExpectWithin(result.spec, ceiling);
    EXPECT_EQ(ToText(result.session), ToText(session));
  }
}

TEST(InheritOptions, StaysWithinTheTurnOrRefusesAndIsIdempotent) {
  Random random(17);
  int accepted = 0;
  for (int i = 0; i < 4000 && !HasFailure(); ++i) {
    const TurnSpec turn =
        Inherited(Resolved(AnyTerms(random) + "rules: 'a'").spec);
    const std::string asked = AnyTerms(random) + "rules: 'b'";
    SCOPED_TRACE(absl::StrCat(asked, " | ", ToText(turn)));
    const auto options = InheritOptions(FromText<v1::RunRequest>(asked), turn);
    if (!options.ok()) {
      EXPECT_THAT(options.status(), Says("more than the agent's own turn"));
      continue;
    }
    ++accepted;
    ExpectWithin(Resolve(*options, {}).value().spec, turn);
    EXPECT_EQ(options->rules(), "a\n\nb");
    EXPECT_EQ(ToText(InheritOptions(*options, turn).value()), ToText(*options));
  }
  EXPECT_GT(accepted, 150);
}

}  // namespace

}  // namespace grokd::terms
