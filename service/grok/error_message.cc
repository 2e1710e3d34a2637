#include "service/grok/error_message.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace grokd::grok {
namespace {

struct Sign {
  absl::string_view words;
  v1::ErrorKind kind;
};

// The first that matches decides. A bare status would also match a port.
constexpr Sign kSigns[] = {
    {"unknown model id", v1::ERROR_KIND_UNKNOWN_MODEL},
    // Only the words tell these from others with the status 403 or 429.
    {"(status 402", v1::ERROR_KIND_QUOTA},
    {"out of credits", v1::ERROR_KIND_QUOTA},
    {"all available credits", v1::ERROR_KIND_QUOTA},
    {"have any credits", v1::ERROR_KIND_QUOTA},
    {"spending limit", v1::ERROR_KIND_QUOTA},
    {"spending-limit", v1::ERROR_KIND_QUOTA},
    {"usage balance exhausted", v1::ERROR_KIND_QUOTA},
    {"free-usage-exhausted", v1::ERROR_KIND_QUOTA},
    {"free grok build usage limit", v1::ERROR_KIND_QUOTA},
    {"insufficient_quota", v1::ERROR_KIND_QUOTA},
    {"violates usage guidelines", v1::ERROR_KIND_REFUSED},
    {"safety_check", v1::ERROR_KIND_REFUSED},
    {"content safety", v1::ERROR_KIND_REFUSED},
    {"content policy", v1::ERROR_KIND_REFUSED},
    {"not signed in", v1::ERROR_KIND_AUTHENTICATION},
    {"authentication required", v1::ERROR_KIND_AUTHENTICATION},
    {"unauthorized (401)", v1::ERROR_KIND_AUTHENTICATION},
    {"(status 401", v1::ERROR_KIND_AUTHENTICATION},
    {"(status 403", v1::ERROR_KIND_AUTHENTICATION},
    {"incorrect api key", v1::ERROR_KIND_AUTHENTICATION},
    {"(status 429", v1::ERROR_KIND_RATE_LIMIT},
    {"rate limit", v1::ERROR_KIND_RATE_LIMIT},
    {"rate_limit", v1::ERROR_KIND_RATE_LIMIT},
    {"too many requests", v1::ERROR_KIND_RATE_LIMIT},
    {"resource has been exhausted", v1::ERROR_KIND_RATE_LIMIT},
    // These can come inside a stream, and the CLI may then call them a 500.
    {"invalid_request_error", v1::ERROR_KIND_INVALID_REQUEST},
    {"too long for this model", v1::ERROR_KIND_INVALID_REQUEST},
    {"prompt is too long", v1::ERROR_KIND_INVALID_REQUEST},
    {"maximum prompt length", v1::ERROR_KIND_INVALID_REQUEST},
    {"maximum context length", v1::ERROR_KIND_INVALID_REQUEST},
    {"context_length_exceeded", v1::ERROR_KIND_INVALID_REQUEST},
    {"(status 5", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"(status 408", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"reqwest error", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"error sending request", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"server_error", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"(status 4", v1::ERROR_KIND_INVALID_REQUEST},
    {"stream error (", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"response from model", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"inference idle timeout", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"temporarily overloaded", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"serialization error", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"doom loop detected", v1::ERROR_KIND_NO_ANSWER},
    {"usage: grok", v1::ERROR_KIND_INVALID_REQUEST},
    {"unknown effort level", v1::ERROR_KIND_INVALID_REQUEST},
    {"unknown reasoning_effort value", v1::ERROR_KIND_INVALID_REQUEST},
    {"error: --", v1::ERROR_KIND_INVALID_REQUEST},
};

// How a final error in the CLI's own words begins, and its kind if it has none
// of the signs. "cannot" is how ParseAcpLine reports a failure to set up.
constexpr Sign kOpenings[] = {
    {"Internal error", v1::ERROR_KIND_CRASH},
    {"Connection closed", v1::ERROR_KIND_CRASH},
    {"No space left", v1::ERROR_KIND_CRASH},
    {"Method not found", v1::ERROR_KIND_CRASH},
    {"Parse error", v1::ERROR_KIND_CRASH},
    {"Invalid params", v1::ERROR_KIND_INVALID_REQUEST},
    {"Invalid request", v1::ERROR_KIND_INVALID_REQUEST},
    {"Resource not found", v1::ERROR_KIND_INVALID_REQUEST},
    {"Couldn't ", v1::ERROR_KIND_LAUNCH},
    {"Failed to ", v1::ERROR_KIND_LAUNCH},
    {"cannot ", v1::ERROR_KIND_LAUNCH},
    {"API error", v1::ERROR_KIND_MODEL_UNAVAILABLE},
};

}  // namespace

v1::ErrorKind ClassifyError(absl::string_view message) {
  const std::string lower = absl::AsciiStrToLower(message);
  for (const Sign& sign : kSigns) {
    if (absl::StrContains(lower, sign.words)) return sign.kind;
  }
  return v1::ERROR_KIND_UNSPECIFIED;
}

v1::ErrorKind ClassifyFinalError(absl::string_view message) {
  const v1::ErrorKind kind = ClassifyError(message);
  const bool is_known = kind != v1::ERROR_KIND_UNSPECIFIED;
  for (const Sign& opening : kOpenings) {
    if (absl::StartsWith(message, opening.words)) {
      return is_known ? kind : opening.kind;
    }
  }
  if (message.empty()) return v1::ERROR_KIND_CRASH;
  // A headless run passes on a 429, and nothing else, in the server's words
  // alone, without the status.
  return is_known && kind != v1::ERROR_KIND_MODEL_UNAVAILABLE
             ? kind
             : v1::ERROR_KIND_RATE_LIMIT;
}

}  // namespace grokd::grok
