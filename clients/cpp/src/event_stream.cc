#include "grokd/event_stream.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "clients/cpp/src/connection.h"
#include "clients/cpp/src/payloads.h"
#include "clients/cpp/src/turn_filter.h"
#include "grokd/v1/grok_service.grpc.pb.h"
#include "service/base/status_macros.h"

namespace grokd {
namespace {

// One Events call. Destroying it cancels it.
class Subscription {
 public:
  Subscription(const Client& client, const v1::EventsRequest& request,
               const std::stop_token& stop)
      : cancel_(stop, [this] { context_.TryCancel(); }),
        responses_(v1::GrokService::Stub(client.channel())
                       .Events(&context_, request)) {}

  bool Read(v1::EventsResponse& response) {
    return responses_->Read(&response);
  }
  absl::Status Finish() { return FromGrpc(responses_->Finish()); }

 private:
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
  std::unique_ptr<grpc::ClientReader<v1::EventsResponse>> responses_;
};

}  // namespace

class EventStream::Reader {
 public:
  Reader(Client client, v1::EventsRequest request, std::stop_token stop)
      : client_(std::move(client)),
        request_(std::move(request)),
        stop_(std::move(stop)),
        retries_(*client_.connection_) {}

  ~Reader() {
    if (owns_turn_ && !has_ended_) Cancel().IgnoreError();
  }

  // Starts a turn, and makes this its stream.
  absl::Status Start(v1::RunRequest run) {
    if (stop_.stop_requested()) return Cancel();
    const bool settles = !run.detach_jobs();
    ASSIGN_OR_RETURN(const v1::StartResponse started,
                     client_.Start(std::move(run)));
    request_.set_session_id(started.session_id());
    request_.set_after(started.cursor());
    Select(started.turn(), settles);
    owns_turn_ = true;
    return absl::OkStatus();
  }

  // Makes this the stream of a turn that exists.
  absl::Status Join(int number, bool settles) {
    v1::WaitRequest now;
    now.set_session_id(request_.session_id());
    now.set_turn(number);
    now.mutable_timeout();
    ASSIGN_OR_RETURN(const v1::Turn turn,
                     client_.Call(&v1::GrokService::Stub::Wait, now,
                                  {.stop = stop_, .retry = true}));
    request_.set_after(std::max(request_.after(), turn.cursor()));
    Select(turn.turn(), settles);
    return absl::OkStatus();
  }

  void EndIfFailed(const absl::Status& status) {
    if (!status.ok()) End(status);
  }

  const v1::Event* Next() {
    while (!has_ended_) {
      if (stop_.stop_requested()) {
        End(Cancel());
      } else if (!has_backlog()) {
        ReadBatch();
      } else if (const v1::Event* event = Take()) {
        return event;
      }
    }
    return nullptr;
  }

  bool has_backlog() const { return taken_ < batch_.events_size(); }

 private:
  friend class EventStream;

  void Select(int turn, bool settles) {
    turn_ = turn;
    filter_.emplace(turn, settles);
    // The session is idle while its jobs run.
    request_.set_until(settles ? v1::UNTIL_FOREVER : v1::UNTIL_IDLE);
  }

  // The batch's next event, unless it is another turn's or cannot be fetched.
  const v1::Event* Take() {
    v1::Event& event = *batch_.mutable_events(taken_++);
    if (filter_ && !filter_->Take(event)) return nullptr;
    if (event.truncated() && !Fetch(event)) return nullptr;
    request_.set_after(event.sequence());
    if (filter_ && filter_->is_done()) End(absl::OkStatus());
    return &event;
  }

  bool Fetch(v1::Event& event) {
    // ReadPayload does not take the feed's sequences.
    if (request_.session_id().empty()) return true;
    const absl::Status status =
        internal::MakeWhole(client_, request_.session_id(), event, stop_);
    if (!stop_.stop_requested()) EndIfFailed(status);
    return status.ok();
  }

