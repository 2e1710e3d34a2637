// What a gateway reports, in kJournalFile of its keeper's folder. Each line is
// appended in one write, and is fields with tabs between them:
//
//   refused HOST PORT MESSAGE
//   end OWNER                    written by the service
//
// One gateway can serve many turns, and then the jobs that their commands have
// become. An `end` gives the lines since the last one to its owner. A newer
// service may read this file, and skips lines that it does not know.

#ifndef SERVICE_GATEWAY_JOURNAL_H_
#define SERVICE_GATEWAY_JOURNAL_H_

#include <sys/types.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "service/base/fd.h"
#include "service/base/files.h"

namespace grokd::gateway {

// The most that one turn or job reports.
inline constexpr int kMaxRefusals = 100;

struct Refusal {
  std::string host;
  int port = 0;
  std::string message;
};

// The gateway's side. Any thread may use it.
class Journal {
 public:
  explicit Journal(Fd file) : file_(std::move(file)) {}

  void Add(const Refusal& refusal);

 private:
  void NoteNewOwner();
  void Append(absl::string_view line);

  const Fd file_;
  std::mutex mutex_;
  off_t known_bytes_ = 0;
  int refusals_ = 0;
};

// The service's side. All of it blocks, and a folder may have no journal.

struct Entries {
  std::vector<Refusal> refusals;
};

// The lines that `owner` has ended, or else those that nobody has.
Entries ReadJournal(const Path& folder, absl::string_view owner);

// Ends them for `owner`, unless that has been done, and returns them.
Entries EndJournal(const Path& folder, absl::string_view owner);

// Lets the job that a command has become read the journal of its `relay`.
void ShareJournal(const Path& relay, const Path& job);

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_JOURNAL_H_
