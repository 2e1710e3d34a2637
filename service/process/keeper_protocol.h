// What the service and a keeper agree on. Either can die without the other, and
// the next service may be a newer build, so they meet in a folder.
//
//   grokd-keeper --job TIMEOUT_MS DIRECTORY PROGRAM [ARGUMENT...]
//   grokd-keeper --relay REATTACH_MS SHELL DIRECTORY PROGRAM [ARGUMENT...]
//
// Every keeper runs the program with its own standard input and environment,
// and ends the whole tree after it. A job's keeper records the output in the
// folder: see job_folder.h. A relay passes it to the service, and keeps what
// the service has not stored yet, for the next one.

#ifndef SERVICE_PROCESS_KEEPER_PROTOCOL_H_
#define SERVICE_PROCESS_KEEPER_PROTOCOL_H_

#include <cstdint>

namespace grokd::process {

// Raise it for any change to this file that an older keeper or service would
// misread. A service ends a relay whose version it cannot speak.
inline constexpr int32_t kProtocolVersion = 2;

// The descriptors that a keeper is started with.
inline constexpr int kControlFd = 3;
inline constexpr int kFolderFd = 4;
inline constexpr int kListenerFd = 5;  // Only a relay.
inline constexpr int kOptionsFd = 6;   // See keeper_options.h.
// Only for work that has a gateway: a file in memory with its settings. The
// keeper passes that to grokd-gateway, and to the program a socket that leads
// there: see keeper/gateway.h.
inline constexpr int kGatewayFd = 7;

// What that gateway has to report: see gateway/journal.h.
inline constexpr const char* kJournalFile = "journal";

// The keeper has this FIFO open from its first moment to its last, which makes
// it a lock: it can be opened for writing only while the keeper lives, and it
// reports an error when the keeper has gone. A byte written to it ends the
// tree. This holds in every version.
inline constexpr const char* kControlFile = "control";

// How long processes have between SIGTERM and SIGKILL.
inline constexpr int kGraceMs = 1000;

// How a program ended.
struct Exit {
  enum class Kind {
    kLost,        // Its keeper was killed.
    kNotStarted,  // `code` is an errno.
    kExited,      // `code` is the exit status.
    kSignaled,    // `code` is the signal.
  };

  Kind kind = Kind::kLost;
  int code = 0;
  // Whether it was still running when the keeper was told to end it.
  bool was_cut_short = false;

  bool succeeded() const { return kind == Kind::kExited && code == 0; }
};

// The most that a tree may use.
struct Limits {
  int64_t memory_bytes = INT64_MAX;
  int64_t processes = INT64_MAX;
  int64_t output_bytes = INT64_MAX;
};

// The name of a tree's cgroup is this and its keeper's pid.
inline constexpr const char* kCgroupPrefix = "work-";

// A limit that a tree has passed. The numbers are part of the protocol.
struct Breach {
  enum class Kind : int64_t { kMemory = 1, kProcesses = 2, kOutput = 3 };

  Kind kind = Kind::kMemory;
  int64_t limit = 0;
};

// The Breach for which the keeper ended the tree, if it did. It is written
// before the end is reported.
inline constexpr const char* kBreachFile = "breach";

// The rest concerns relays.

// The relay's pid. It is written before the program starts, so a folder with
// neither this file nor a keeper has run nothing.
inline constexpr const char* kPidFile = "pid";

// One service at a time is attached here. With none for REATTACH_MS, the relay
// ends the tree.
inline constexpr const char* kSocketFile = "socket";

// If the program ends with no service attached: all that the relay would have
// sent to the next one.
inline constexpr const char* kSpoolFile = "spool";

// Unless SHELL is empty, this folder holds a link of the same name as SHELL.
// The program is to use that as its shell: see keeper/shell.h. A sandbox must
// show the folder, and nothing in it needs to be written.
inline constexpr const char* kShellFolder = "shell";
inline constexpr const char* kRealShellFile = "real";
// The keeper's file can be replaced during a turn, and so the name has the
// version: a shell that speaks another finds no socket.
inline constexpr const char* kShellSocketFile = "socket-2";
// If this exists, the relay greets each command with a kOptions.
inline constexpr const char* kHasOptionsFile = "has-options";

// This has a job's folder for each command of that shell, named by the pid that
// the program knows the command by. Its kCommandFile has the text.
inline constexpr const char* kCommandsFolder = "commands";
inline constexpr const char* kCommandFile = "command";

// What a frame holds: see frames.h. The numbers are part of the protocol.
enum class FrameType : uint32_t {
  // To a service that has attached, in this order.
  kNote = 1,   // The latest note. From a service it begins with an offset.
  kKey = 2,    // The key of an input that the relay has taken.
  kHello = 3,  // A Hello.
  // And then, from a relay or a command's keeper.
  kOutput = 4,  // More of standard output.
  kErrors = 5,  // A relay: the end of standard error so far. A command: more.
  kExit = 6,    // A RelayExit or a CommandExit. It is the last frame.

  // From a service.
  kInput = 7,     // A key, a NUL, and bytes for standard input.
  kDetach = 8,    // The pid of a command, which is to go on without its shell.
  kEnd = 9,       // One byte: 1 to end detached commands too.
  kRelease = 10,  // Nothing more is wanted, so the relay can go.

  // From a command's keeper. It also sends and takes an empty kDetach, and
  // takes an empty kEnd.
  kCommand = 11,  // The pid, and the text.

  kNewTurn = 12,  // From a service: output is counted from zero again.
  kOptions = 13,  // To a command's keeper: see keeper_options.h.
};

struct Hello {
  int32_t version = kProtocolVersion;
  int32_t pid = 0;
  int64_t offset = 0;  // Of the first byte of output that follows.
};

struct RelayExit {
  Exit exit;
  // Whether the tree was ended with no service asking for it over the socket.
  bool was_abandoned = false;
  // How many inputs the program had read whole, or -1 if it left some unread.
  int32_t inputs_read = 0;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_PROTOCOL_H_
