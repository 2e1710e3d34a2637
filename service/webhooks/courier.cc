#include "service/webhooks/courier.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/metrics/metrics.h"
#include "service/webhooks/message.h"

namespace grokd::webhooks {
namespace {

using metrics::WebhookOutcome;

// From a back-off of a second: a receiver is tried every 5 minutes or so at
// worst, and an event that it refuses for about 3 days.
constexpr int64_t kMaxPauseDoublings = 8;
constexpr int64_t kMaxRefusals = 19;

constexpr absl::Duration kLongestRetryAfter = absl::Hours(1);
constexpr absl::Duration kStoreRetryInterval = absl::Seconds(1);
constexpr int kGone = 410;

// Only these statuses may be the fault of the one event.
WebhookOutcome OutcomeOf(int status) {
  constexpr int kRefusals[] = {400, 409, 413, 422, 500};
  if (status / 100 == 2) return WebhookOutcome::kAccepted;
  return std::ranges::count(kRefusals, status) > 0 ? WebhookOutcome::kRefused
                                                   : WebhookOutcome::kDown;
}

}  // namespace

Courier::Courier(Loop& loop, HttpClient& http, const Receiver& receiver,
                 Outbox outbox, absl::Duration backoff)
    : loop_(loop),
      http_(http),
      receiver_(receiver),
      outbox_(std::move(outbox)),
      backoff_(backoff) {
  metrics::AddWebhook(receiver.name);
}

Task<> Courier::Run(Flag& closed) {
  absl::Status logged;
  while (!closed.is_set() && !is_finished_) {
    const absl::StatusOr<absl::Duration> step = co_await Step(closed);
    if (std::exchange(logged, step.status()) != step.status() && !step.ok()) {
      LogError("cannot_send_webhooks",
               {{"webhook", receiver_.name}, {"error", logged.message()}});
    }
    const absl::Duration pause = step.value_or(kStoreRetryInterval);
    if (pause == absl::ZeroDuration()) continue;
    (co_await outbox_.Save()).IgnoreError();
    if (closed.is_set() || finishing_.is_set()) break;
    co_await WaitFor(loop_, loop_.After(pause), closed, finishing_);
    if (finishing_.is_set()) break;
  }
  (co_await outbox_.Release()).IgnoreError();
}

void Courier::Prod() {
  is_prodded_ = true;
  prodded_.Notify();
}

void Courier::Finish() {
  finishing_.Set();
  Prod();
}

Task<absl::StatusOr<absl::Duration>> Courier::Step(Flag& closed) {
  is_prodded_ = false;
  CO_ASSIGN_OR_RETURN(const std::optional<Delivery> delivery,
                      co_await outbox_.Next());
  if (delivery) co_return co_await Deliver(*delivery, closed);
  const absl::Duration wait = outbox_.next_look() - loop_.Now();
  if (wait > absl::ZeroDuration() && !is_prodded_ && !closed.is_set()) {
    is_finished_ = finishing_.is_set();
    if (!is_finished_)
      co_await WaitFor(loop_, loop_.After(wait), prodded_, closed);
  }
  co_return absl::ZeroDuration();
}

Task<absl::StatusOr<absl::Duration>> Courier::Deliver(const Delivery& delivery,
                                                      Flag& closed) {
  const absl::StatusOr<Message> message = ToMessage(delivery.event);
  if (!message.ok()) {
    CO_RETURN_IF_ERROR(co_await Abandon(delivery, message.status().message()));
    co_return absl::ZeroDuration();
  }
  HttpRequest request{receiver_.url,
                      SignedHeaders(*message, receiver_.keys, loop_.Now()),
                      message->body};
  const HttpAnswer answer = co_await http_.Post(std::move(request));
  if (answer.status == 0 && closed.is_set()) co_return absl::ZeroDuration();
  const WebhookOutcome outcome = OutcomeOf(answer.status);
  metrics::RecordWebhook(receiver_.name, outcome);
  if (outcome == WebhookOutcome::kAccepted) {
    failures_ = 0;
    CO_RETURN_IF_ERROR(co_await outbox_.Remove(delivery));
    co_return absl::ZeroDuration();
  }
  LogError("webhook_failed", {{"webhook", receiver_.name},
                              {"id", message->id},
                              {"error", answer.description}});
  if (answer.status == kGone) {
    LogError("webhook_disabled", {{"webhook", receiver_.name}});
    co_return absl::InfiniteDuration();
  }
  if (outcome == WebhookOutcome::kRefused) {
    CO_RETURN_IF_ERROR(co_await SetAside(delivery));
    // That it is refused again says nothing new of the receiver.
    if (delivery.refusals > 0) co_return absl::ZeroDuration();
  }
  co_return std::max(Backoff(std::min(failures_++, kMaxPauseDoublings)),
                     std::min(answer.retry_after, kLongestRetryAfter));
}

Task<absl::Status> Courier::SetAside(const Delivery& delivery) {
  if (delivery.refusals + 1 < kMaxRefusals) {
    const absl::Time due = loop_.Now() + Backoff(delivery.refusals);
    co_return co_await outbox_.Postpone(delivery, due);
  }
  co_return co_await Abandon(delivery, "it was refused too often");
}

Task<absl::Status> Courier::Abandon(const Delivery& delivery,
                                    absl::string_view why) {
  CO_RETURN_IF_ERROR(co_await outbox_.Remove(delivery));
  LogError("webhook_abandoned", {{"webhook", receiver_.name},
                                 {"sequence", delivery.event.sequence()},
                                 {"error", why}});
  metrics::RecordWebhookLoss(receiver_.name, 1);
  co_return absl::OkStatus();
}

absl::Duration Courier::Backoff(int64_t doublings) const {
  const double jitter = absl::Uniform(absl::BitGen(), 1.0, 1.2);
  return backoff_ * (int64_t{1} << doublings) * jitter;
}

}  // namespace grokd::webhooks
