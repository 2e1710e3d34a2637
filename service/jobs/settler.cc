#include "service/jobs/settler.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/jobs/chain.h"
#include "service/sessions/lookup.h"
#include "service/store/tables/host_table.h"

namespace grokd::jobs {
namespace {

// What to say of a chain that goes on. It must not look like a success.
v1::Turn Progress(const Chain& chain) {
  if (!chain.unfinished.empty()) return chain.unfinished.front();
  v1::Turn turn = chain.last;
  turn.set_state(v1::TURN_STATE_RUNNING);
  turn.clear_stop_reason();
  turn.clear_end_time();
  turn.clear_end_cursor();
  turn.mutable_pending_jobs()->Assign(chain.awaited_jobs.begin(),
                                      chain.awaited_jobs.end());
  return turn;
}

}  // namespace

Task<absl::StatusOr<v1::Turn>> Settler::Wait(std::string session_id, int number,
                                             Deadline deadline,
                                             Flag& cancelled) {
  CO_ASSIGN_OR_RETURN(v1::Turn first,
                      co_await sessions_.Wait(std::move(session_id), number,
                                              deadline, cancelled));
  if (first.pending_jobs().empty()) co_return first;
  co_return co_await WaitAfter(std::move(first), deadline, cancelled);
}

Task<absl::StatusOr<v1::Turn>> Settler::WaitAfter(v1::Turn first,
                                                  Deadline deadline,
                                                  Flag& cancelled) {
  store::SessionKey key = 0;
  int num_turns = 0;
  absl::Status ownership;
  const auto read = [&](store::Snapshot& snapshot) -> absl::StatusOr<Chain> {
    ASSIGN_OR_RETURN(const store::SessionRow row,
                     sessions::RequireSession(snapshot, first.session_id()));
    if (key != 0 && key != row.key) {
      return sessions::NoSuchSession(first.session_id());
    }
    key = row.key;
    num_turns = row.session.num_turns();
    ownership = store::RequireHere(snapshot, row.session.host());
    return ReadChain(snapshot, row.key, first);
  };
  while (!cancelled.is_set()) {
    // Watching before reading leaves no gap for a change to fall in.
    const std::shared_ptr<Flag> changed = waker_.Watch(first.session_id());
    CO_ASSIGN_OR_RETURN(const Chain chain, co_await store_.Read(read));
    auto outcome = FindOutcome(chain, loop_.Now());
    if (!outcome) CO_RETURN_IF_ERROR(ownership);
    if (!outcome && loop_.HasPassed(deadline)) outcome = Progress(chain);
    if (outcome) {
      if (outcome->ok()) (*outcome)->set_num_turns(num_turns);
      co_return *std::move(outcome);
    }
    if (closed_.is_set()) {
      co_return WithDetail(
          WithDetail(Draining(), "session_id", first.session_id()), "turn",
          absl::StrCat(first.turn()));
    }
    if (changed->is_set() || cancelled.is_set()) continue;
    const Deadline next =
        std::min(deadline, loop_.After(chain.deadline - loop_.Now()));
    Flag& change = *changed;
    co_await WaitFor(loop_, next, change, cancelled, closed_);
  }
  co_return absl::CancelledError();
}

}  // namespace grokd::jobs
