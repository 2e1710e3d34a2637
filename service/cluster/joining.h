// Becoming a host of a cluster, and starting over when the lease is lost.

#ifndef SERVICE_CLUSTER_JOINING_H_
#define SERVICE_CLUSTER_JOINING_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "service/base/files.h"
#include "service/cluster/settings.h"
#include "service/store/sql/lease.h"

namespace grokd::cluster {

// Refuses to serve a data directory with the other kind of store than it has
// had, since all of its sessions would seem to be gone.
absl::Status CheckKindOfStore(const Path& data_dir, bool is_in_cluster);

// Takes a lease for a data directory that this process has claimed.
//
// If the lease is lost, the process does StartOver. With a `command`, a
// directory that has been a host before waits for as long as the database is
// away.
absl::StatusOr<std::unique_ptr<store::Lease>> Join(
    const Settings& settings, const Path& data_dir,
    std::vector<std::string> command);

// Acts as a crash, which the service knows how to recover from. The process
// replaces itself with `command`, and its keepers see it go and end the turns.
// With no `command`, or after DisableRestart, it exits.
[[noreturn]] void StartOver(std::vector<std::string> command,
                            const absl::Status& why);

// Says that the service has been told to stop.
void DisableRestart();

// Moves the directory's SQLite store to the cluster, as its host's. The file
// is kept under another name.
absl::Status CopyStore(const Settings& settings, const Path& data_dir);

}  // namespace grokd::cluster

#endif  // SERVICE_CLUSTER_JOINING_H_
