#include "tests/support/fake_supervisor.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "service/base/text.h"

namespace grokd {
namespace {

using enum process::Exit::Kind;

template <typename Record>
void WriteRecord(const Path& path, const Record& record) {
  std::ofstream(path).write(reinterpret_cast<const char*>(&record),
                            sizeof record);
}

}  // namespace

void FakeCli::Say(const std::string& line) {
  absl::StrAppend(&output_, line, "\n");
  NotifyLater();
}

void FakeCli::Exit(process::Exit exit) {
  if (!exit_) exit_ = exit;
  NotifyLater();
}

void FakeCli::Answer(const std::string& text) {
  if (command.is_interactive) {
    Say(R"({"id":"prompt","result":{"stopReason":"end_turn"}})");
    return;
  }
  Say(R"({"type":"available_commands","tools":["grep"]})");
  Say(absl::Substitute(R"({"type":"text","data":$0})", JsonString(text)));
  Say(absl::Substitute(
      R"({"type":"end","stopReason":"end_turn","structuredOutput":$0})",
      text.starts_with('{') ? text : "null"));
  Exit();
}

void FakeCli::AskToRun(int id, const std::string& shell_command) {
  Say(absl::Substitute(
      R"({"id":$0,"method":"session/request_permission","params":{)"
      R"("toolCall":{"toolCallId":"c$0","kind":"execute","rawInput":)"
      R"({"command":$1}},"options":[{"optionId":"yes","kind":"allow_once"},)"
      R"({"optionId":"no","kind":"reject_once"}]}})",
      id, JsonString(shell_command)));
}

bool FakeCli::HasArgument(const std::string& argument) const {
  return std::ranges::count(command.argv, argument) > 0;
}

bool FakeCli::HasHeard(const std::string& text) const {
  return absl::StrContains(input, text);
}

absl::string_view FakeCli::Read() {
  last_read_ = output_.substr(std::exchange(bytes_read_, std::ssize(output_)));
  return last_read_;
}

void FakeCli::Write(const std::string& key, absl::string_view bytes) {
  if (!keys_.insert(key).second) return;
  absl::StrAppend(&input, bytes);
  if (absl::StrContains(bytes, R"("method":"session/prompt")")) {
    ++prompts;
  } else if (absl::StartsWith(bytes, R"({"id":")")) {
    Say(R"({"id":"set up","result":{}})");
  }
}

void FakeCli::SaveNote(std::string note, int64_t stored_bytes) {
  handover_.note = std::move(note);
  stored_bytes_ = stored_bytes;
}

void FakeCli::End(Reach /*reach*/) {
  Exit({kSignaled, SIGTERM, /*was_cut_short=*/true});
}

void FakeCli::NotifyLater() {
  loop_.Post([self = shared_from_this()] { self->changed_.Notify(); });
}

FakeJob::FakeJob(process::Command command, Path folder)
    : command(std::move(command)), folder_(std::move(folder)) {
  std::filesystem::create_directories(folder_);
  WriteRecord(folder_ / process::kProgressFile, process::Progress{.pid = 1});
}

void FakeJob::Exit(int code, process::JobExit::Cause cause) {
  if (gone_.is_set()) return;
  WriteRecord(folder_ / process::kExitFile,
              process::JobExit{{kExited, code}, cause});
  gone_.Set();
}

absl::StatusOr<std::shared_ptr<process::Child>> FakeSupervisor::Start(
    const process::Command& command, process::Handover handover) {
  auto cli = std::make_shared<FakeCli>(loop_, command, std::move(handover));
  if (cli->HasArgument("--version") || cli->HasArgument("delete")) {
    cli->Exit();
  } else if (!obstacle.ok()) {
    ++refusals;
    return obstacle;
  } else {
    clis.push_back(cli);
  }
  return cli;
}

Task<std::vector<std::shared_ptr<process::Child>>> FakeSupervisor::Reattach() {
  std::vector<std::shared_ptr<process::Child>> found;
  for (const std::shared_ptr<FakeCli>& cli : clis) {
    if (cli->is_released) continue;
    cli->Rewind();
    found.push_back(cli);
  }
  co_return found;
}

absl::StatusOr<std::shared_ptr<process::Detached>>
FakeSupervisor::StartDetached(const process::Command& command,
                              const Path& folder, absl::Duration /*timeout*/) {
  return jobs[folder.filename()] = std::make_shared<FakeJob>(command, folder);
}

absl::StatusOr<std::shared_ptr<process::Detached>> FakeSupervisor::Adopt(
    const Path& folder) {
  std::shared_ptr<FakeJob>& job = jobs[folder.filename()];
  if (job == nullptr) {
    job = std::make_shared<FakeJob>(process::Command(), folder);
    job->gone().Set();
  }
  return job;
}

}  // namespace grokd
