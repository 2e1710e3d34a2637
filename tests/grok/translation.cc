#include "tests/grok/translation.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/events/view.h"
#include "tests/support/messages.h"
#include "tests/support/random.h"

namespace grokd::grok {
namespace {

using Events = std::vector<v1::Event>;

constexpr int kTurn = 7;

// Reads share a batch as they do while a write is in flight.
constexpr int kReadsPerBatch = 3;

void Deliver(events::Batch batch, Events& out) {
  batch.Close();
  const auto cursor = static_cast<int64_t>(out.size());
  for (const events::Page& page :
       events::Render(batch.view(cursor + 1), {.lines = true}, cursor,
                      cursor + batch.events())) {
    v1::EventsResponse response = ParseResponse(page.events);
    for (v1::Event& event : *response.mutable_events()) {
      out.push_back(std::move(event));
    }
  }
}

absl::Status Broken(absl::string_view rule, const v1::Event& event) {
  return absl::InternalError(absl::StrCat(rule, ": ", ToText(event)));
}

absl::Status CheckEnvelopes(const Events& events) {
  int64_t sequence = 0;
  for (const v1::Event& event : events) {
    if (event.sequence() != ++sequence || event.turn() != kTurn ||
        !event.has_time()) {
      return Broken("wrong sequence, turn or time", event);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLines(const Events& events, absl::string_view stream,
                        Conditions conditions) {
  Reads lines = SplitAfterNewlines(stream);
  if (conditions.is_acp) std::erase_if(lines, ListsServers);
  auto next = lines.begin();
  for (const v1::Event& event : events) {
    if (event.line_case() == v1::Event::LINE_NOT_SET) continue;
    if (next == lines.end()) return Broken("a line too many", event);
    const absl::string_view line =
        absl::StripSuffix(*next++, "\n").substr(0, conditions.max_line_bytes);
    if (line != (IsUtf8(line) ? event.raw() : event.raw_bytes())) {
      return Broken("a line was changed", event);
    }
  }
  return next == lines.end() ? absl::OkStatus()
                             : absl::InternalError("a line is missing");
}

absl::Status CheckMessages(const Events& events) {
  // Each speaker's text and thought.
  std::map<std::string, std::pair<std::string, std::string>> open;
  for (const v1::Event& event : events) {
    if (const v1::Delta& delta = event.text_delta(); !delta.text().empty()) {
      open[delta.subagent_id()].first += delta.text();
    }
    if (const v1::Delta& delta = event.thought_delta(); !delta.text().empty()) {
      open[delta.subagent_id()].second += delta.text();
    }
    if (!event.has_message_complete() || event.truncated()) continue;
    const v1::MessageComplete& whole = event.message_complete();
    if (open[whole.subagent_id()] != std::pair(whole.text(), whole.thought())) {
      return Broken("a message is not its deltas joined", event);
    }
    open.erase(whole.subagent_id());
  }
  return open.empty() ? absl::OkStatus()
                      : absl::InternalError("a message was never completed");
}

absl::Status CheckTools(const Events& events) {
  std::set<std::string> open;
  std::set<std::string> known;
  for (const v1::Event& event : events) {
    if (event.has_tool_started()) {
      const std::string& id = event.tool_started().tool_call_id();
      if (!open.insert(id).second) return Broken("started twice", event);
      known.insert(id);
    } else if (event.has_tool_finished() &&
               open.erase(event.tool_finished().tool_call_id()) == 0) {
      return Broken("finished when not open", event);
    } else if (event.has_tool_output() &&
               !known.contains(event.tool_output().tool_call_id())) {
      return Broken("output of no call", event);
    }
  }
  return open.empty() ? absl::OkStatus()
                      : absl::InternalError("a tool never finished");
}

std::string Describe(const StreamSummary& summary) {
  const FinalLine last = summary.final_line.value_or(FinalLine());
  return absl::StrCat(summary.final_line.has_value(), summary.is_at_end,
                      summary.reached_max_steps, summary.responses,
                      summary.usage.total_tokens(), summary.last_response,
                      summary.last_tool_failure, last.stop_reason, last.message,
                      last.structured_output);
}

absl::Status CheckSame(const Translation& a, const Translation& b,
                       absl::string_view difference) {
  const std::string rule = absl::StrCat("depends on ", difference);
  const auto encode = &v1::Event::SerializeAsString;
  const auto [in_a, in_b] =
      std::ranges::mismatch(a.events, b.events, {}, encode, encode);
  if (in_a != a.events.end()) return Broken(rule, *in_a);
  if (in_b != b.events.end()) return Broken(rule, *in_b);
  return Describe(a.summary) == Describe(b.summary)
             ? absl::OkStatus()
             : absl::InternalError("the summary " + rule);
}

// White space before a line takes it off any path for the CLI's own spelling.
// Snapshots are left on theirs, which is meant to pass over a damaged array.
absl::Status CheckSameWhenIndented(absl::string_view stream,
                                   Translation plain) {
  std::string text;
  for (const absl::string_view line : SplitAfterNewlines(stream)) {
    const bool is_snapshot = absl::StrContains(line, R"("output":[)");
    absl::StrAppend(&text, is_snapshot ? "" : " ", line);
  }
  Translation indented = Translate({text});
  for (v1::Event& event : plain.events) event.clear_line();
  for (v1::Event& event : indented.events) event.clear_line();
  return CheckSame(plain, indented, "white space");
}

}  // namespace

Translation Translate(const Reads& reads, Conditions conditions) {
  Translation translation;
  Translator translator =
      conditions.is_acp ? Translator(kTurn, v1::LINE_FORMAT_ACP, kThreadId)
                        : Translator(kTurn, conditions.max_line_bytes);
  events::Batch batch;
  absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  int count = 0;
  for (const absl::string_view read : reads) {
    // In a copy, a sanitizer sees any use outside the read or after the call.
    const std::vector<char> copy(read.begin(), read.end());
    translator.Feed({copy.data(), copy.size()}, now, batch);
    now += conditions.time_between_reads;
    if (++count % kReadsPerBatch == 0 && batch.events() > 0) {
      Deliver(std::exchange(batch, {}), translation.events);
    }
  }
  translator.Finish(now, batch);
  Deliver(std::move(batch), translation.events);
  translation.summary = translator.summary();
  return translation;
}

Reads SplitAtRandom(absl::string_view stream, uint64_t seed) {
  Random random(seed);
  const auto max_bits = static_cast<int>(4 + random.Below(12));
  Reads reads;
  for (; !stream.empty(); stream.remove_prefix(reads.back().size())) {
    reads.push_back(stream.substr(0, random.Skewed(max_bits)));
  }
  return reads;
}

Reads SplitAfterNewlines(absl::string_view stream) {
  Reads reads;
  for (; !stream.empty(); stream.remove_prefix(reads.back().size())) {
    const size_t last = std::min(stream.find('\n'), stream.size() - 1);
    reads.push_back(stream.substr(0, last + 1));
  }
  return reads;
}

std::string BodyOf(v1::Event event) {
  event.clear_sequence();
  event.clear_time();
  event.clear_turn();
  return ToText(event);
}

absl::Status CheckInvariants(absl::string_view stream, uint64_t seed,
                             Conditions conditions) {
  const Translation whole = Translate({stream}, conditions);
  RETURN_IF_ERROR(CheckEnvelopes(whole.events));
  RETURN_IF_ERROR(CheckLines(whole.events, stream, conditions));
  RETURN_IF_ERROR(CheckMessages(whole.events));
  RETURN_IF_ERROR(CheckTools(whole.events));
  for (const Reads& reads :
       {SplitAfterNewlines(stream), SplitAtRandom(stream, seed)}) {
    RETURN_IF_ERROR(
        CheckSame(whole, Translate(reads, conditions), "the reads"));
  }
  return conditions.max_line_bytes == kMaxLineBytes && !conditions.is_acp
             ? CheckSameWhenIndented(stream, whole)
             : absl::OkStatus();
}

v1::Turn ToTurn(Outcome outcome) {
  outcome.fields.set_result(std::string(outcome.result.view()));
  return std::move(outcome.fields);
}

}  // namespace grokd::grok
