#include "service/grok/outcome.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/util/json_util.h"
#include "service/base/text.h"
#include "service/events/usage.h"
#include "service/grok/answer.h"
#include "service/grok/error_message.h"
#include "service/grok/options.h"
#include "service/grok/schema.h"
#include "service/process/supervisor.h"
#include "service/sandbox/policy.h"

namespace grokd::grok {
namespace {

constexpr const char* kMcpInSandbox =
    "; in the sandbox, a server's files outside cwd need --sandbox_read, and a "
    "private address needs network.allowed_hosts";

constexpr size_t kMaxErrorBytes = 16 << 10;

// A Value takes up to six times the bytes of its JSON, and three messages for
// each level of it. Clients take 4 MiB and 100 levels.
constexpr size_t kMaxStructuredBytes = 256 << 10;
constexpr int kMaxStructuredMessageDepth = 90;

Ending Failure(v1::ErrorKind kind, std::string message) {
  return {v1::STOP_REASON_ERROR, kind, std::move(message)};
}

bool MayRetryHelp(const Ending& ending) {
  return ending.reason == v1::STOP_REASON_TIMED_OUT ||
         ending.kind == v1::ERROR_KIND_RATE_LIMIT ||
         ending.kind == v1::ERROR_KIND_MODEL_UNAVAILABLE ||
         ending.kind == v1::ERROR_KIND_CRASH ||
         ending.kind == v1::ERROR_KIND_OUTPUT_SCHEMA ||
         ending.kind == v1::ERROR_KIND_NO_ANSWER ||
         ending.kind == v1::ERROR_KIND_SERVICE;
}

Ending FromErrorLine(const std::string& message) {
  if (absl::StrContains(message, "max_tokens_truncation")) {
    return {v1::STOP_REASON_MAX_TOKENS, v1::ERROR_KIND_LIMIT, message};
  }
  const v1::ErrorKind kind = ClassifyFinalError(message);
  if (kind == v1::ERROR_KIND_REFUSED) {
    return {v1::STOP_REASON_REFUSAL, kind, message};
  }
  return Failure(kind, message);
}

// The CLI cancels a turn when it has nobody to ask. With approval given in
// advance it seldom asks, and an earlier tool's failure is not the cause.
bool NeededApproval(const terms::TurnSpec& spec,
                    absl::string_view tool_failure) {
  return spec.always_approve() ? absl::StartsWith(tool_failure, "User ")
                               : !tool_failure.empty();
}

absl::string_view AdviceOnApproval(const terms::TurnSpec& spec) {
  if (spec.ask_approval()) return ", and was denied";
  if (!spec.always_approve())
    return "; set always_approve, or add a rule to allow";
  return ", though the turn has always_approve; an administrator's "
         "disable_bypass_permissions_mode may forbid that, so set "
         "ask_approval, or add a rule to allow";
}

// CLI 0.2 wrote "EndTurn" where later ones write "end_turn".
Ending FromEndLine(const terms::TurnSpec& spec, const StreamSummary& stream,
                   const std::string& written) {
  const std::string reason =
      absl::AsciiStrToLower(absl::StrReplaceAll(written, {{"_", ""}}));
  if (stream.reached_max_steps || reason == "maxturnrequests") {
    return ReachedMaxSteps();
  }
  if (reason == "endturn") return {};
  if (reason == "maxtokens") {
    return {v1::STOP_REASON_MAX_TOKENS, v1::ERROR_KIND_LIMIT,
            "the answer reached the model's limit of tokens"};
  }
  if (reason == "refusal") {
    return {v1::STOP_REASON_REFUSAL, v1::ERROR_KIND_REFUSED,
            "the model refused"};
  }
  if (reason == "cancelled" && NeededApproval(spec, stream.last_tool_failure)) {
    return {v1::STOP_REASON_NEEDS_APPROVAL, v1::ERROR_KIND_REFUSED,
            absl::StrCat("a tool needed approval (", stream.last_tool_failure,
                         ")", AdviceOnApproval(spec))};
  }
  return Failure(
      reason == "cancelled" ? v1::ERROR_KIND_NO_ANSWER : v1::ERROR_KIND_CRASH,
      absl::StrCat("the CLI's stop reason was \"", written, "\""));
}

// For a run that left no final line, or one that its exit contradicts.
Ending FromExit(const Evidence& evidence, absl::string_view when) {
  using enum process::Exit::Kind;
  const process::Exit& exit = evidence.exit;
  const absl::string_view errors = absl::StripAsciiWhitespace(evidence.errors);
  v1::ErrorKind kind = ClassifyError(errors);
  if (exit.kind == kNotStarted || absl::StartsWith(errors, "bwrap: ") ||
      absl::StartsWith(errors, "landlock: ")) {
    kind = v1::ERROR_KIND_LAUNCH;
  } else if (exit.kind != kExited || kind == v1::ERROR_KIND_UNSPECIFIED) {
    kind = v1::ERROR_KIND_CRASH;
  }
  return Failure(kind, absl::StrCat("the CLI ", process::Describe(exit),
                                    exit.kind == kNotStarted ? "" : when,
                                    errors.empty() ? "" : ": ", errors));
}

// The stream has retries and subagents mixed in; the transcript does not.
absl::string_view LastText(const StreamSummary& stream,
                           const Evidence& evidence) {
  if (!evidence.transcript) return stream.last_response;
  return AfterSearches(evidence.transcript->answer, stream.searched);
}

// The answer to an `output_schema`, or why there is none.
struct Structured {
  absl::string_view json;
  std::string error;
};

// The CLI parses the whole of the last response, so it rejects JSON that is in
// a Markdown fence, or that follows the model's words before a search.
Structured FindStructured(const terms::TurnSpec& spec,
                          const StreamSummary& stream,
                          const Evidence& evidence) {
  if (!stream.final_line) return {};
  const std::string& error = stream.final_line->structured_output_error;
  if (!spec.has_output_schema() ||
      !absl::StartsWith(error, "model output was not valid JSON")) {
    return {stream.final_line->structured_output, error};
  }
  const absl::string_view json = Unfence(LastText(stream, evidence));
  const absl::Status match =
      CheckAgainstSchema(json, SchemaText(spec.output_schema()));
  if (match.ok()) return {json};
  if (absl::IsDataLoss(match)) return {.error = error};
  return {.error =
              absl::StrCat(absl::IsInvalidArgument(match)
                               ? "output does not match the required schema: "
                               : "the answer is not plain JSON, and ",
                           match.message())};
}

// The CLI reports each of these as a plain success.
Ending CheckSuccess(const terms::TurnSpec& spec, const Structured& structured,
                    const std::optional<LastExchange>& transcript) {
  if (absl::StartsWith(structured.error, "invalid output schema")) {
    return Failure(v1::ERROR_KIND_INVALID_REQUEST, structured.error);
  }
  if (!structured.error.empty()) {
    return Failure(v1::ERROR_KIND_OUTPUT_SCHEMA, structured.error);
  }
  if (spec.has_output_schema() && structured.json.empty()) {
    return Failure(v1::ERROR_KIND_OUTPUT_SCHEMA,
                   "the agent gave no structured output");
  }
  if (!transcript) return {};
  if (!spec.images().empty() && !transcript->dropped_images.empty()) {
    return Failure(v1::ERROR_KIND_INVALID_REQUEST, transcript->dropped_images);
  }
  for (const auto& [name, why] : transcript->failed_mcp_servers) {
    if (!spec.mcp_servers().contains(name)) continue;
    return Failure(
        v1::ERROR_KIND_INVALID_REQUEST,
        absl::StrCat("the MCP server ", name, " failed: ", why,
                     sandbox::IsConfined(spec.access()) ? kMcpInSandbox : ""));
  }
  if (transcript->ends_in_tool_calls && structured.json.empty()) {
    return Failure(v1::ERROR_KIND_NO_ANSWER,
                   "the CLI ended the turn before the agent had answered");
  }
  return {};
}

Ending Decide(const terms::TurnSpec& spec, const StreamSummary& stream,
              const Evidence& evidence, const Structured& structured) {
  if (evidence.imposed) return *evidence.imposed;
  if (evidence.breach) return *evidence.breach;
  if (!stream.final_line) {
    return FromExit(evidence, " before it said how the turn ended");
  }
  const FinalLine& last = *stream.final_line;
  if (last.is_error) return FromErrorLine(last.message);
  Ending ending = FromEndLine(spec, stream, last.stop_reason);
  if (ending.reason != v1::STOP_REASON_END_TURN) return ending;
  // One that was cut short had finished its work, and would not exit.
  if (!evidence.exit.succeeded() && !evidence.exit.was_cut_short) {
    return FromExit(evidence, " after it ended the turn");
  }
  return CheckSuccess(spec, structured, evidence.transcript);
}

// The transcript never has an answer that was cut short.
absl::string_view Answer(const Ending& ending, const StreamSummary& stream,
                         const Evidence& evidence) {
  if (ending.reason == v1::STOP_REASON_MAX_TOKENS) return stream.last_response;
  if (evidence.imposed || !stream.final_line || stream.final_line->is_error) {
    return "";
  }
  return LastText(stream, evidence);
}

// A response's tokens are reported only once it is whole, and those of a
// compaction only by a gateway.
bool MayHaveSpentMore(const Ending& ending, const StreamSummary& stream,
                      const Evidence& evidence) {
  const std::optional<FinalLine>& last = stream.final_line;
  if (!last) return evidence.exit.kind != process::Exit::Kind::kNotStarted;
  const bool broke_off = ending.reason == v1::STOP_REASON_MAX_TOKENS ||
                         !stream.last_response.empty();
  const bool lacks_call =
      evidence.relayed ? evidence.relayed->incomplete() : stream.has_compacted;
  return last->usage_is_incomplete || lacks_call ||
         (last->is_error && broke_off);
}

// The final line's total leaves out background subagents; the stream's sum
// leaves out calls that the CLI makes for itself.
v1::Usage TotalUsage(const StreamSummary& stream) {
  const std::optional<FinalLine>& last = stream.final_line;
  if (!last || !last->usage) return stream.usage;
  if (last->usage->total_tokens() >= stream.usage.total_tokens())
    return *last->usage;
  v1::Usage usage = stream.usage;
  if (!last->usage_is_incomplete && last->usage->has_cost_usd_ticks()) {
    events::SetCost(usage, last->usage->cost_usd_ticks());
  }
  return usage;
}

void SetStructuredOutput(absl::string_view json, v1::Turn& turn) {
  google::protobuf::Value value;
  if (json.size() > kMaxStructuredBytes ||
      !google::protobuf::util::JsonStringToMessage(std::string(json), &value)
           .ok()) {
    return;
  }
  const std::string bytes = value.SerializeAsString();
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(bytes.size()));
  input.SetRecursionLimit(kMaxStructuredMessageDepth);
  if (value.ParseFromCodedStream(&input)) {
    *turn.mutable_structured_output() = std::move(value);
  }
}

}  // namespace

