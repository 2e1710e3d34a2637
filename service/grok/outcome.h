// Deciding how a turn ended.

#ifndef SERVICE_GROK_OUTCOME_H_
#define SERVICE_GROK_OUTCOME_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "service/base/buffer.h"
#include "service/grok/transcript.h"
#include "service/grok/translator.h"
#include "service/process/keeper_protocol.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

// Why a turn ended, and the error if that is a failure.
struct Ending {
  v1::StopReason reason = v1::STOP_REASON_END_TURN;
  v1::ErrorKind kind = v1::ERROR_KIND_UNSPECIFIED;
  std::string message;
};

// What is known of a run once its processes are gone.
struct Evidence {
  process::Exit exit;
  std::string errors;  // The end of its standard error.
  // Why the service ended it, if it did so before the final line.
  std::optional<Ending> imposed;
  std::optional<LastExchange> transcript;
  // From Run::FindBreach. Such a run fails however it ended.
  std::optional<Ending> breach;
  // The sum of all calls that its gateway saw, if it is confined.
  std::optional<v1::Usage> relayed;
};

// The fields that a turn gets at its end. Its `result` is kept apart, since
// that may be too long to copy with the rest.
struct Outcome {
  v1::Turn fields;
  Buffer result;
};

// A turn's `state`, `stop_reason` and `error`.
Outcome ToOutcome(const Ending& ending);

// Those, and its `result`, `structured_output`, `usage` and `steps`.
Outcome Judge(const terms::TurnSpec& spec, const StreamSummary& stream,
              const Evidence& evidence);

Ending ReachedMaxSteps();

// Finds that a turn which has `spent` so much is over its `token_budget`.
std::optional<Ending> FindOverspending(const terms::TurnSpec& spec,
                                       const std::optional<v1::Usage>& spent);

// The parts of Run::FindBreach. The first finds a read-only turn that has other
// tools than it should. The second finds an option that the CLI has ignored, or
// a `token_budget` that is spent.
std::optional<Ending> FindForbiddenTool(const terms::TurnSpec& spec,
                                        const StreamSummary& stream);
std::optional<Ending> FindBreach(const terms::TurnSpec& spec,
                                 const StreamSummary& stream,
                                 absl::string_view errors);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_OUTCOME_H_
