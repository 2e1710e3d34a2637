#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/store/tables/queue_table.h"
#include "service/store/tables/session_table.h"
#include "service/store/tables/turn_table.h"
#include "tests/store/databases.h"
#include "tests/support/messages.h"
#include "tests/support/random.h"

namespace grokd::store {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Queue : public OnEachDatabase {
 protected:
  // The prompt carries the caller's name.
  void Add(TurnKey key, const std::string& caller) {
    terms::TurnSpec spec;
    spec.set_prompt(caller);
    Write([&](Transaction& transaction) {
      AddQueued(transaction, key, caller, spec);
    });
  }

  // Returns the turn as "SESSION.NUMBER".
  std::string StartNext() {
    const std::optional<TurnKey> next = Read(NextToStart);
    if (!next) return "none";
    Write([&](Transaction& transaction) {
      AddRunning(transaction, *next, TakeQueued(transaction, *next).prompt(),
                 {});
    });
    return absl::StrCat(next->session, ".", next->number);
  }

  void End(SessionKey session) {
    Write(
        [&](Transaction& transaction) { RemoveRunning(transaction, session); });
  }
};

ON_BOTH_DATABASES(Queue);

TEST_P(Queue, RunsASessionsTurnsInOrderAndOneAtATime) {
  Add({1, 1}, "a");
  Add({1, 2}, "b");
  EXPECT_EQ(StartNext(), "1.1");
  EXPECT_EQ(StartNext(), "none");
  End(1);
  Reopen();
  EXPECT_EQ(StartNext(), "1.2");
  EXPECT_TRUE(Read(HasUnfinishedTurn));
  End(1);
  EXPECT_FALSE(Read(HasUnfinishedTurn));
}

TEST_P(Queue, SendsASessionThatHasHadItsGoToTheBack) {
  for (const TurnKey key : {TurnKey{1, 1}, {1, 2}, {1, 3}, {2, 1}, {2, 2}}) {
    Add(key, "a");
  }
  for (const std::string expected : {"1.1", "2.1", "1.2", "2.2", "1.3"}) {
    EXPECT_EQ(StartNext(), expected);
    End(std::stoi(expected));
  }
}

TEST_P(Queue, PrefersTheCallerWhoHasTheFewestRunning) {
  for (const SessionKey session : {1, 2, 3}) Add({session, 1}, "batch");
  for (const SessionKey session : {8, 9}) Add({session, 1}, "chat");
  for (const char* expected : {"1.1", "8.1", "2.1", "9.1", "3.1", "none"}) {
    EXPECT_EQ(StartNext(), expected);
  }
}

TEST_P(Queue, PassesOverASessionWhoseOnlyTurnWasWithdrawn) {
  Add({1, 1}, "a");
  Add({2, 1}, "a");
  Write([](Transaction& transaction) { TakeQueued(transaction, {1, 1}); });
  EXPECT_EQ(Read(CountQueued), 1);
  EXPECT_EQ(StartNext(), "2.1");
}

class Sessions : public OnEachDatabase {
 protected:
  SessionRow Save(const std::string& text, const std::string& team = "") {
    SessionRow row{.session = FromText<v1::Session>(text)};
    Write([&](Transaction& transaction) {
      SaveSession(transaction, row);
      SetLabel(transaction, row, "team", "old");
      SetLabel(transaction, row, "team", team);
      SaveSession(transaction, row);
    });
    return row;
  }

