// Making a TurnSpec, by the table in fields.h. All of this is pure.

#ifndef SERVICE_TERMS_RESOLVE_H_
#define SERVICE_TERMS_RESOLVE_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "grokd/v1/grok_service.pb.h"
#include "grokd/v1/job_service.pb.h"
#include "grokd/v1/session.pb.h"
#include "service/terms/defaults.h"
#include "service/terms/fields.h"
#include "turn_spec.pb.h"

namespace grokd::terms {

// What a turn is resolved from, besides its request.
struct Context {
  // What has stuck to the session. Null for a new one.
  const TurnSpec* session = nullptr;
  // Whether the terms that the request names replace the session's, as a
  // caller's do. Otherwise the stricter of the two holds, for this turn only.
  bool sets_terms = true;
  // Terms that the turn may not exceed whatever it names, such as those of the
  // session whose agent made its schedule. May be null.
  const TurnSpec* ceiling = nullptr;
  Defaults defaults;
};

struct Resolution {
  // The turn, with every default filled in.
  TurnSpec spec;
  // What sticks to the session now. A limit that nobody has named is unset.
  TurnSpec session;
};

// The one way in which a request becomes a turn. It fails if the request
// changes what its session has fixed, or if a rule cannot be enforced.
absl::StatusOr<Resolution> Resolve(v1::RunRequest request,
                                   const Context& context);

// A job's `access`, `network`, `limits` and `env`. What the request does not
// name is taken from `base`, which is its session's settings, its agent's turn
// or nothing. An agent's job also gets that turn's `secrets`, and is refused if
// it names more than the turn has. The request's own `secrets` are left out.
absl::StatusOr<TurnSpec> ResolveJob(const v1::StartJobRequest& request,
                                    const TurnSpec& base, bool is_by_agent,
                                    const Defaults& defaults);

// Gives each unset field its default, and full access the host's network.
// Resolve does this itself.
void FillDefaults(TurnSpec& spec, const Defaults& defaults);

// Session.terms, from what has stuck to a session.
v1::Terms Describe(TurnSpec session, const Defaults& defaults);

// The fields of `spec` that the work which its agent starts inherits.
TurnSpec Inherited(const TurnSpec& spec);

// A request that names all that `spec` has.
v1::RunRequest ToRequest(const TurnSpec& spec);

// The first field of `request` that is not for `use`, or nothing.
absl::string_view FindMisplaced(const v1::RunRequest& request, Use use);

// `request` with only the fields that are for `use`.
v1::RunRequest KeepOnly(v1::RunRequest request, Use use);

// The options of a schedule that an agent makes: `options`, with what they
// leave out inherited from the agent's turn. Doing it twice changes nothing.
// Options that would allow more than the turn has are refused.
absl::StatusOr<v1::RunRequest> InheritOptions(v1::RunRequest options,
                                              const TurnSpec& turn);

// The error for an agent's schedule or job whose `field` allows too much.
absl::Status ExceedsAgent(absl::string_view field);

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_RESOLVE_H_