Outcome ToOutcome(const Ending& ending) {
  v1::Turn turn;
  turn.set_stop_reason(ending.reason);
  if (ending.reason == v1::STOP_REASON_END_TURN) {
    turn.set_state(v1::TURN_STATE_SUCCEEDED);
  } else if (ending.reason == v1::STOP_REASON_STOPPED) {
    turn.set_state(v1::TURN_STATE_STOPPED);
  } else {
    turn.set_state(v1::TURN_STATE_FAILED);
    v1::TurnError& error = *turn.mutable_error();
    error.set_message(ToUtf8(Head(ending.message, kMaxErrorBytes)));
    error.set_kind(ending.kind);
    error.set_retryable(MayRetryHelp(ending));
  }
  return {std::move(turn)};
}

Outcome Judge(const terms::TurnSpec& spec, const StreamSummary& stream,
              const Evidence& evidence) {
  const Structured structured = FindStructured(spec, stream, evidence);
  const Ending ending = Decide(spec, stream, evidence, structured);
  const std::optional<FinalLine>& last = stream.final_line;
  Outcome outcome = ToOutcome(ending);
  v1::Turn& turn = outcome.fields;
  turn.set_steps(last && last->steps ? *last->steps : stream.responses);
  *turn.mutable_usage() = TotalUsage(stream);
  // A gateway counts less only if its journal could not be written.
  if (evidence.relayed &&
      evidence.relayed->total_tokens() >= turn.usage().total_tokens()) {
    *turn.mutable_usage() = *evidence.relayed;
  }
  turn.mutable_usage()->set_incomplete(
      MayHaveSpentMore(ending, stream, evidence));
  if (turn.state() == v1::TURN_STATE_SUCCEEDED && !structured.json.empty()) {
    outcome.result.Append(structured.json);
    SetStructuredOutput(structured.json, turn);
  } else {
    outcome.result.Append(Answer(ending, stream, evidence));
  }
  return outcome;
}

