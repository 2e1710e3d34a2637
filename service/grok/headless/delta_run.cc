#include "service/grok/headless/delta_run.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "service/base/buffer.h"
#include "service/events/padded.h"
#include "service/grok/json.h"

namespace grokd::grok {
namespace {

// Each ends with the quote that opens the string.
constexpr absl::string_view kTextOpening = R"({"type":"text","data":")";
constexpr absl::string_view kThoughtOpening = R"({"type":"thought","data":")";
constexpr absl::string_view kClosing = "\"}\n";

// Small enough to stay in the processor's first cache.
constexpr size_t kMaxRunBytes = 16 << 10;

struct Scratch {
  Buffer array;
  simdjson::dom::parser parser;
  std::vector<DeltaLine> deltas;
};

// Writes the array, and an empty delta for each line. Returns the lines' size.
//
// A newline follows each comma. No JSON string can hold one, so none can reach
// into the next line, and as many strings as lines means one on each.
size_t Gather(absl::string_view lines, Scratch& scratch) {
  scratch.deltas.clear();
  scratch.array.Clear();
  char* out = scratch.array.Reserve(lines.size() + 1);
  char separator = '[';
  absl::string_view rest = lines;
  while (true) {
    const bool is_text = absl::StartsWith(rest, kTextOpening);
    if (!is_text && !absl::StartsWith(rest, kThoughtOpening)) break;
    const absl::string_view line = rest.substr(0, rest.find('\n') + 1);
    if (!absl::EndsWith(line, kClosing)) break;
    *out++ = std::exchange(separator, ',');
    *out++ = '\n';
    const size_t quote = (is_text ? kTextOpening : kThoughtOpening).size() - 1;
    out = events::Copy({line.substr(quote, line.size() - quote - 2)}, out);
    scratch.deltas.emplace_back().is_thought = !is_text;
    rest.remove_prefix(line.size());
  }
  *out++ = ']';
  scratch.array.Commit(out);
  return lines.size() - rest.size();
}

bool FillDeltas(Scratch& scratch) {
  const absl::string_view json = scratch.array.view();
  simdjson::dom::array strings;
  if (scratch.parser
              .parse(json.data(), json.size(), /*realloc_if_needed=*/false)
              .get(strings) != simdjson::SUCCESS ||
      strings.size() != scratch.deltas.size()) {
    return false;
  }
  auto delta = scratch.deltas.begin();
  for (const simdjson::dom::element string : strings) {
    std::string_view text;
    if (string.get(text) != simdjson::SUCCESS) return false;
    delta++->text = json::View(text);
  }
  return true;
}

}  // namespace

DeltaRun ParseDeltaRun(absl::string_view lines) {
  thread_local Scratch scratch;
  lines = lines.substr(0, Gather(lines.substr(0, kMaxRunBytes), scratch));
  if (lines.empty() || !FillDeltas(scratch)) return {lines};
  return {lines, scratch.deltas};
}

}  // namespace grokd::grok
