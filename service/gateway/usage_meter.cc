#include "service/gateway/usage_meter.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "service/gateway/json.h"

namespace grokd::gateway {
namespace {

constexpr size_t kMaxEventBytes = 32 << 20;
// No sum of such counts overflows.
constexpr int64_t kMaxCount = int64_t{1} << 44;

void Raise(int64_t& most, const Json& object, const char* key) {
  most = std::max(most, std::min(NumberAt(object, key), kMaxCount));
}

}  // namespace

bool UsageMeter::Read(absl::string_view bytes) {
  while (!bytes.empty() && !is_too_long_) {
    const size_t size = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    const size_t begin = is_stream_ ? 0 : unread_.rfind('\n') + 1;
    unread_.append(bytes.data(), size);
    bytes.remove_prefix(size);
    is_too_long_ = unread_.size() > kMaxEventBytes;
    if (unread_.back() != '\n') break;
    absl::string_view line = absl::string_view(unread_).substr(begin);
    if (absl::ConsumePrefix(&line, "data:")) {
      is_stream_ = true;
      ReadEvent(absl::StripAsciiWhitespace(line));
    }
    if (is_stream_) unread_.clear();
  }
  return has_ended_;
}

void UsageMeter::Finish() {
  if (!is_too_long_) ReadEvent(absl::StripPrefix(unread_, "data:"));
  unread_.clear();
}

Usage UsageMeter::usage() const {
  Usage usage = most_;
  if (input_has_cache_) {
    usage.input = std::max<int64_t>(usage.input - usage.cache_read, 0);
  }
  return usage;
}

void UsageMeter::ReadEvent(absl::string_view json) {
  has_ended_ |= json == "[DONE]";
  // Nearly all events are pieces of text, which need no parsing.
  if (!absl::StrContains(json, "_tokens\"") &&
      !absl::StrContains(json, "\"cost_in_usd_ticks\"") &&
      !absl::StrContains(json, "\"message_stop\"")) {
    return;
  }
  const Json event = ParseJson(json);
  const std::string type = TextAt(event, "type");
  has_ended_ |= type == "message_stop" || type == "response.completed" ||
                type == "response.incomplete";
  for (const Json* holder :
       {&event, &At(event, "response"), &At(event, "message")}) {
    const Json& usage = At(*holder, "usage");
    if (!usage.is_object()) continue;
    has_usage_ = true;
    Raise(most_.input, usage, "input_tokens");
    Raise(most_.input, usage, "prompt_tokens");
    Raise(most_.output, usage, "output_tokens");
    Raise(most_.output, usage, "completion_tokens");
    Raise(most_.cache_read, usage, "cache_read_input_tokens");
    Raise(most_.cache_creation, usage, "cache_creation_input_tokens");
    Raise(most_.cost_usd_ticks, usage, "cost_in_usd_ticks");
    for (const char* key : {"input_tokens_details", "prompt_tokens_details"}) {
      input_has_cache_ |= At(usage, key).is_object();
      Raise(most_.cache_read, At(usage, key), "cached_tokens");
    }
    for (const char* key :
         {"output_tokens_details", "completion_tokens_details"}) {
      Raise(most_.reasoning, At(usage, key), "reasoning_tokens");
    }
  }
}

}  // namespace grokd::gateway
