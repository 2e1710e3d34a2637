// Processes that do only what a test tells them to.

#ifndef TESTS_SUPPORT_FAKE_SUPERVISOR_H_
#define TESTS_SUPPORT_FAKE_SUPERVISOR_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "service/async/loop.h"
#include "service/process/job_folder.h"
#include "service/process/supervisor.h"

namespace grokd {

// A CLI. In ACP it agrees to every call but the prompt by itself.
class FakeCli final : public process::Child,
                      public std::enable_shared_from_this<FakeCli> {
 public:
  FakeCli(Loop& loop, process::Command command, process::Handover handover)
      : command(std::move(command)),
        loop_(loop),
        handover_(std::move(handover)) {}

  void Say(const std::string& line);
  void Exit(process::Exit exit = {process::Exit::Kind::kExited});

  // Ends the turn as a success. A `text` that is a JSON object is its
  // structured output.
  void Answer(const std::string& text = "done");

  // In ACP: asks whether it may run a shell command.
  void AskToRun(int id, const std::string& shell_command);

  // Goes back to where the note is, as a keeper does for a new service.
  void Rewind() { bytes_read_ = stored_bytes_; }

  bool HasArgument(const std::string& argument) const;
  bool HasHeard(const std::string& text) const;

  absl::string_view Read() override;
  int64_t bytes_read() const override { return bytes_read_; }
  void Write(const std::string& key, absl::string_view bytes) override;
  bool HasWritten(const std::string& key) const override {
    return keys_.contains(key);
  }
  void SaveNote(std::string note, int64_t stored_bytes) override;
  const std::string& note() const override { return handover_.note; }
  void ResetOutputCount() override {}
  void DetachCommand(pid_t /*pid*/) override {}
  void End(Reach reach) override;
  void Release() override { is_released = true; }
  bool HasUnreadInput() const override { return !reads_input; }
  const Path& folder() const override { return handover_.folder; }
  bool was_abandoned() const override { return false; }
  std::vector<pid_t> ListProcesses() const override { return {}; }
  bool done() const override {
    return exit_ && bytes_read_ == std::ssize(output_);
  }
  const std::optional<process::Exit>& exit() const override { return exit_; }
  const std::string& errors() const override { return errors_; }
  Signal& changed() override { return changed_; }

  const process::Command command;
  std::string input = command.input;
  int prompts = command.is_interactive ? 0 : 1;
  bool reads_input = true;
  bool is_released = false;

 private:
  // From the loop, as a real process is heard of: never within a call to it.
  void NotifyLater();

  Loop& loop_;
  process::Handover handover_;
  std::set<std::string> keys_;
  std::string output_;
  int64_t bytes_read_ = 0;
  int64_t stored_bytes_ = 0;
  std::string last_read_;
  std::string errors_;
  std::optional<process::Exit> exit_;
  Signal changed_;
};

// A job's keeper. It writes a real folder.
class FakeJob final : public process::Detached {
 public:
  FakeJob(process::Command command, Path folder);

  void Exit(int code, process::JobExit::Cause cause = {});
  void Cancel() override { Exit(1, process::JobExit::Cause::kCancelled); }
  Flag& gone() override { return gone_; }

  const process::Command command;

 private:
  const Path folder_;
  Flag gone_;
};

class FakeSupervisor final : public process::Supervisor {
 public:
  explicit FakeSupervisor(Loop& loop) : loop_(loop) {}

  absl::StatusOr<std::shared_ptr<process::Child>> Start(
      const process::Command& command, process::Handover handover) override;
  Task<std::vector<std::shared_ptr<process::Child>>> Reattach() override;
  absl::StatusOr<std::shared_ptr<process::Detached>> StartDetached(
      const process::Command& command, const Path& folder,
      absl::Duration timeout) override;
  absl::StatusOr<std::shared_ptr<process::Detached>> Adopt(
      const Path& folder) override;

  // The CLIs of turns, in the order in which they were started.
  std::vector<std::shared_ptr<FakeCli>> clis;
  std::map<std::string, std::shared_ptr<FakeJob>> jobs;  // By id.
  absl::Status obstacle;  // What starting a turn's CLI fails with.
  int refusals = 0;       // How often it has.

 private:
  Loop& loop_;
};

}  // namespace grokd

#endif  // TESTS_SUPPORT_FAKE_SUPERVISOR_H_
