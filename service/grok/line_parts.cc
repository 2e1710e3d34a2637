#include "service/grok/line_parts.h"

#include "absl/strings/str_cat.h"

namespace grokd::grok {
namespace {

using json::ForEachElement;
using json::ForEachField;
using json::Object;
using json::Text;
using json::Value;

v1::PlanEntry ParsePlanEntry(Value item) {
  v1::PlanEntry entry;
  v1::PlanStatus status = v1::PLAN_STATUS_UNSPECIFIED;
  bool is_cancelled = false;
  ForEachField(item, [&](auto key, Value value) {
    if (key == "content") entry.set_content(String(value));
    if (key == "priority") entry.set_priority(String(value));
    if (key == "status") {
      v1::PlanStatus_Parse("PLAN_STATUS_" + absl::AsciiStrToUpper(Text(value)),
                           &status);
    }
    if (key != "_meta") return;
    ForEachField(value, [&](auto key, Value value) {
      if (key == "cancelled") is_cancelled = json::IsTrue(value);
    });
  });
  entry.set_status(is_cancelled ? v1::PLAN_STATUS_CANCELLED : status);
  return entry;
}

struct NoticeType {
  absl::string_view type;
  v1::NoticeKind kind;
  absl::string_view message;
};

constexpr NoticeType kNoticeTypes[] = {
    {"max_turns_reached", v1::NOTICE_KIND_MAX_STEPS,
     "the agent reached its limit of steps"},
    {"auto_compact_started", v1::NOTICE_KIND_COMPACTION_STARTED,
     "compacting the conversation"},
    {"auto_compact_completed", v1::NOTICE_KIND_COMPACTION_COMPLETED,
     "the conversation was compacted"},
    {"auto_compact_failed", v1::NOTICE_KIND_COMPACTION_FAILED,
     "compaction failed"},
    {"auto_compact_cancelled", v1::NOTICE_KIND_COMPACTION_FAILED,
     "compaction was cancelled"},
    {"auto_continue_completed", v1::NOTICE_KIND_UNSPECIFIED,
     "the agent went on after compaction"},
    {"image_compressed", v1::NOTICE_KIND_UNSPECIFIED,
     "an image was compressed"},
};

}  // namespace

v1::Plan ParsePlan(Object line) {
  v1::Plan plan;
  ForEachField(line, [&](auto key, Value value) {
    if (key != "entries") return;
    ForEachElement(
        value, [&](Value item) { *plan.add_entries() = ParsePlanEntry(item); });
  });
  return plan;
}

v1::Usage ParseTokens(Value tokens) {
  v1::Usage usage;
  ForEachField(tokens, [&](auto key, Value value) {
    if (key == "input_tokens") usage.set_input_tokens(Count(value));
    if (key == "output_tokens") usage.set_output_tokens(Count(value));
    if (key == "reasoning_tokens") usage.set_reasoning_tokens(Count(value));
    if (key == "cache_read_input_tokens") {
      usage.set_cache_read_input_tokens(Count(value));
    }
    if (key == "cache_creation_input_tokens") {
      usage.set_cache_creation_input_tokens(Count(value));
    }
  });
  usage.set_total_tokens(usage.input_tokens() + usage.output_tokens() +
                         usage.cache_read_input_tokens() +
                         usage.cache_creation_input_tokens());
  return usage;
}

v1::Usage ParseUsage(Object line) {
  v1::Usage usage;
  ForEachField(line, [&](auto key, Value value) {
    if (key == "usage") usage = ParseTokens(value);
  });
  return usage;
}

ToolListLine ParseToolList(Object line) {
  ToolListLine list;
  ForEachField(line, [&](auto key, Value value) {
    if (key != "tools") return;
    ForEachElement(value,
                   [&](Value tool) { list.tools.push_back(Text(tool)); });
  });
  return list;
}

StreamLine ParseNotice(absl::string_view type, Object line) {
  const auto* known = std::ranges::find(kNoticeTypes, type, &NoticeType::type);
  if (known == std::end(kNoticeTypes)) return {};
  v1::Notice notice;
  notice.set_kind(known->kind);
  notice.set_message(std::string(known->message));
  ForEachField(line, [&](auto key, Value value) {
    if (key != "error" && key != "message") return;
    absl::StrAppend(notice.mutable_message(), ": ", Text(value));
  });
  return notice;
}

}  // namespace grokd::grok