  void ReadBatch() {
    request_.set_after(std::max(request_.after(), batch_.cursor()));
    if (request_.until() == v1::UNTIL_FOREVER && filter_ &&
        filter_->ShouldAsk(batch_)) {
      const absl::Status status = WindUpIfSettled();
      if (!stop_.stop_requested()) EndIfFailed(status);
      if (!status.ok()) return;
    }
    if (!subscription_) subscription_.emplace(client_, request_, stop_);
    taken_ = 0;
    if (subscription_->Read(batch_)) return retries_.Reset();
    batch_.Clear();
    const absl::Status status = subscription_->Finish();
    subscription_.reset();
    const auto end = retries_.Conclude(status, {.stop = stop_, .retry = true});
    if (end && !stop_.stop_requested()) End(*end);
  }

  // If the turn has settled, only the events that are stored are left to read.
  absl::Status WindUpIfSettled() {
    v1::WaitRequest now;
    now.set_session_id(request_.session_id());
    now.set_turn(turn_);
    now.set_settled(true);
    now.mutable_timeout();
    ASSIGN_OR_RETURN(const v1::Turn last,
                     client_.Call(&v1::GrokService::Stub::Wait, now,
                                  {.stop = stop_, .retry = true}));
    if (last.has_end_time()) {
      request_.set_until(v1::UNTIL_NOW);
      subscription_.reset();
    }
    return absl::OkStatus();
  }

  absl::Status Cancel() const {
    if (owns_turn_) return client_.Abandon(request_.session_id(), turn_);
    return absl::CancelledError("the stream was cancelled");
  }

  void End(absl::Status status) {
    status_ = std::move(status);
    has_ended_ = true;
    subscription_.reset();
  }

  const Client client_;
  v1::EventsRequest request_;  // Its `after` is the cursor.
  const std::stop_token stop_;
  Client::Connection::Retries retries_;
  int turn_ = 0;
  std::optional<internal::TurnFilter> filter_;
  bool owns_turn_ = false;

  std::optional<Subscription> subscription_;
  v1::EventsResponse batch_;
  int taken_ = 0;
  bool has_ended_ = false;
  absl::Status status_;
};

EventStream::EventStream(std::unique_ptr<Reader> reader)
    : reader_(std::move(reader)) {}
EventStream::EventStream(EventStream&& other) noexcept = default;
EventStream& EventStream::operator=(EventStream&& other) noexcept = default;
EventStream::~EventStream() = default;

const v1::Event* EventStream::Next() { return reader_->Next(); }
bool EventStream::has_backlog() const { return reader_->has_backlog(); }
const absl::Status& EventStream::status() const { return reader_->status_; }
int EventStream::turn() const { return reader_->turn_; }
int64_t EventStream::cursor() const { return reader_->request_.after(); }

const std::string& EventStream::session_id() const {
  return reader_->request_.session_id();
}

EventStream Client::Events(v1::EventsRequest request,
                           const std::stop_token& stop) const {
  return EventStream(
      std::make_unique<EventStream::Reader>(*this, std::move(request), stop));
}

EventStream Client::Stream(v1::RunRequest request,
                           const std::stop_token& stop) const {
  EventStream stream = Events({}, stop);
  stream.reader_->EndIfFailed(stream.reader_->Start(std::move(request)));
  return stream;
}

EventStream Client::Follow(v1::EventsRequest request, int turn,
                           const std::stop_token& stop) const {
  EventStream stream = Events(std::move(request), stop);
  stream.reader_->EndIfFailed(stream.reader_->Join(turn, /*settles=*/false));
  return stream;
}

EventStream Client::FollowSettled(v1::EventsRequest request, int turn,
                                  const std::stop_token& stop) const {
  EventStream stream = Events(std::move(request), stop);
  stream.reader_->EndIfFailed(stream.reader_->Join(turn, /*settles=*/true));
  return stream;
}

}  // namespace grokd
