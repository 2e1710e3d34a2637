#include "tests/support/world.h"

#include <chrono>
#include <cstdlib>
#include <iostream>

#include "boost/asio/executor_work_guard.hpp"
#include "boost/asio/io_context.hpp"

namespace grokd {
namespace {

// Of real time. Only a test that fails waits this long.
constexpr absl::Duration kPatience = absl::Seconds(30);

// More steps through the store and the other threads than any change causes.
constexpr int kRoundsToSettle = 25;

grok::Installation InstallationIn(const Scratch& scratch) {
  scratch.Write("data/run/empty");
  return {.program = "/bin/true",
          .home = scratch / "grok",
          .data_dir = scratch / "data",
          .directories = {scratch / "workspaces", {}},
          .sandbox = {.state = scratch / "data/sandbox",
                      .backend = sandbox::Backend{sandbox::kBubblewrap,
                                                  "/usr/bin/bwrap"}}};
}

std::unique_ptr<store::Store> OpenStore(
    Loop& loop, const Scratch& scratch,
    std::unique_ptr<store::Database> database) {
  if (database == nullptr) database = store::OpenSqlite(scratch / "db").value();
  return std::make_unique<store::Store>(loop, std::move(database));
}

Task<> Shutdown(Core& core, Flag& stop) {
  stop.Set();
  co_await core.sessions.Drain(kNever, stop);
  core.running_jobs.Close();
}

}  // namespace

World::World(sessions::Policy policy, std::unique_ptr<store::Database> database)
    : store(OpenStore(loop, scratch, std::move(database))),
      policy_(std::move(policy)),
      cli_(loop, supervisor, InstallationIn(scratch)) {
  Open();
}

World::~World() { Close(); }

void World::Open() {
  const jobs::Machine machine{cli_.installation().Jobs(), scratch / "home",
                              [] { return process::Environment(); }};
  core.emplace(
      turns::Runtime{
          loop, *store, events_, supervisor, cli_, {.access = v1::ACCESS_FULL}},
      policy_, jobs::Limits{.max_running = 3, .max_wake_chain = 2}, machine);
  stop_.Clear();
  EXPECT_OK(Await(core->sessions.Recover()));
  EXPECT_OK(Await(core->jobs.Recover()));
  loop.Spawn(core->sessions.KeepQueueMoving());
  loop.Spawn(core->goals.KeepTime(stop_));
}

// A fake CLI would wait for ever for the time to cancel its turn to be up.
void World::Close() {
  Settle();
  const auto close = [&]() -> Task<> {
    loop.Spawn(Shutdown(*core, stop_));
    while (!core->running_jobs.closed().is_set()) {
      co_await loop.Offload([] { return true; });
      clock.Advance(absl::Milliseconds(100));
    }
  };
  loop.Run(close());
  core.reset();
}

void World::Restart() {
  Close();
  Open();
}

void World::HandOver(absl::FunctionRef<void()> meanwhile) {
  Settle();
  const auto leave = [&]() -> Task<> {
    stop_.Set();
    co_await core->sessions.HandOver();
    core->running_jobs.Close();
  };
  loop.Run(leave());
  core.reset();
  meanwhile();
  Open();
}

void World::RunUntil(absl::FunctionRef<bool()> condition) {
  const Deadline deadline = SystemClock().After(kPatience);
  const auto busy = boost::asio::make_work_guard(loop.context());
  while (!condition()) {
    if (SystemClock().HasPassed(deadline)) {
      std::cerr << "the condition did not come to hold\n";
      std::abort();
    }
    loop.context().restart();
    loop.context().run_one_for(std::chrono::milliseconds(1));
  }
}

void World::Settle() {
  const auto nothing = [](store::Snapshot&) { return absl::OkStatus(); };
  for (int round = 0; round < kRoundsToSettle; ++round) {
    EXPECT_OK(Await(store->Write(nothing)));
    EXPECT_OK(Await(store->Read(nothing)));
  }
}

void World::Advance(absl::Duration duration) {
  Settle();
  clock.Advance(duration);
  Settle();
}

absl::StatusOr<v1::Turn> World::Start(const std::string& request) {
  auto whole = FromText<v1::RunRequest>("session_id: 's' prompt: 'go'");
  whole.MergeFrom(FromText<v1::RunRequest>(request));
  return Await(core->sessions.Start(whole, {"local"}));
}

absl::StatusOr<v1::StopResponse> World::Stop(const std::string& request) {
  return Await(core->sessions.Stop(
      FromText<v1::StopRequest>("session_id: 's' " + request)));
}

v1::StatusResponse World::Status(const std::string& session_id) {
  v1::StatusRequest request;
  request.set_session_id(session_id);
  return Await(core->sessions.Status(request)).value();
}

absl::StatusOr<v1::Job> World::StartJob(const std::string& request,
                                        const sessions::Requester& requester) {
  const size_t launched = supervisor.jobs.size();
  std::optional<absl::StatusOr<v1::Job>> job;
  Flag never;
  loop.Spawn(KeepResult(
      core->jobs.Start(FromText<v1::StartJobRequest>(
                           "session_id: 's' yield_after {} " + request),
                       requester, never),
      job));
  RunUntil([&] { return job || supervisor.jobs.size() > launched; });
  Advance(absl::Milliseconds(1));  // The call polls for the job's pid.
  RunUntil([&] { return job.has_value(); });
  return *std::move(job);
}

FakeCli& World::NextCli() {
  const auto& clis = supervisor.clis;
  RunUntil([&] {
    return clis.size() > clis_seen_ && clis[clis_seen_]->prompts > 0;
  });
  return *clis[clis_seen_++];
}

v1::Turn World::Look(int number, const std::string& session_id) {
  Flag never;
  return Await(core->sessions.Wait(session_id, number, Deadline(), never))
      .value();
}

v1::Turn World::AwaitEnd(int number, const std::string& session_id) {
  Flag never;
  return Await(core->sessions.Wait(session_id, number, kNever, never)).value();
}

}  // namespace grokd
