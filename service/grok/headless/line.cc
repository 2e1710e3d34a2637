#include "service/grok/headless/line.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "service/base/buffer.h"
#include "service/events/usage.h"
#include "service/grok/json.h"
#include "service/grok/line_parts.h"
#include "service/grok/tool_lines.h"

namespace grokd::grok {
namespace {

using json::ForEachField;
using json::Integer;
using json::Object;
using json::Value;

FinalLine ParseFinal(Object line, bool is_error) {
  FinalLine last{.is_error = is_error};
  std::optional<int64_t> cost_ticks;
  ForEachField(line, [&](auto key, Value value) {
    if (key == "stopReason") last.stop_reason = String(value);
    if (key == "message") last.message = String(value);
    if (key == "num_turns") last.steps = static_cast<int>(Count(value));
    if (key == "total_cost_usd_ticks") cost_ticks = Integer(value);
    if (key == "usage" && json::Is(value, json::Type::object)) {
      last.usage = ParseTokens(value);
    }
    if (key == "usage_is_incomplete") {
      last.usage_is_incomplete = json::IsTrue(value);
    }
    if (key == "structuredOutput") {
      last.structured_output = std::string(json::Source(value));
    }
    if (key == "structuredOutputError") {
      last.structured_output_error = String(value);
    }
  });
  if (cost_ticks) {
    if (!last.usage) last.usage.emplace();
    events::SetCost(*last.usage,
                    std::clamp<int64_t>(*cost_ticks, 0, kMaxCount));
  }
  return last;
}

StreamLine ParseObject(Object line) {
  std::string_view type_name;
  if (line["type"].get(type_name) != simdjson::SUCCESS) return {};
  const absl::string_view type = json::View(type_name);
  if (type == "text" || type == "thought") {
    std::string_view text;
    if (line["data"].get(text) != simdjson::SUCCESS) return {};
    return DeltaLine{type == "thought", json::View(text)};
  }
  line.reset().value();
  if (type == "tool_call_update") return ParseToolUpdate(line);
  if (type == "tool_call") return ParseToolStart(line);
  if (type == "usage") return ParseUsage(line);
  if (type == "available_commands") return ParseToolList(line);
  if (type == "plan") return ParsePlan(line);
  if (type == "end") return ParseFinal(line, /*is_error=*/false);
  if (type == "error") return ParseFinal(line, /*is_error=*/true);
  return ParseNotice(type, line);
}

// The numbers inside a shell snapshot's array of bytes, if the line has one.
absl::string_view FindByteArray(absl::string_view line) {
  constexpr absl::string_view kOpening =
      R"("rawOutput":{"type":"Bash","output":[)";
  if (line.size() > kMaxKeptParserBytes ||
      !absl::StartsWith(line, R"({"type":"tool_call_update")")) {
    return {};
  }
  const auto* opening = static_cast<const char*>(
      memmem(line.data(), line.size(), kOpening.data(), kOpening.size()));
  if (opening == nullptr) return {};
  line.remove_prefix(opening + kOpening.size() - line.data());
  return line.substr(0, line.find(']'));
}

}  // namespace

// A snapshot's array is over half of its bytes and nearly all of its tokens,
// and only the end of it is new. So simdjson is given the line without it.
StreamLine ParseLine(absl::string_view line) {
  const absl::string_view numbers = FindByteArray(line);
  if (numbers.empty()) return ParseDocument(line, ParseObject);
  const size_t start = numbers.data() - line.data();
  thread_local Buffer rest;
  rest.Clear();
  rest.Append(line.substr(0, start));
  rest.Append(line.substr(start + numbers.size()));
  StreamLine parsed = ParseDocument(rest.view(), ParseObject);
  auto* update = std::get_if<ToolUpdateLine>(&parsed);
  if (update != nullptr && update->shell) {
    update->shell->byte_array = line.substr(start - 1, numbers.size() + 2);
  }
  return parsed;
}

}  // namespace grokd::grok
