#include "clients/cli/output/turn_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "clients/cli/ids.h"
#include "clients/cli/output/format.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

struct Look {
  const char* mark;
  Style style;
};

Look LookOf(v1::TurnState state) {
  switch (state) {
    case v1::TURN_STATE_SUCCEEDED:
      return {"✓", Style::kGreen};
    case v1::TURN_STATE_FAILED:
      return {"✗", Style::kRed};
    case v1::TURN_STATE_STOPPED:
      return {"■", Style::kYellow};
    default:
      return {"…", Style::kCyan};
  }
}

}  // namespace

Cell StateCell(v1::TurnState state) {
  if (state == v1::TURN_STATE_UNSPECIFIED) return {"new", Style::kDim};
  return {EnumName(state), LookOf(state).style};
}

std::string DescribeUsage(const v1::Usage& usage) {
  if (usage.total_tokens() == 0) return "";
  std::string text =
      absl::StrCat(usage.incomplete() ? "at least " : "",
                   FormatCount(usage.total_tokens() - usage.output_tokens()),
                   " tokens in, ", FormatCount(usage.output_tokens()), " out");
  if (usage.has_cost_usd()) {
    const int decimals = usage.cost_usd() < 1 ? 4 : 2;
    absl::StrAppendFormat(&text, ", $%.*f", decimals, usage.cost_usd());
  }
  return text;
}

std::string DescribeElapsed(const v1::Turn& turn) {
  if (!turn.has_start_time()) return "";
  const absl::Time end =
      turn.has_end_time() ? FromProto(turn.end_time()) : absl::Now();
  return FormatElapsed(end - FromProto(turn.start_time()));
}

bool AwaitsJobs(const v1::Turn& turn) {
  return turn.state() == v1::TURN_STATE_SUCCEEDED &&
         !turn.pending_jobs().empty();
}

bool TellsOfLostWork(const v1::Notice& notice) {
  return notice.kind() == v1::NOTICE_KIND_BACKGROUND_KILLED ||
         notice.kind() == v1::NOTICE_KIND_WAKE_UP_DROPPED;
}

void PrintSummary(Output& out, const v1::Turn& turn) {
  const Look look = LookOf(turn.state());
  if (AwaitsJobs(turn)) {
    out.Print("… " + Plural(turn.pending_jobs_size(), "job") + " pending",
              Style::kCyan);
  } else {
    out.Print(absl::StrCat(look.mark, " ", EnumName(turn.state())), look.style);
  }
  std::string facts;
  for (const std::string& fact :
       {DescribeElapsed(turn), DescribeUsage(turn.usage()),
        absl::StrCat("session ", ShortId(turn.session_id()), ", turn ",
                     turn.turn())}) {
    if (!fact.empty()) absl::StrAppend(&facts, " · ", fact);
  }
  out.Line(facts, Style::kDim);
}

}  // namespace grokd::cli
