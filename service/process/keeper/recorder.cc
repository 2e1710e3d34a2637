#include "service/process/keeper/recorder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace grokd::process {
namespace {

constexpr const char* kDraftExitFile = "exit.new";

template <typename Record>
bool Overwrite(const Fd& file, const Record& record, int64_t position = 0) {
  return pwrite(file.get(), &record, sizeof record, position) == sizeof record;
}

}  // namespace

Recorder::Recorder(Fd folder)
    : folder_(std::move(folder)),
      files_{Create(kOutputFiles[0]), Create(kOutputFiles[1])},
      progress_file_(Create(kProgressFile)) {
  // Takes its block now, since the job may fill the disk.
  Overwrite(Create(kDraftExitFile), JobExit());
}

void Recorder::RecordPid(pid_t pid) {
  record_.progress.pid = pid;
  Overwrite(progress_file_, record_);
}

void Recorder::Append(size_t stream, std::string_view bytes) {
  if (std::exchange(last_stream_, stream) != stream) RecordSwitch();
  int64_t& total = record_.progress.output_bytes[stream];
  while (!bytes.empty()) {
    const Extent room = Locate(total, std::ssize(bytes));
    const ssize_t count =
        pwrite(files_[stream].get(), bytes.data(), room.size, room.position);
    if (count <= 0) break;
    total += count;
    bytes.remove_prefix(count);
  }
  Overwrite(progress_file_, record_);
}

bool Recorder::Finish(const JobExit& exit) {
  return Overwrite(Create(kDraftExitFile), exit) &&
         renameat(folder_.get(), kDraftExitFile, folder_.get(), kExitFile) == 0;
}

void Recorder::RecordSwitch() {
  if (!order_file_.valid()) order_file_ = Create(kOrderFile);
  if (Overwrite(order_file_, record_.progress.output_bytes,
                LocateSwitch(record_.switches))) {
    ++record_.switches;
  }
}

Fd Recorder::Create(const char* name) const {
  return Fd(openat(folder_.get(), name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

}  // namespace grokd::process
