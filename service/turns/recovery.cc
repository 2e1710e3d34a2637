#include "service/turns/recovery.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "service/base/times.h"
#include "service/grok/translator.h"

namespace grokd::turns {
namespace {

// The translator is pure, so its stored lines bring it back to where it was:
// with the same message and tool calls open, and the same tokens counted.
void Replay(store::Snapshot& snapshot, store::TurnKey key, int64_t cursor,
            grok::Translator& translator) {
  events::ForEachStoredLine(
      snapshot, key.session, cursor, [&](const events::Entry& line) {
        const v1::Event envelope = events::EnvelopeOf(line);
        if (envelope.turn() != key.number) return;
        events::Batch already_stored;
        translator.Feed(absl::StrCat(line.body, "\n"),
                        FromProto(envelope.time()), already_stored);
      });
}

}  // namespace

grok::Outcome ConcludeInterrupted(store::Transaction& transaction,
                                  events::EventLog& events,
                                  store::TurnKey key) {
  const v1::Turn turn = store::GetTurn(transaction, key);
  grok::Translator translator(key.number, turn.line_format(),
                              turn.grok_thread_id());
  Replay(transaction, key, turn.cursor(), translator);
  const auto closing = std::make_shared<events::Batch>();
  translator.Finish(transaction.now(), *closing);
  for (const v1::Event& held : translator.ReleaseMessage(""))
    closing->Add(held);
  closing->Close();
  if (closing->events() > 0) {
    events.Append(transaction, key.session, closing, events::Activity::kBusy);
  }
  const grok::Evidence evidence{
      .imposed =
          grok::Ending{v1::STOP_REASON_INTERRUPTED, v1::ERROR_KIND_SERVICE,
                       "the service died during the turn"}};
  return grok::Judge({}, translator.summary(), evidence);
}

}  // namespace grokd::turns
