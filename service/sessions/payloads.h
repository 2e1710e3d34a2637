#ifndef SERVICE_SESSIONS_PAYLOADS_H_
#define SERVICE_SESSIONS_PAYLOADS_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/async/loop.h"
#include "service/async/task.h"
#include "service/store/store.h"

namespace grokd::sessions {

struct Payload;

// Serves ReadPayload.
//
// To reach any byte of an event, all of it must be decoded. So that a long one
// is not decoded again for each range, the latest few that have ranges left are
// kept for a few seconds.
class Payloads {
 public:
  Payloads(Loop& loop, store::Store& store) : loop_(loop), store_(store) {}

  Task<absl::StatusOr<v1::ReadPayloadResponse>> Read(
      v1::ReadPayloadRequest request);

 private:
  void Keep(std::shared_ptr<const Payload> payload);

  Loop& loop_;
  store::Store& store_;
  std::vector<std::shared_ptr<const Payload>> kept_;  // The oldest is first.
  std::shared_ptr<void> timer_;
};

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_PAYLOADS_H_
