// Running the translator as the service does, and checking what holds for every
// stream. The tests and the fuzzers share this.

#ifndef TESTS_GROK_TRANSLATION_H_
#define TESTS_GROK_TRANSLATION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "service/grok/outcome.h"
#include "service/grok/translator.h"

namespace grokd::grok {

using Reads = std::vector<absl::string_view>;

struct Translation {
  // What a subscriber to every event is sent.
  std::vector<v1::Event> events;
  StreamSummary summary;
};

// The conversation of the captures.
inline constexpr char kThreadId[] = "11111111-2222-4333-8444-555555555555";

struct Conditions {
  size_t max_line_bytes = kMaxLineBytes;
  absl::Duration time_between_reads;
  bool is_acp = false;  // Of kThreadId. It leaves `max_line_bytes` aside.
};

Translation Translate(const Reads& reads, Conditions conditions = {});

// A stream in reads of seeded sizes.
Reads SplitAtRandom(absl::string_view stream, uint64_t seed);

// A stream in reads of one line each.
Reads SplitAfterNewlines(absl::string_view stream);

// An event as text, less its sequence, time and turn.
std::string BodyOf(v1::Event event);

// Checks that events are numbered from 1, that every line is there verbatim,
// that messages are their deltas joined, that each tool finishes once, and that
// neither the division into reads nor white space changes the events. Lines
// must be short enough to be sent whole.
absl::Status CheckInvariants(absl::string_view stream, uint64_t seed,
                             Conditions conditions = {});

// An outcome with its result in place.
v1::Turn ToTurn(Outcome outcome);

}  // namespace grokd::grok

#endif  // TESTS_GROK_TRANSLATION_H_
