// Routing to a session's host, and taking over a host, on a real PostgreSQL.

#include "service/cluster/hosts.h"

#include "gmock/gmock.h"
#include "service/cluster/routing.h"
#include "service/store/sql/lease.h"
#include "tests/store/databases.h"
#include "tests/support/world.h"

namespace grokd::cluster {
namespace {

struct Host {
  Host(const store::PostgresUrl& url, const std::string& name)
      : lease(store::Lease::Take({url, name, name, absl::Minutes(1),
                                  [](const absl::Status&) {}})
                  .value()) {}

  absl::Status TakeOver(const std::string& source) {
    v1::MoveHostRequest request;
    request.set_source(source);
    const LocalHost local{*world.store, world.core->sessions,
                          world.core->ledger};
    return world.Await(MoveHere(local, request)).status();
  }

  // The host that a call on the session "s" is forwarded to, if any.
  std::string RouteCall() {
    const auto request = FromText<v1::StatusRequest>("session_id: 's'");
    const auto owner = world.Await(Route(*world.store, request)).value();
    return owner ? owner->name : "here";
  }

  std::unique_ptr<store::Lease> lease;
  World world{{}, store::OpenPostgres(*lease)};
};

class Hosts : public testing::Test {
 protected:
  const store::PostgresUrl url_ = store::FreshPostgres();
  std::optional<Host> one_{std::in_place, url_, "one"};
  Host two_{url_, "two"};
};

TEST_F(Hosts, LeaveASessionToItsOwner) {
  ASSERT_OK(one_->world.Start().status());
  EXPECT_EQ(one_->RouteCall(), "here");
  EXPECT_EQ(two_.RouteCall(), "one");
  EXPECT_TRUE(store::IsMisrouted(two_.world.Start().status()));
  EXPECT_FALSE(two_.TakeOver("one").ok());
}

TEST_F(Hosts, TakeOverQueuedTurnsOnTheirTermsAndFindJobsLost) {
  World& one = one_->world;
  const std::string shared = two_.world.scratch / "data";
  ASSERT_OK(one.Start("deny: 'Edit' cwd: '" + shared + "'").status());
  one.NextCli();
  ASSERT_OK(one.Start("if_busy: IF_BUSY_QUEUE").status());
  Flag never;
  const v1::Job job =
      one.StartJob("command: 'make' notify: NOTIFY_MANUAL").value();
  one_.reset();

  World& two = two_.world;
  ASSERT_OK(two_.TakeOver("one"));
  EXPECT_EQ(two_.RouteCall(), "here");
  EXPECT_TRUE(two.NextCli().HasArgument("--deny=Edit"));
  EXPECT_EQ(two.Await(two.core->jobs.Wait(job.job_id(), kNever, {}, never))
                .value()
                .state(),
            v1::JOB_STATE_LOST);
}

}  // namespace

}  // namespace grokd::cluster
