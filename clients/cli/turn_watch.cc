#include "clients/cli/turn_watch.h"

#include <set>
#include <string>
#include <thread>
#include <utility>

#include "clients/cli/output/job_text.h"
#include "clients/cli/output/safe_text.h"
#include "clients/cli/output/turn_text.h"

namespace grokd::cli {
namespace {

// Standard output is left to the result.
absl::Status WatchQuietly(Context& context, EventStream& events,
                          const Transcript::Options& view) {
  Output& err = context.err();
  std::set<std::string> awaited;
  for (const v1::Event& event : events) {
    if (event.has_approval_requested() && view.ask) {
      view.ask(event.approval_requested());
    } else if (TellsOfLostWork(event.notice())) {
      view.warn(event.notice());
    } else if (awaited.contains(event.job_finished().job_id())) {
      err.Line("grokctl: " + DescribeJobEvent(err, event.job_finished()).text);
    } else if (view.awaits_jobs && AwaitsJobs(event.turn_finished())) {
      for (const std::string& id : event.turn_finished().pending_jobs()) {
        if (awaited.insert(id).second)
          err.Line("grokctl: waiting for job " + id);
      }
    }
  }
  return events.status();
}

}  // namespace

absl::StatusOr<v1::Turn> WatchTurn(Context& context, const Client& client,
                                   const v1::WaitRequest& request, bool is_live,
                                   Transcript::Options view,
                                   const std::stop_token& stop) {
  view.awaits_jobs = request.settled();
  view.warn = [&](const v1::Notice& notice) {
    context.Complain(OneLine(notice.message()));
  };
  std::stop_source over;
  const std::stop_callback relay(stop, [&] { over.request_stop(); });

  // Wait keeps the time. After any other outcome the stream ends by itself.
  absl::StatusOr<v1::Turn> turn;
  std::jthread waiter([&] {
    turn = client.Wait(request, over.get_token());
    if (turn.ok() ? !turn->has_end_time()
                  : absl::IsDeadlineExceeded(turn.status())) {
      over.request_stop();
    }
  });
  v1::EventsRequest session;
  session.set_session_id(request.session_id());
  session.set_skip_deltas(!is_live);
  EventStream events =
      request.settled()
          ? client.FollowSettled(session, request.turn(), over.get_token())
          : client.Follow(session, request.turn(), over.get_token());
  absl::Status watched =
      is_live ? Transcript(context.out(), std::move(view)).Show(events)
              : WatchQuietly(context, events, view);
  if (!watched.ok()) over.request_stop();
  waiter.join();
  if (absl::IsCancelled(turn.status()) && !watched.ok()) return watched;
  return turn;
}

}  // namespace grokd::cli
