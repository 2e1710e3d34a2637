#ifndef SERVICE_GROK_ERROR_MESSAGE_H_
#define SERVICE_GROK_ERROR_MESSAGE_H_

#include "absl/strings/string_view.h"
#include "grokd/v1/session.pb.h"

namespace grokd::grok {

// The kind of failure that the CLI's words describe. It gives no codes, and its
// wording varies, so unknown words are ERROR_KIND_UNSPECIFIED.
v1::ErrorKind ClassifyError(absl::string_view message);

// The same for the error that ends a stream, whose form says more. Never
// ERROR_KIND_UNSPECIFIED.
v1::ErrorKind ClassifyFinalError(absl::string_view message);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_ERROR_MESSAGE_H_
