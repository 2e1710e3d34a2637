#ifndef TESTS_SUPPORT_WORLD_H_
#define TESTS_SUPPORT_WORLD_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "service/core.h"
#include "tests/support/await.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_supervisor.h"
#include "tests/support/messages.h"
#include "tests/support/scratch.h"
#include "tests/support/status.h"

namespace grokd {

// The service's core on a real store, with a fake clock and fake processes. Its
// loop runs only within these methods, so a test reads as straight-line code.
// Requests are in Protobuf's text format.
class World {
 public:
  // With no `database`, the store is a new SQLite one.
  explicit World(sessions::Policy policy = {},
                 std::unique_ptr<store::Database> database = nullptr);
  ~World();

  // Shuts the core down and makes another, on the same store and processes.
  void Restart();
  // The same, but running turns are left to the new core.
  void HandOver(absl::FunctionRef<void()> meanwhile = [] {});

  // Runs the loop until `condition` holds, and aborts if it does not come to.
  void RunUntil(absl::FunctionRef<bool()> condition);

  // Lets the work that is under way go as far as it can.
  void Settle();

  // Settles, lets time pass, and settles again.
  void Advance(absl::Duration duration);

  template <typename T>
  T Await(Task<T> task) {
    std::optional<T> result;
    loop.Spawn(KeepResult(std::move(task), result));
    RunUntil([&] { return result.has_value(); });
    return *std::move(result);
  }

  // A caller's turn, in the session "s" unless the request names another.
  absl::StatusOr<v1::Turn> Start(const std::string& request = "");
  absl::StatusOr<v1::StopResponse> Stop(const std::string& request = "");
  v1::StatusResponse Status(const std::string& session_id = "s");

  // A job that goes to the background at once, in the session "s".
  absl::StatusOr<v1::Job> StartJob(const std::string& request,
                                   const sessions::Requester& requester = {});

  // The CLI of the next turn to be launched, once it has its prompt.
  FakeCli& NextCli();

  // A turn as it is, or when it has ended. `number` 0 is the newest.
  v1::Turn Look(int number = 0, const std::string& session_id = "s");
  v1::Turn AwaitEnd(int number = 0, const std::string& session_id = "s");

  Scratch scratch;
  FakeClock clock;
  Loop loop{clock};
  FakeSupervisor supervisor{loop};
  std::unique_ptr<store::Store> store;
  std::optional<Core> core;

 private:
  void Open();
  void Close();

  const sessions::Policy policy_;
  events::EventLog events_{loop, *store};
  grok::Cli cli_;
  Flag stop_;
  size_t clis_seen_ = 0;
};

}  // namespace grokd

#endif  // TESTS_SUPPORT_WORLD_H_
