#ifndef SERVICE_SESSIONS_HOUSEKEEPER_H_
#define SERVICE_SESSIONS_HOUSEKEEPER_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/sessions/ledger.h"
#include "service/store/tables/session_table.h"
#include "service/turns/live_turns.h"

namespace grokd::sessions {

// How often to look for what has outlived `retention`.
absl::Duration SweepInterval(absl::Duration retention);

// Removes what is no longer wanted. Use it from the loop.
class Housekeeper {
 public:
  Housekeeper(const turns::Runtime& runtime, Ledger& ledger,
              turns::WarmPool& pool)
      : runtime_(runtime), ledger_(ledger), pool_(pool) {}

  // Removes a deleted session's warm process and transcript, and its directory
  // if the service made it and no other session works there. After an error or
  // a crash, the next Run does it again.
  Task<absl::Status> RemoveFiles(const store::SessionRow& row);

  // Finishes the deletions that a crash cut short. Then, until `stop`, deletes
  // the turns that ended more than `retention` ago, their events, and the
  // disposable sessions that have no turn left. An infinite `retention` deletes
  // nothing. Start it before any call is served.
  Task<> Run(absl::Duration retention, Flag& stop);

 private:
  Task<absl::Status> RemoveFilesNow(const store::SessionRow& row);
  Task<> RemoveFilesOfAll(std::vector<store::SessionRow> rows);

  const turns::Runtime& runtime_;
  Ledger& ledger_;
  turns::WarmPool& pool_;
  int removals_ = 0;
  Signal removal_ended_;
};

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_HOUSEKEEPER_H_
