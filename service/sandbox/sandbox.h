#ifndef SERVICE_SANDBOX_SANDBOX_H_
#define SERVICE_SANDBOX_SANDBOX_H_

#include <string>
#include <utility>
#include <vector>

#include "service/base/files.h"
#include "service/process/command.h"
#include "service/sandbox/backend.h"

namespace grokd::sandbox {

// What a command may do with a path and all that is under it.
struct Rule {
  enum class Kind {
    kReadOnly,
    kWritable,
    kHidden,   // An exception within something that is shown.
    kScratch,  // An empty directory, which lasts as long as the command.
    kLink,     // A symbolic link to `source`.
    kInput,    // The command's standard input, as a file.
    kDevices,
    kProcesses,
  };

  Kind kind;
  Path path;
  Path source;  // What is shown at `path`. Nearly always `path` itself.
  // Whether it must not be renamed or removed, though its parent is writable.
  bool is_pinned = false;
};

// A view of the machine for a command: a list of rules, which Wrap has a
// back end enforce.
//
// It starts with no file but an empty /tmp, /var/tmp and /run, and with no
// process but its own. Of two rules, the one for the deeper path wins, and of
// two for one path, the later. Paths must be real.
class Sandbox {
 public:
  // `empty_file` stands in for hidden files. One that could not be read, such
  // as /dev/null, would fail every search of the directories above it.
  explicit Sandbox(Path empty_file);

  void Add(Rule rule) { rules_.push_back(std::move(rule)); }

  // These two do nothing if the source is missing.
  void ShowReadOnly(const Path& path) { ShowReadOnly(path, path); }
  void ShowReadOnly(const Path& source, const Path& path);
  void ShowWritable(const Path& source, const Path& path);

  // Replaces a directory or file with an empty one, if it would be shown.
  void Hide(const Path& path);

  // Makes the command's standard input into a file, in a scratch directory.
  void PutInputAt(const Path& path);

  // Gives it a network of its own, which has nothing but loopback.
  void IsolateNetwork() { has_own_network_ = true; }

  // The rule that decides about `path`. With none, it is kHidden.
  Rule::Kind KindAt(const Path& path) const;

  // The rules that make a difference, each after those for its parents. Blocks.
  std::vector<Rule> EffectiveRules() const;

  // `command` as run in the sandbox, by `backend`. Blocks.
  process::Command Wrap(const Backend& backend, process::Command command) const;

 private:
  // These return what goes before the command's own arguments.
  std::vector<std::string> BubblewrapOptions(process::Command& command) const;
  std::vector<std::string> LandlockOptions(const Path& temporary,
                                           process::Command& command) const;

  Path empty_file_;
  std::vector<Rule> rules_;
  bool has_own_network_ = false;
};

// Adds to `rules` what shows `path`, which may lead through links, if it
// exists. Blocks.
void AddWithLink(Rule::Kind kind, const Path& path, std::vector<Rule>& rules);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_SANDBOX_H_
