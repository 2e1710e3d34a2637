#include "service/process/keeper/output_pipes.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <utility>

#include "service/process/job_folder.h"

namespace grokd::process {
namespace {

constexpr int kPipeBytes = kMaxWriteBytes;

// Linux gives each user 64 MiB of pipes, and past that makes all new ones tiny.
// A job takes large pipes only if there would still be room for this many.
constexpr size_t kSparePipes = 14;

// A writer that never pauses must not keep the keeper from its other work.
constexpr int kMaxMeasurements = 1000;

constexpr int kMaxPauses = 20;
constexpr int kPauseMicroseconds = 20;

constexpr size_t kMinBulkPages = 16;
// A pause that lets a flood of output gather, as large reads cost less.
constexpr int kFloodMicroseconds = 50;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    reader = Fd(ends[0]);
    writer = Fd(ends[1]);
  }

  bool Enlarge() const {
    return fcntl(reader.get(), F_SETPIPE_SZ, kPipeBytes) > 0;
  }

  Fd reader;
  Fd writer;
};

// Asks for the shortest time slice. From Linux 6.12 that lets this process run
// as soon as there is output, before the writer can fill its pipe, though it
// gets no more CPU. Its children do not inherit the slice.
void AskToWakePromptly() {
  // The kernel's sched_attr, which older C libraries do not declare.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_nanoseconds, deadline, period;
  } attributes{};
  constexpr uint64_t kResetOnFork = 1;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER || attributes.nice < 0) {
    return;
  }
  attributes.flags = kResetOnFork;
  attributes.slice_nanoseconds = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

char* Buffer(size_t stream) {
  static std::array<std::array<char, kMaxWriteBytes>, 2> buffers;
  return buffers[stream].data();
}

}  // namespace

OutputPipes::OutputPipes(Sink sink)
    : sink_(std::move(sink)), page_bytes_(sysconf(_SC_PAGESIZE)) {
  sigset_t used;
  sigemptyset(&used);
  sigaddset(&used, SIGRTMIN);
  sigaddset(&used, SIGIO);  // Sent instead if the queue is full.
  sigprocmask(SIG_BLOCK, &used, nullptr);
  signals_ = Fd(signalfd(-1, &used, SFD_CLOEXEC | SFD_NONBLOCK));
  AskToWakePromptly();

  std::array<Pipe, 2> pipes;
  const std::array<Pipe, kSparePipes> spares;
  const bool has_room = std::ranges::all_of(spares, &Pipe::Enlarge);
  for (const size_t stream : {0, 1}) {
    Pipe& pipe = pipes[stream];
    const int reader = pipe.reader.get();
    if (reader < 0) _exit(1);
    // Each packet takes a page, so a small pipe would hold only 16 writes.
    if (has_room && pipe.Enlarge()) writer_flags_[stream] = O_DIRECT;
    fcntl(pipe.writer.get(), F_SETFL, writer_flags_[stream]);
    capacity_[stream] = fcntl(reader, F_GETPIPE_SZ) / page_bytes_;
    fcntl(reader, F_SETOWN, getpid());
    fcntl(reader, F_SETSIG, SIGRTMIN);
    fcntl(reader, F_SETFL, O_NONBLOCK | O_ASYNC);
    dup2(pipe.writer.get(), stream == 0 ? STDOUT_FILENO : STDERR_FILENO);
    pipes_[stream] = std::move(pipe.reader);
    writers_[stream] = std::move(pipe.writer);
  }
}

std::array<int, 2> OutputPipes::descriptors() const {
  return {pipes_[0].get(), pipes_[1].get()};
}

void OutputPipes::Pump() {
  // Node.js makes its output non-blocking, and at exit drops what did not fit.
  // Few packets fit, so it is made to wait for room as other programs do.
  for (const size_t stream : {0, 1}) {
    fcntl(writers_[stream].get(), F_SETFL, writer_flags_[stream]);
  }
  if (std::exchange(is_outrunning_flood_, false)) usleep(kFloodMicroseconds);
  WriteSignals signals;
  Sizes sizes = Measure(signals);
  if (sizes == Sizes{}) return;
  if (PumpBulk(sizes, signals)) return;
  // An extra signal and a late one would hide each other. So where there may be
  // an extra one, the writer is given time to pause or to fill its pipe.
  for (int pauses = 0; pauses < kMaxPauses && MayHaveWaited(signals);
       ++pauses) {
    usleep(kPauseMicroseconds);
    if (!ReadSignals(signals)) break;
    sizes = Measure(signals);
  }
  const std::array<PipeContents, 2> contents = {ReadPackets(0, sizes[0]),
                                                ReadPackets(1, sizes[1])};
  for (const auto& [stream, bytes] :
       OrderWrites(contents, std::move(signals), page_bytes_, is_signal_due_)) {
    sink_(stream, bytes);
  }
}

