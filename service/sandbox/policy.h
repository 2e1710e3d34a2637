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

// A turn or a job, as far as its sandbox goes.
struct Work {
  // Its job's id, or its conversation's, which has one turn at a time.
  std::string id;
  Path cwd;  // Its session's, if it has a session.
  v1::Access access = v1::ACCESS_FULL;
  // The service's folder for the private files of its session, or of a job that
  // has none.
  Path folder;

  Path home() const { return folder / "home"; }
};

// It never changes, so any thread may use it. All of its methods block.
struct Policy {
  // Refuses a directory in which work could not be kept to `access`, and any
  // confined work if there is no back end.
  absl::Status CheckConfinable(const workspace::Directories& directories,
                               const Path& cwd, v1::Access access) const;

  // Makes the work's private home, and returns its sandbox. Call GuardGit
  // first if the work can run commands.
  absl::StatusOr<Sandbox> Confine(const Work& work) const;

  // The same sandbox, with no change to any file.
  Sandbox Describe(const Work& work) const;

  // What confined work with this HOME gets of the service's variables.
  process::Environment Variables(const process::Environment& service,
                                 const Path& home) const;

  // Whether `path` is, holds or lies within what confined work must never be
  // shown on its own say-so. Only to lie within the user's home is allowed.
  bool IsOffLimits(const Path& path) const;

  // Work::folder, by the id of a conversation or of a job with no session.
  Path FolderOf(const std::string& id) const { return state / id; }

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

  Path state;  // Where the service keeps what sandboxes need. It is hidden.
  // AddHost fills these.
  Path user_home;
  std::vector<Path> user_git_configs;
  std::vector<Rule> host_rules;         // The system and the toolchains.
  process::Environment host_variables;  // Where the toolchains are.
  // From ChooseBackend.
  absl::StatusOr<Backend> backend = absl::UnknownError("no back end is chosen");
};

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_POLICY_H_
