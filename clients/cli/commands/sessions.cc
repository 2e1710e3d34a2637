// grokctl status, sessions, turns, fork and delete.

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/approval_prompt.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/turn_options.h"
#include "clients/cli/context.h"
#include "clients/cli/ids.h"
#include "clients/cli/options.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/table.h"
#include "clients/cli/output/terms_text.h"
#include "clients/cli/output/turn_text.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

constexpr size_t kMaxGistBytes = 200;

// How long ago for a person, and RFC 3339 for a program.
std::string When(const Context& context,
                 const google::protobuf::Timestamp& time) {
  if (context.is_interactive()) return FormatAge(FromProto(time));
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", FromProto(time),
                          absl::UTCTimeZone());
}

std::string Tokens(const Context& context, const v1::Usage& usage) {
  return context.is_interactive() ? FormatCount(usage.total_tokens())
                                  : absl::StrCat(usage.total_tokens());
}

// The start of a turn's error or answer.
std::string Gist(const v1::Turn& turn) {
  const std::string& text =
      turn.has_error() ? turn.error().message() : turn.result();
  return absl::StrCat(Head(text, kMaxGistBytes),
                      text.size() > kMaxGistBytes ? "…" : "");
}

std::string Labels(const v1::Session& session) {
  const std::map<std::string, std::string> sorted(session.labels().begin(),
                                                  session.labels().end());
  return absl::StrJoin(sorted, ", ", absl::PairFormatter("="));
}

class ShowStatus final : public SessionAction {
  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    ASSIGN_OR_RETURN(const v1::StatusResponse status,
                     client.Status(session_id));
    if (context.json()) {
      context.PrintJson(status);
      return Exit::kOk;
    }
    const v1::Session& session = status.session();
    const v1::Turn& last = status.last_turn();
    std::string turns = absl::StrCat(session.num_turns());
    if (session.queued_turns() > 0) {
      absl::StrAppend(&turns, " (", session.queued_turns(), " queued)");
    }
    std::vector<std::pair<std::string, Cell>> facts = {
        {"Session", {session.session_id(), Style::kBold}},
        {"State", StateCell(session.state())},
        {"Host", session.host()},
        {"Directory", session.cwd()},
        {"Model", session.model()},
        {"Labels", Labels(session)},
        {"Fork of", session.forked_from()},
        {"Turns", turns},
        {"Usage", DescribeUsage(session.usage())},
        {"Created", When(context, session.create_time())},
        {"Updated", When(context, session.update_time())},
        {"Last turn", DescribeElapsed(last)},
        {last.has_error() ? "Error" : "Answer", Gist(last)}};
    std::ranges::move(DescribeTerms(session.terms()),
                      std::back_inserter(facts));
    facts.emplace_back("Approved",
                       absl::StrJoin(session.approved_tools(), ", "));
    PrintFacts(context.out(), facts);
    for (const v1::Approval& approval : status.pending_approvals()) {
      context.out().Line(
          absl::StrCat("Needs approval: ", approval.approval_id(), " ",
                       DescribeApproval(approval)),
          Style::kYellow);
      context.out().Line(DescribeAnswers(session_id, approval), Style::kDim);
    }
    return Exit::kOk;
  }
};

class ListSessions final : public Action {
 public:
  std::vector<Option> Options() override {
    using Request = v1::ListSessionsRequest;
    return {
        Field("--state", "STATE", request_, Request::kStateFieldNumber, "Only"),
        Field("-l,--label", "KEY=VALUE", request_, Request::kLabelsFieldNumber,
              "Only with this label (repeatable)"),
        Text("-C,--cwd", "DIR", directory_, "Only in this directory"),
        Count("-n,--limit", limit_, "Only the newest N")};
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    if (!directory_.empty()) {
      ASSIGN_OR_RETURN(*request_.mutable_cwd(), AbsoluteDirectory(directory_));
    }
    request_.set_page_size(limit_);
    v1::ListSessionsResponse all;
    RETURN_IF_ERROR(client.ForEachSession(request_, [&](v1::Session session) {
      *all.add_sessions() = std::move(session);
      return all.sessions_size() != limit_;
    }));
    if (context.json()) {
      context.PrintJson(all);
    } else if (all.sessions().empty() && context.is_interactive()) {
      context.out().Line("No sessions.");
    } else {
      Print(context, all);
    }
    return Exit::kOk;
  }

 private:
  static void Print(Context& context, const v1::ListSessionsResponse& all) {
    std::vector<Row> rows;
    for (const v1::Session& session : all.sessions()) {
      const std::string& id = session.session_id();
      rows.push_back({context.is_interactive() ? ShortId(id) : id,
                      StateCell(session.state()),
                      absl::StrCat(session.num_turns()),
                      Tokens(context, session.usage()),
                      When(context, session.update_time()), session.cwd()});
    }
    PrintTable(context.out(),
               {"SESSION", "STATE", "TURNS", "TOKENS", "UPDATED", "DIRECTORY"},
               std::move(rows));
  }

  v1::ListSessionsRequest request_;
  std::string directory_;
  int limit_ = 0;
};

class ListTurns final : public SessionAction {
  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    v1::ListTurnsRequest request;
    request.set_session_id(session_id);
    v1::ListTurnsResponse all;
    RETURN_IF_ERROR(client.ForEachTurn(request, [&](v1::Turn turn) {
      *all.add_turns() = std::move(turn);
      return true;
    }));
    if (context.json()) {
      context.PrintJson(all);
      return Exit::kOk;
    }
    std::vector<Row> rows;
    for (const v1::Turn& turn : all.turns()) {
      rows.push_back({absl::StrCat(turn.turn()), StateCell(turn.state()),
                      When(context, turn.create_time()), DescribeElapsed(turn),
                      Tokens(context, turn.usage()), Gist(turn)});
    }
    PrintTable(context.out(),
               {"TURN", "STATE", "ASKED", "TIME", "TOKENS", "RESULT"},
               std::move(rows));
    return Exit::kOk;
  }
};

class Fork final : public SessionAction {
  std::vector<Option> MoreOptions() override {
    return {Text("NAME", "", *request_.mutable_new_session_id(),
                 "A name for the copy")};
  }

  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    request_.set_session_id(session_id);
    ASSIGN_OR_RETURN(const v1::Session copy, client.ForkSession(request_));
    if (context.json()) {
      context.PrintJson(copy);
    } else {
      context.out().Line(copy.session_id());
    }
    return Exit::kOk;
  }

  v1::ForkSessionRequest request_;
};

class Delete final : public SessionAction {
  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    RETURN_IF_ERROR(client.DeleteSession(session_id));
    context.out().Line(context.json()
                           ? JsonObject({{"session_id", Quoted(session_id)}})
                           : absl::StrCat("Deleted ", session_id, "."));
    return Exit::kOk;
  }
};

}  // namespace

std::vector<Command> SessionCommands() {
  return {
      {"status",
       "Show a session",
       {"grokctl status 3fa2", "grokctl status nightly --json"},
       Make<ShowStatus>},
      {"sessions",
       "List sessions, newest first",
       {"grokctl sessions -C . -n 10",
        "grokctl sessions --state running --label team=web"},
       Make<ListSessions>},
      {"turns",
       "List a session's turns",
       {"grokctl turns 3fa2"},
       Make<ListTurns>},
      {"fork",
       "Copy a conversation to a new session",
       {"grokctl fork 3fa2 second-try"},
       Make<Fork>},
      {"delete",
       "Delete a session and its history",
       {"grokctl delete 3fa2"},
       Make<Delete>},
  };
}

}  // namespace grokd::cli
