#include "service/turns/recovery.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/times.h"
#include "service/store/tables/queue_table.h"

namespace grokd::turns {
namespace {

// Visits the turn's lines, with their times.
void ForEachLine(store::Snapshot& snapshot, store::TurnKey key,
                 absl::FunctionRef<bool(absl::string_view, absl::Time)> visit) {
  const int64_t cursor = store::GetTurn(snapshot, key).cursor();
  events::ForEachStoredLine(
      snapshot, key.session, cursor, [&](const events::Entry& line) {
        const v1::Event envelope = events::EnvelopeOf(line);
        return envelope.turn() != key.number ||
               visit(line.body, FromProto(envelope.time()));
      });
}

bool IsOwnEvent(const events::Entry& entry) {
  const int kind = wire::FirstField(entry.body);
  return kind == v1::Event::kTurnStartedFieldNumber ||
         kind == v1::Event::kApprovalRequestedFieldNumber ||
         kind == v1::Event::kApprovalResolvedFieldNumber ||
         kind == v1::Event::kNetworkRefusedFieldNumber ||
         kind == v1::Event::kCommandFinishedFieldNumber;
}

}  // namespace

void StoreRunning(store::Transaction& transaction, store::TurnKey key,
                  absl::string_view party, terms::TurnSpec& spec) {
  terms::TurnSpec held;
  const auto swap = [&] {
    spec.mutable_prompt()->swap(*held.mutable_prompt());
    spec.mutable_mcp_servers()->swap(*held.mutable_mcp_servers());
  };
  for (const auto& [name, server] : spec.mcp_servers()) {
    (*held.mutable_mcp_servers())[name];
  }
  swap();
  store::AddRunning(transaction, key, party, spec);
  swap();
}

OwnEvents ReadOwnEvents(store::Snapshot& snapshot, store::TurnKey key) {
  OwnEvents own;
  own.announced_approvals =
      store::GetRunning(snapshot, key.session).announced_approvals;
  const auto add = [&](const events::Entry& entry) {
    v1::Event event = IsOwnEvent(entry) ? events::ToEvent(entry) : v1::Event();
    if (event.turn() != key.number) return true;
    if (event.has_turn_started()) {
      own.prompt = std::move(*event.mutable_turn_started()->mutable_prompt());
    } else if (event.has_command_finished()) {
      own.finished_commands.push_back(event.command_finished().tool_call_id());
    } else if (event.has_network_refused()) {
      ++own.refusals;
    } else {
      own.approvals.push_back(std::move(event));
    }
    return true;
  };
  events::ForEachStoredTypedEvent(snapshot, key.session,
                                  store::GetTurn(snapshot, key).cursor(), add);
  return own;
}

bool HasStoredLine(store::Snapshot& snapshot, store::TurnKey key) {
  bool has_line = false;
  ForEachLine(snapshot, key, [&](absl::string_view, absl::Time) {
    has_line = true;
    return false;
  });
  return has_line;
}

void Replay(store::Snapshot& snapshot, store::TurnKey key, int64_t skipped,
            grok::Translator& translator) {
  ForEachLine(snapshot, key, [&](absl::string_view line, absl::Time time) {
    events::Batch already_stored;
    if (--skipped < 0) {
      translator.Feed(absl::StrCat(line, "\n"), time, already_stored);
    }
    return true;
  });
}

grok::Outcome ConcludeInterrupted(store::Transaction& transaction,
                                  events::EventLog& events,
                                  store::TurnKey key) {
  const v1::Turn turn = store::GetTurn(transaction, key);
  grok::Translator translator(key.number, turn.line_format(),
                              turn.grok_thread_id());
  Replay(transaction, key, /*skipped=*/0, translator);
  const auto closing = std::make_shared<events::Batch>();
  translator.Finish(transaction.now(), *closing);
  for (const v1::Event& held : translator.ReleaseMessage("")) {
    closing->Add(held);
  }
  closing->Close();
  if (closing->events() > 0) {
    events.Append(transaction, key.session, closing, events::Activity::kBusy);
  }
  const grok::Evidence evidence{
      .imposed =
          grok::Ending{v1::STOP_REASON_INTERRUPTED, v1::ERROR_KIND_SERVICE,
                       "the service died during the turn, and the turn's "
                       "processes could not be found again"}};
  return grok::Judge({}, translator.summary(), evidence);
}

}  // namespace grokd::turns
