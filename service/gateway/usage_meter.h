#ifndef SERVICE_GATEWAY_USAGE_METER_H_
#define SERVICE_GATEWAY_USAGE_METER_H_

#include <string>

#include "absl/strings/string_view.h"
#include "service/gateway/journal.h"

namespace grokd::gateway {

// Finds what one call spent in its response, which is JSON or a stream of
// events, from the chat completions, Responses or Messages API.
class UsageMeter {
 public:
  // Takes more of the body. Returns whether its last event has come.
  bool Read(absl::string_view bytes);

  // Takes the end of the body.
  void Finish();

  bool has_usage() const { return has_usage_; }
  Usage usage() const;

 private:
  void ReadEvent(absl::string_view json);

  std::string unread_;
  bool is_stream_ = false;  // Until the first event, the body is kept whole.
  bool is_too_long_ = false;
  bool has_ended_ = false;
  bool has_usage_ = false;
  bool input_has_cache_ = false;
  Usage most_;  // The greatest of each count, since some come more than once.
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_USAGE_METER_H_
