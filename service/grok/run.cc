#include "service/grok/run.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "service/base/text.h"
#include "service/events/life_cycle.h"
#include "service/grok/invocation.h"

namespace grokd::grok {

namespace {

std::string DescribeKilledWork(const StreamSummary& stream) {
  constexpr size_t kMaxListedBytes = 4 << 10;
  std::string text =
      "the CLI had subagents, monitors or schedules of its own that had not "
      "ended, and they were killed; only a command outlives its turn";
  if (stream.monitors.empty()) return text;
  return absl::StrCat(
      text, ". The turn's monitors: ",
      Head(absl::StrJoin(stream.monitors, ", "), kMaxListedBytes));
}

}  // namespace

std::vector<v1::Event> Run::Inspect(Evidence& evidence) {
  CleanUp();
  const terms::TurnSpec& spec = context_.spec;
  const std::optional<Path> folder =
      LocateTranscript(context_.installation, context_.conversation);
  // With no response in this turn, the transcript's last is an earlier turn's.
  if (folder && stream().responses > 0) {
    evidence.transcript =
        ReadLastExchange(*folder, !spec.mcp_servers().empty());
  }
  std::vector<v1::Event> notices = translator_.ReleaseMessage(
      evidence.transcript ? absl::string_view(evidence.transcript->answer)
                          : "");
  if (LeftBackgroundWork(evidence.errors)) {
    notices.push_back(events::NoticeEvent(v1::NOTICE_KIND_BACKGROUND_KILLED,
                                          DescribeKilledWork(stream())));
  }
  return notices;
}

}  // namespace grokd::grok