  std::string List(const SessionFilter& filter, SessionKey before = INT64_MAX) {
    std::string names;
    EXPECT_OK(TryRead([&](Snapshot& snapshot) {
      ScanSessions(snapshot, filter, before,
                   [&](const SessionRow& row, const auto& /*terms*/) {
                     absl::StrAppend(&names, names.empty() ? "" : " ",
                                     row.session.session_id());
                     return true;
                   });
    }));
    return names;
  }
};

ON_BOTH_DATABASES(Sessions);

TEST_P(Sessions, AreListedNewestFirstByEveryFilter) {
  Save("session_id: 'pr-1' cwd: '/a' state: TURN_STATE_FAILED", "x");
  Save("session_id: 'pr-é' cwd: '/a/b'", "x");
  const SessionRow last = Save("session_id: 'PR%' cwd: '/a'", "y");
  EXPECT_EQ(List({}), "PR% pr-é pr-1");
  EXPECT_EQ(List({}, last.key), "pr-é pr-1");
  EXPECT_EQ(List({.state = v1::TURN_STATE_FAILED}), "pr-1");
  EXPECT_EQ(List({.cwd = "/a"}), "PR% pr-1");
  EXPECT_EQ(List({.id_prefix = "pr"}), "pr-é pr-1");
  EXPECT_EQ(List({.id_prefix = "%"}), "");
  EXPECT_EQ(List({.labels = {{"team", "x"}}}), "pr-é pr-1");
  EXPECT_EQ(List({.labels = {{"team", "old"}}}), "");
  EXPECT_EQ(List({.labels = {{"team", "x"}, {"other", ""}}}), "");
  EXPECT_EQ(List({.cwd = "/a", .id_prefix = "p", .labels = {{"team", "x"}}}),
            "pr-1");
}

TEST_P(Sessions, AreFoundByTextThatHasANulAndByTheLongestPath) {
  Random random(1);
  std::string cwd = "/";
  while (cwd.size() < 4090) cwd += static_cast<char>('a' + random.Below(26));
  const std::string team("a\0?'", 4);
  Save("session_id: 'one' cwd: '" + cwd + "1'", team);
  Save("session_id: 'two' cwd: '" + cwd + "2'", "a");
  EXPECT_EQ(List({.cwd = cwd + "1"}), "one");
  EXPECT_EQ(List({.labels = {{"team", team}}}), "one");
  EXPECT_FALSE(Read(FindSession, std::string("one\0", 4)).has_value());
}

TEST_P(Sessions, AreScannedWholeOrInPartHoweverManyThereAre) {
  constexpr int kCount = 700;
  Write([&](Transaction& transaction) {
    for (int i = 0; i < kCount; ++i) {
      SessionRow row;
      row.session.set_session_id(absl::StrCat(i));
      SaveSession(transaction, row);
    }
    for (const int wanted : {1, 9, 10, kCount, kCount + 1}) {
      int seen = 0;
      ScanSessions(transaction, {}, INT64_MAX,
                   [&](const SessionRow& row, const auto& /*terms*/) {
                     EXPECT_EQ(
                         GetSession(transaction, row.key).session.session_id(),
                         absl::StrCat(kCount - ++seen));
                     return seen < wanted;
                   });
      EXPECT_EQ(seen, std::min(wanted, kCount));
    }
  });
}

TEST_P(Sessions, FreeTheirNameButNeverTheirKey) {
  const SessionRow first = Save("session_id: 's'");
  Write([&](Transaction& transaction) { DiscardSession(transaction, first); });
  Reopen();
  EXPECT_GT(Save("session_id: 's'").key, first.key);
  EXPECT_THAT(Read(ListDiscarded),
              ElementsAre(testing::Field(&SessionRow::key, first.key)));
}

TEST_P(Sessions, KeepARequestIdExactlyAsLongAsItsTurn) {
  Write([](Transaction& transaction) {
    for (const char* text :
         {"turn: 1 request_id: 'old' end_time { seconds: 10 }",
          "turn: 2 request_id: 'new' end_time { seconds: 30 }", "turn: 3",
          "turn: 4"}) {
      InsertTurn(transaction, 1, FromText<v1::Turn>(text), "print");
      UpdateTurn(transaction, 1, FromText<v1::Turn>(text));
    }
    EXPECT_THAT(
        DeleteTurnsEndedBefore(transaction, absl::FromUnixSeconds(20), 9),
        ElementsAre(1));
  });
  EXPECT_FALSE(Read(FindTurnByRequest, "old").has_value());
  EXPECT_FALSE(Read(FindTurnByRequest, "").has_value());
  EXPECT_EQ(Read(FindTurnByRequest, "new").value().fingerprint, "print");
  EXPECT_TRUE(Read(FindTurn, TurnKey{1, 3}).has_value());
}

}  // namespace
}  // namespace grokd::store
