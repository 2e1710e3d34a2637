#include "service/process/keeper/recorder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace grokd::process {
namespace {

constexpr const char* kDraftExitFile = "exit.new";

template <typename Record>
bool Overwrite(const Fd& file, const Record& record) {
  return pwrite(file.get(), &record, sizeof record, 0) == sizeof record;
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
  progress_.pid = pid;
  Overwrite(progress_file_, progress_);
}

void Recorder::Append(size_t stream, std::string_view bytes) {
  int64_t& total = progress_.output_bytes[stream];
  while (!bytes.empty()) {
    const Extent room = Locate(total, std::ssize(bytes));
    const ssize_t count =
        pwrite(files_[stream].get(), bytes.data(), room.size, room.position);
    if (count <= 0) break;
    total += count;
    bytes.remove_prefix(count);
  }
  Overwrite(progress_file_, progress_);
}

bool Recorder::Finish(const JobExit& exit) {
  return Overwrite(Create(kDraftExitFile), exit) &&
         renameat(folder_.get(), kDraftExitFile, folder_.get(), kExitFile) == 0;
}

Fd Recorder::Create(const char* name) const {
  return Fd(openat(folder_.get(), name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

}  // namespace grokd::process
