// What work with less than full access may touch, be it a turn or a job.
//
// This is not the CLI's own --sandbox, which leaves the service's socket and
// token in reach, leaves a checkout under /tmp writable, lets a turn edit the
// CLI's configuration for later turns, and cannot change on a resume.

#ifndef SERVICE_SANDBOX_POLICY_H_
#define SERVICE_SANDBOX_POLICY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/session.pb.h"
#include "service/base/files.h"
#include "service/sandbox/sandbox.h"
#include "service/workspace/directories.h"

namespace grokd::sandbox {

inline bool IsConfined(v1::Access access) {
  return access == v1::ACCESS_WORKSPACE || access == v1::ACCESS_READ_ONLY;
}

// The program that confines work, or an error that says how to install it.
absl::StatusOr<Path> FindBubblewrap();

// It never changes, so any thread may use it.
struct Policy {
  // Refuses a directory in which work could not be kept to `access`, and any
  // confined work if bubblewrap is missing. Blocks.
  absl::Status CheckConfinable(const workspace::Directories& directories,
                               const Path& cwd, v1::Access access) const;

  // A sandbox for work in `cwd` that shows nothing that is hidden. Blocks.
  Sandbox ConfineTo(const Path& cwd, v1::Access access) const;

  // The state and the secrets of the service and of the CLI.
  std::vector<Path> hidden;
  // Paths, or names on PATH, of what later runs outside any sandbox. Confined
  // work must not be able to replace these.
  std::vector<Path> programs;
  Path empty_file;
  // The operator's additions: --sandbox_read, --sandbox_write and --pass_env.
  std::vector<Path> readable;
  std::vector<Path> writable;
  std::vector<std::string> passed_variables;
};

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_POLICY_H_
