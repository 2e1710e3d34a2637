// What the CLI's two formats have in common. A streaming-JSON line is an ACP
// update with fewer fields, so both are read by these.

#ifndef SERVICE_GROK_LINE_PARTS_H_
#define SERVICE_GROK_LINE_PARTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "service/base/buffer.h"
#include "service/grok/json.h"
#include "service/grok/stream_line.h"

namespace grokd::grok {

// A parser takes several times its longest line, so a larger one is not kept.
inline constexpr size_t kMaxKeptParserBytes = 1 << 20;

// Far above any real count, and low enough that sums cannot overflow.
inline constexpr int64_t kMaxCount = int64_t{1} << 48;

inline std::string String(json::Value value) {
  return std::string(json::Text(value));
}

inline int64_t Count(json::Value value) {
  return std::clamp<int64_t>(json::Integer(value).value_or(0), 0, kMaxCount);
}

// What `parse` makes of a padded line, or an empty result if it is no JSON
// object.
template <typename Result>
Result ParseDocument(absl::string_view line, Result (*parse)(json::Object)) {
  static_assert(Buffer::kPaddingBytes >= simdjson::SIMDJSON_PADDING);
  thread_local simdjson::ondemand::parser parser;
  if (parser.capacity() > kMaxKeptParserBytes) {
    parser = simdjson::ondemand::parser();
  }
  simdjson::ondemand::document document;
  json::Object object;
  if (parser.iterate(line.data(), line.size(),
                     line.size() + Buffer::kPaddingBytes)
              .get(document) != simdjson::SUCCESS ||
      document.get(object) != simdjson::SUCCESS) {
    return {};
  }
  try {
    return parse(object);
  } catch (const simdjson::simdjson_error&) {
    return {};
  }
}

v1::Plan ParsePlan(json::Object line);
v1::Usage ParseTokens(json::Value tokens);
v1::Usage ParseUsage(json::Object line);
ToolListLine ParseToolList(json::Object line);

// Nothing, unless a line of this `type` is a notice.
StreamLine ParseNotice(absl::string_view type, json::Object line);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_LINE_PARTS_H_
