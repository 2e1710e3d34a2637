#include "service/process/keeper/output_pipes.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "service/process/job_folder.h"

namespace grokd::process {
namespace {

constexpr int64_t kDefaultPipeBytes = 64 << 10;

}  // namespace

OutputPipes::OutputPipes(Sink sink) : sink_(std::move(sink)) {
  for (size_t stream = 0; stream < pipes_.size(); ++stream) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) _exit(1);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pipes_[stream] = Fd(ends[0]);
    dup2(Fd(ends[1]).get(), stream == 0 ? STDOUT_FILENO : STDERR_FILENO);
  }
}

std::array<int, 2> OutputPipes::descriptors() const {
  return {pipes_[0].get(), pipes_[1].get()};
}

void OutputPipes::Pump() {
  for (size_t stream = 0; stream < pipes_.size(); ++stream) Pump(stream);
}

void OutputPipes::Pump(size_t stream) {
  Fd& pipe = pipes_[stream];
  if (!pipe.valid()) return;
  // Not splice, which would keep the job out of the pipe during each write.
  static std::array<char, kMaxWriteBytes> buffer;
  const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
  if (count == 0) pipe = Fd();
  if (count <= 0) return;
  if (count == kDefaultPipeBytes) {
    fcntl(pipe.get(), F_SETPIPE_SZ, static_cast<int>(kMaxWriteBytes));
  }
  sink_(stream, {buffer.data(), static_cast<size_t>(count)});
}

}  // namespace grokd::process
