#ifndef SERVICE_PROCESS_KEEPER_OUTPUT_PIPES_H_
#define SERVICE_PROCESS_KEEPER_OUTPUT_PIPES_H_

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>

#include "service/base/fd.h"
#include "service/process/keeper/write_order.h"

namespace grokd::process {

// The pipes that a job writes to. It does not write to the files themselves,
// which it would empty by opening /dev/stdout, and could fill without limit.
//
// The sink gets the two streams in the order in which they were written: see
// write_order.h. That takes SIGRTMIN and SIGIO, which the constructor blocks.
// So a process can have only one of these, and must itself be the one to pump
// it.
class OutputPipes {
 public:
  // Gets at most kMaxWriteBytes at a time.
  using Sink = std::function<void(size_t stream, std::string_view bytes)>;

  // Makes this process's standard output and error into the pipes.
  explicit OutputPipes(Sink sink);

  // What to wait for. They never report an end of file.
  std::array<int, 2> descriptors() const;

  // Moves what is in the pipes to the sink.
  void Pump();
  // The same, once the writers have gone.
  void Drain() { Pump(); }

 private:
  using Sizes = std::array<size_t, 2>;

  // How many bytes are in each pipe, and the signals of the writes up to then.
  Sizes Measure(WriteSignals& signals);
  // Returns whether there were any.
  bool ReadSignals(WriteSignals& signals);
  // Whether a writer may have had to wait for room since the last Measure.
  bool MayHaveWaited(const WriteSignals& signals) const;
  // The fast way, for many large writes to one stream. Returns whether it fits.
  bool PumpBulk(const Sizes& sizes, const WriteSignals& signals);

  // Each takes `size` bytes out of a pipe. Only the second finds the packets.
  std::string_view ReadBytes(size_t stream, size_t size);
  PipeContents ReadPackets(size_t stream, size_t size);

  Sink sink_;
  const size_t page_bytes_;
  std::array<Fd, 2> pipes_;
  // Kept open, since closing the last would signal as a write does.
  std::array<Fd, 2> writers_;
  std::array<int, 2> writer_flags_{};
  Fd signals_;
  Sizes capacity_{};  // In packets, as is the next.
  Sizes last_taken_{};
  std::array<bool, 2> is_signal_due_{};
  bool is_outrunning_flood_ = false;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_OUTPUT_PIPES_H_