Ending ReachedMaxSteps() {
  return {v1::STOP_REASON_MAX_STEPS, v1::ERROR_KIND_LIMIT,
          "the agent reached its limit of steps"};
}

std::optional<Ending> FindOverspending(const terms::TurnSpec& spec,
                                       const std::optional<v1::Usage>& spent) {
  const int64_t tokens = spent ? spent->total_tokens() : 0;
  if (spec.token_budget() <= 0 || tokens <= spec.token_budget()) {
    return std::nullopt;
  }
  return Ending{v1::STOP_REASON_OVER_BUDGET, v1::ERROR_KIND_LIMIT,
                absl::StrCat("the turn spent ", tokens, " tokens, over its ",
                             "token_budget of ", spec.token_budget())};
}

std::optional<Ending> FindForbiddenTool(const terms::TurnSpec& spec,
                                        const StreamSummary& stream) {
  if (spec.access() != v1::ACCESS_READ_ONLY) return std::nullopt;
  const bool has_run = stream.responses > 0 ||
                       (stream.final_line && !stream.final_line->is_error);
  if (!stream.tools && has_run) {
    return Failure(v1::ERROR_KIND_CONFINEMENT,
                   "the CLI did not say which tools a read-only turn has");
  }
  for (const std::string& tool :
       stream.tools.value_or(std::set<std::string>())) {
    if (IsReadOnlyTool(tool)) continue;
    return Failure(
        v1::ERROR_KIND_CONFINEMENT,
        absl::StrCat("the CLI gave a read-only turn the tool ", tool));
  }
  return std::nullopt;
}

std::optional<Ending> FindBreach(const terms::TurnSpec& spec,
                                 const StreamSummary& stream,
                                 absl::string_view errors) {
  if (spec.reasoning_effort() != v1::REASONING_EFFORT_UNSPECIFIED &&
      absl::StrContains(errors, "does not support reasoning effort")) {
    return Failure(v1::ERROR_KIND_INVALID_REQUEST,
                   "the model does not support reasoning_effort; leave it out");
  }
  if (!spec.agent().empty() &&
      absl::StrContains(errors, "not found via discovery")) {
    return Failure(v1::ERROR_KIND_INVALID_REQUEST,
                   "the CLI has no agent " + JsonString(spec.agent()));
  }
  return FindOverspending(spec, stream.usage);
}

}  // namespace grokd::grok
