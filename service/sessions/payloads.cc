#include "service/sessions/payloads.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "service/base/buffer.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/wire.h"
#include "service/events/event_log.h"
#include "service/sessions/lookup.h"

namespace grokd::sessions {

// An event, or the result in a `turn_finished`. Neither ever changes.
struct Payload {
  struct Place {
    bool operator==(const Place&) const = default;

    store::LogKey log = 0;
    int64_t sequence = 0;
    bool is_result = false;
  };

  Place place;
  Buffer storage;
  absl::string_view bytes;
};

namespace {

using SharedPayload = std::shared_ptr<const Payload>;

constexpr int kMaxRangeBytes = 3 << 20;
constexpr size_t kMaxKept = 4;
constexpr absl::Duration kKeepTime = absl::Seconds(5);

absl::StatusOr<SharedPayload> Decode(store::Snapshot& snapshot,
                                     Payload::Place place,
                                     absl::Span<const SharedPayload> kept) {
  const auto found = std::ranges::find(kept, place, &Payload::place);
  if (found != kept.end()) return *found;
  ASSIGN_OR_RETURN(Buffer event,
                   events::ReadWholeEvent(snapshot, place.log, place.sequence));
  absl::string_view bytes = event.view();
  if (place.is_result) {
    bytes = wire::FindField(bytes, v1::Event::kTurnFinishedFieldNumber);
    bytes = wire::FindField(bytes, v1::Turn::kResultFieldNumber);
  }
  return std::make_shared<Payload>(Payload{place, std::move(event), bytes});
}

absl::StatusOr<SharedPayload> Find(store::Snapshot& snapshot,
                                   const v1::ReadPayloadRequest& request,
                                   absl::Span<const SharedPayload> kept) {
  ASSIGN_OR_RETURN(const store::SessionRow row,
                   RequireSession(snapshot, request.session_id()));
  if (request.has_sequence()) {
    return Decode(snapshot, {row.key, request.sequence()}, kept);
  }
  if (!request.has_turn()) {
    return InvalidField("sequence", "or turn is required");
  }
  ASSIGN_OR_RETURN(const v1::Turn turn,
                   RequireTurn(snapshot, row, request.turn()));
  if (!HasEnded(turn)) {
    return Error(reason::kTurnNotEnded,
                 absl::StrCat("turn ", turn.turn(), " has not ended; Wait"));
  }
  const Payload::Place place{row.key, turn.end_cursor(), /*is_result=*/true};
  if (turn.truncated()) return Decode(snapshot, place, kept);
  auto payload = std::make_shared<Payload>(Payload{place});
  payload->storage.Append(turn.result());
  payload->bytes = payload->storage.view();
  return payload;
}

}  // namespace

Task<absl::StatusOr<v1::ReadPayloadResponse>> Payloads::Read(
    v1::ReadPayloadRequest request) {
  if (request.offset() < 0) co_return InvalidField("offset", "is negative");
  if (request.limit() < 0) co_return InvalidField("limit", "is negative");
  // A copy, for the thread that reads.
  const auto find = [&request, kept = kept_](store::Snapshot& snapshot) {
    return Find(snapshot, request, kept);
  };
  CO_ASSIGN_OR_RETURN(SharedPayload payload, co_await store_.ReadEvents(find));
  const int64_t size = std::ssize(payload->bytes);
  if (request.offset() > size) {
    co_return Error(
        reason::kOffsetPastEnd,
        absl::StrCat("offset is past the end; the valid range is 0 to ", size));
  }
  const int limit = request.limit() == 0
                        ? kMaxRangeBytes
                        : std::min(request.limit(), kMaxRangeBytes);
  v1::ReadPayloadResponse response;
  response.set_data(
      std::string(payload->bytes.substr(request.offset(), limit)));
  response.set_total_size(size);
  std::erase_if(kept_, [&](const SharedPayload& each) {
    return each->place == payload->place;
  });
  if (request.offset() + limit < size) Keep(std::move(payload));
  co_return response;
}

void Payloads::Keep(SharedPayload payload) {
  if (kept_.size() == kMaxKept) kept_.erase(kept_.begin());
  kept_.push_back(std::move(payload));
  timer_ = loop_.At(loop_.After(kKeepTime), [this] { kept_.clear(); });
}

}  // namespace grokd::sessions
