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
    {"not signed in", v1::ERROR_KIND_AUTHENTICATION},
    {"authentication required", v1::ERROR_KIND_AUTHENTICATION},
    {"unauthorized (401)", v1::ERROR_KIND_AUTHENTICATION},
    {"(status 401", v1::ERROR_KIND_AUTHENTICATION},
    {"(status 403", v1::ERROR_KIND_AUTHENTICATION},
    {"incorrect api key", v1::ERROR_KIND_AUTHENTICATION},
    {"(status 429", v1::ERROR_KIND_RATE_LIMIT},
    {"rate limit", v1::ERROR_KIND_RATE_LIMIT},
    {"too many requests", v1::ERROR_KIND_RATE_LIMIT},
    {"(status 5", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"reqwest error", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"error sending request", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"server_error", v1::ERROR_KIND_MODEL_UNAVAILABLE},
    {"(status 4", v1::ERROR_KIND_INVALID_REQUEST},
    {"usage: grok", v1::ERROR_KIND_INVALID_REQUEST},
    {"unknown effort level", v1::ERROR_KIND_INVALID_REQUEST},
    {"unknown reasoning_effort value", v1::ERROR_KIND_INVALID_REQUEST},
    {"error: --", v1::ERROR_KIND_INVALID_REQUEST},
};

}  // namespace

v1::ErrorKind ClassifyError(absl::string_view message) {
  const std::string lower = absl::AsciiStrToLower(message);
  for (const Sign& sign : kSigns) {
    if (absl::StrContains(lower, sign.words)) return sign.kind;
  }
  return v1::ERROR_KIND_UNSPECIFIED;
}

}  // namespace grokd::grok
