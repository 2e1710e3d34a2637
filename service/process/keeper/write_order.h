// Working out the order of the writes to two pipes.
//
// A pipe in packet mode keeps each write apart, in packets of up to a page.
// With O_ASYNC each write also queues a signal that names its pipe, and one
// queue serves both pipes. So the packets give the sizes of the writes, and the
// signals their order. They do not quite pair off:
//
// - A write that finds its pipe full signals once more, before it waits.
// - A write is in its pipe a moment before its signal is in the queue.
// - Writes through a reopened /dev/stdout are not packets, and run together.

#ifndef SERVICE_PROCESS_KEEPER_WRITE_ORDER_H_
#define SERVICE_PROCESS_KEEPER_WRITE_ORDER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace grokd::process {

// All that one pipe held at some moment.
struct PipeContents {
  std::string_view bytes;
  std::vector<size_t> packet_ends;  // Offsets in `bytes`.
  size_t capacity = 0;              // How many packets fill the pipe.
  // How many of these packets fitted before the previous contents were removed.
  size_t earlier_room = 0;
};

// Bytes that were written to one stream, with none to the other in between.
struct Stretch {
  size_t stream = 0;
  std::string_view bytes;
};

// The stream that each signal named, oldest first.
using WriteSignals = std::vector<uint8_t>;

// Puts the contents of both pipes in the order in which they were written.
// Whatever the signals say, each byte is returned once, in its stream's order.
// Sets `is_signal_due` for a stream whose last write had yet to signal.
std::vector<Stretch> OrderWrites(const std::array<PipeContents, 2>& pipes,
                                 WriteSignals signals, size_t page_bytes,
                                 std::array<bool, 2>& is_signal_due);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_WRITE_ORDER_H_
