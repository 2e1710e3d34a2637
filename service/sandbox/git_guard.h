// Keeps confined work from leaving hooks or configuration in a checkout, which
// Git would later run outside the sandbox. All of this blocks, and any thread
// may call it.
//
// Git replaces its configuration by a rename, so that cannot be made read-only
// without breaking `git remote add`. The service records it on disk before the
// work, and afterwards undoes every change that it does not know to be
// harmless. Work that overlaps in one repository shares the first record, so
// that none takes what another has planted for the user's own.

#ifndef SERVICE_SANDBOX_GIT_GUARD_H_
#define SERVICE_SANDBOX_GIT_GUARD_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "grokd/v1/event.pb.h"
#include "service/sandbox/policy.h"

namespace grokd::sandbox {

// Makes the record, unless the work has one or cannot write. UndoGitChanges
// must follow, or the user's own later changes would be undone.
absl::Status GuardGit(const Policy& policy, const Work& work);

// Adds what Git needs outside the work's directory. What the record has of
// .git and its hooks is kept from being changed at all.
void ShowRepository(const Policy& policy, const Work& work, Sandbox& sandbox);

// For when the work has ended, in this service or an earlier one. Returns a
// notice, or none if there was no record or nothing to undo. What is undone is
// not deleted, but renamed to NAME.undone-ID. Only if the work `has_run_tools`
// is its whole directory searched for other repositories.
std::vector<v1::Event> UndoGitChanges(const Policy& policy,
                                      const std::string& work_id,
                                      bool has_run_tools = true);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_GIT_GUARD_H_
