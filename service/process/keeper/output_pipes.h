#ifndef SERVICE_PROCESS_KEEPER_OUTPUT_PIPES_H_
#define SERVICE_PROCESS_KEEPER_OUTPUT_PIPES_H_

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>

#include "service/base/fd.h"

namespace grokd::process {

// The pipes that a job writes to. It does not write to the files themselves,
// which it would empty by opening /dev/stdout, and could fill without limit.
class OutputPipes {
 public:
  // Gets at most kMaxWriteBytes at a time.
  using Sink = std::function<void(size_t stream, std::string_view bytes)>;

  // Makes this process's standard output and error into the pipes.
  explicit OutputPipes(Sink sink);

  // What to wait for; -1 where there is nothing.
  std::array<int, 2> descriptors() const;

  // Moves some of what is in the pipes to the sink, or all of it.
  void Pump();
  void Drain() { Pump(); }

 private:
  void Pump(size_t stream);

  Sink sink_;
  std::array<Fd, 2> pipes_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_OUTPUT_PIPES_H_
