// Reading the lines of `grok --output-format streaming-json`.

#ifndef SERVICE_GROK_HEADLESS_LINE_H_
#define SERVICE_GROK_HEADLESS_LINE_H_

#include "absl/strings/string_view.h"
#include "service/grok/stream_line.h"

namespace grokd::grok {

// `line` must be padded as a Buffer is. Views in the result last as long as
// `line` does, and until this thread parses another.
StreamLine ParseLine(absl::string_view line);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_HEADLESS_LINE_H_
