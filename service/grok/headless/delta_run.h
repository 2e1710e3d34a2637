#ifndef SERVICE_GROK_HEADLESS_DELTA_RUN_H_
#define SERVICE_GROK_HEADLESS_DELTA_RUN_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "service/grok/stream_line.h"

namespace grokd::grok {

struct DeltaRun {
  absl::string_view lines;
  // What ParseLine would give for each line. Empty if they must be parsed one
  // by one after all. It lasts until this thread parses another run.
  absl::Span<const DeltaLine> deltas;
};

// Parses some of the delta lines that `lines` begins with, all at once.
// `lines` must be padded as a Buffer is.
//
// Nearly every line of a stream is a delta of some 30 bytes, which simdjson
// takes longer to start on than to parse. So the strings of the lines that are
// spelled as the CLI spells them are given to it as one array.
DeltaRun ParseDeltaRun(absl::string_view lines);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_HEADLESS_DELTA_RUN_H_