bool OutputPipes::PumpBulk(const Sizes& sizes, const WriteSignals& signals) {
  const size_t stream = sizes[0] > 0 ? 0 : 1;
  const size_t pages = sizes[stream] / page_bytes_;
  if (sizes[1 - stream] > 0 || pages < kMinBulkPages ||
      pages + 1 < signals.size()) {
    return false;
  }
  last_taken_ = {};
  last_taken_[stream] = pages;
  is_outrunning_flood_ = pages < capacity_[stream] / 2;
  sink_(stream, ReadBytes(stream, sizes[stream]));
  return true;
}

bool OutputPipes::MayHaveWaited(const WriteSignals& signals) const {
  const auto may_have_filled = [&](size_t stream) {
    const size_t writes = std::ranges::count(signals, stream);
    return writes > 0 && writes + last_taken_[stream] >= capacity_[stream];
  };
  return may_have_filled(0) || may_have_filled(1);
}

OutputPipes::Sizes OutputPipes::Measure(WriteSignals& signals) {
  ReadSignals(signals);
  Sizes sizes{};
  for (int tries = 0; tries < kMaxMeasurements; ++tries) {
    for (const size_t stream : {0, 1}) {
      int size = 0;
      ioctl(pipes_[stream].get(), FIONREAD, &size);
      sizes[stream] = std::min(size, kPipeBytes);
    }
    if (!ReadSignals(signals)) break;
  }
  return sizes;
}

bool OutputPipes::ReadSignals(WriteSignals& signals) {
  std::array<signalfd_siginfo, 64> infos;
  bool has_read = false;
  for (int reads = 0; reads < kMaxMeasurements; ++reads) {
    const ssize_t size = read(signals_.get(), infos.data(), sizeof infos);
    if (size <= 0) break;
    has_read = true;
    for (size_t i = 0; i < size / sizeof infos[0]; ++i) {
      if (infos[i].ssi_code != POLL_IN) continue;
      const uint8_t stream = infos[i].ssi_fd == pipes_[0].get() ? 0 : 1;
      if (!std::exchange(is_signal_due_[stream], false)) {
        signals.push_back(stream);
      }
    }
    if (size < ssize_t{sizeof infos}) break;
  }
  return has_read;
}

std::string_view OutputPipes::ReadBytes(size_t stream, size_t size) {
  const int pipe = pipes_[stream].get();
  // Unlike read, vmsplice does not stop at the end of a packet.
  const iovec room{Buffer(stream), size};
  ssize_t count = vmsplice(pipe, &room, 1, SPLICE_F_NONBLOCK);
  if (count > 0) return {Buffer(stream), static_cast<size_t>(count)};
  // Some containers forbid it.
  size_t done = 0;
  while (done < size &&
         (count = read(pipe, Buffer(stream) + done, size - done)) > 0) {
    done += count;
  }
  return {Buffer(stream), done};
}

// The packets are first moved to another pipe, all at once. If they were read
// one by one, a waiting writer would fill each free place and signal again.
PipeContents OutputPipes::ReadPackets(size_t stream, size_t size) {
  const size_t capacity = capacity_[stream];
  PipeContents contents{
      .capacity = capacity,
      .earlier_room = capacity - std::min(capacity, last_taken_[stream])};
  last_taken_[stream] = 0;
  if (size == 0) return contents;
  const Pipe aside;
  aside.Enlarge();
  size_t done = 0;
  while (done < size) {
    const ssize_t moved = splice(pipes_[stream].get(), nullptr,
                                 aside.writer.get(), nullptr, size - done, 0);
    const int source = moved > 0 ? aside.reader.get() : pipes_[stream].get();
    const size_t end = moved > 0 ? done + moved : size;
    while (done < end) {
      const ssize_t count = read(source, Buffer(stream) + done, end - done);
      if (count <= 0) break;
      contents.packet_ends.push_back(done += count);
    }
    if (done < end) break;
  }
  contents.bytes = {Buffer(stream), done};
  last_taken_[stream] = contents.packet_ends.size();
  return contents;
}

}  // namespace grokd::process
