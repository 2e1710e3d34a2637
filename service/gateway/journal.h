// What a gateway reports, in kJournalFile of its keeper's folder. Each line is
// appended in one write, and is fields with tabs between them:
//
//   refused HOST PORT MESSAGE
//   usage INPUT OUTPUT CACHE_READ CACHE_CREATION REASONING COST
//   uncounted                    a model's answer that gave no usage
//   end OWNER                    written by the service
//
// One gateway can serve many turns, and then the jobs that their commands have
// become. An `end` gives the lines since the last one to its owner. A newer
// service may read this file, and skips lines that it does not know.

#ifndef SERVICE_GATEWAY_JOURNAL_H_
#define SERVICE_GATEWAY_JOURNAL_H_

#include <sys/types.h>

#include <cstdint>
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

// What one call spent, as v1::Usage counts it. A cost of 0 is unknown.
struct Usage {
  int64_t input = 0;
  int64_t output = 0;
  int64_t cache_read = 0;
  int64_t cache_creation = 0;
  int64_t reasoning = 0;
  int64_t cost_usd_ticks = 0;
};

// The gateway's side. Any thread may use it.
class Journal {
 public:
  explicit Journal(Fd file) : file_(std::move(file)) {}

  void Add(const Refusal& refusal);
  void Add(const Usage& usage);
  void AddUncounted();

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
  std::vector<Usage> calls;
  bool has_uncounted_call = false;
};

// The lines that `owner` has ended, or else those that nobody has.
Entries ReadJournal(const Path& folder, absl::string_view owner);

// Ends them for `owner`, unless that has been done, and returns them.
Entries EndJournal(const Path& folder, absl::string_view owner);

// Lets the job that a command has become read the journal of its `relay`.
void ShareJournal(const Path& relay, const Path& job);

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_JOURNAL_H_
