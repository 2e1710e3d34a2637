#include "service/sandbox/sandbox.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "service/base/crypto.h"

namespace grokd::sandbox {
namespace {

using enum Rule::Kind;

// Outside a sandbox, these hold the files of every program on the machine.
constexpr const char* kSharedScratch[] = {"/tmp", "/var/tmp", "/run"};

// IsWithin, many times faster.
bool Covers(const Rule& rule, const Path& path) {
  const std::string& root = rule.path.native();
  const std::string& text = path.native();
  return text.starts_with(root) && (text.size() == root.size() ||
                                    text[root.size()] == '/' || root == "/");
}

const Rule* FindRule(const std::vector<Rule>& rules, const Path& path) {
  const Rule* found = nullptr;
  for (const Rule& rule : rules) {
    if (Covers(rule, path) && (found == nullptr || Covers(*found, rule.path))) {
      found = &rule;
    }
  }
  return found;
}

// `outer` is the rule that would apply without `rule`, if any.
bool MakesDifference(const Rule& rule, const Rule* outer) {
  const Rule::Kind around = outer == nullptr ? kHidden : outer->kind;
  const bool is_shown = around == kReadOnly || around == kWritable;
  switch (rule.kind) {
    case kHidden:
      return (is_shown || around == kProcesses) && Exists(rule.path);
    case kLink:
      return !is_shown && around != kLink;
    case kReadOnly:
    case kWritable:
      return rule.source != rule.path || around != rule.kind ||
             outer->source != outer->path || rule.is_pinned;
    default:
      return true;
  }
}

// What comes before the rule's path among bubblewrap's arguments.
std::vector<std::string> FlagsOf(const Rule& rule, const Path& empty_file) {
  switch (rule.kind) {
    case kReadOnly:
      return {"--ro-bind-try", rule.source};
    case kWritable:
      return {"--bind-try", rule.source};
    case kHidden:
      if (!IsDirectory(rule.path)) return {"--ro-bind", empty_file};
      return {"--tmpfs"};
    case kScratch:
      return {"--tmpfs"};
    case kLink:
      return {"--symlink", rule.source};
    case kInput:
      return {"--file", "0"};
    case kDevices:
      return {"--dev"};
    case kProcesses:
      return {"--proc"};
  }
  return {};
}

}  // namespace

Sandbox::Sandbox(Path empty_file) : empty_file_(std::move(empty_file)) {
  Add({kDevices, "/dev"});
  Add({kProcesses, "/proc"});
  for (const char* path : kSharedScratch) Add({kScratch, path});
  Add({kLink, "/var/run", "/run"});
}

void Sandbox::ShowReadOnly(const Path& source, const Path& path) {
  Add({kReadOnly, path, source});
}

void Sandbox::ShowWritable(const Path& source, const Path& path) {
  Add({kWritable, path, source});
}

void Sandbox::Hide(const Path& path) { Add({kHidden, path}); }

void Sandbox::PutInputAt(const Path& path) { Add({kInput, path}); }

Rule::Kind Sandbox::KindAt(const Path& path) const {
  const Rule* const rule = FindRule(rules_, path);
  return rule == nullptr ? kHidden : rule->kind;
}

// Each mount adds to the time that a command takes to start.
std::vector<Rule> Sandbox::EffectiveRules() const {
  std::vector<Rule> sorted = rules_;
  std::ranges::stable_sort(
      sorted, {}, [](const Rule& rule) { return rule.path.native().size(); });
  std::vector<Rule> effective;
  for (Rule& rule : sorted) {
    if (MakesDifference(rule, FindRule(effective, rule.path))) {
      effective.push_back(std::move(rule));
    }
  }
  return effective;
}

process::Command Sandbox::Wrap(const Backend& backend,
                               process::Command command) const {
  // The name is short, since the path of a socket in it has 107 bytes at most.
  std::vector<std::string> argv =
      backend.name == kLandlock
          ? LandlockOptions(backend.temporaries / NewUuid().substr(0, 8),
                            command)
          : BubblewrapOptions(command);
  argv.insert(argv.begin(), backend.program);
  argv.emplace_back("--");
  argv.insert(argv.end(), command.argv.begin(), command.argv.end());
  command.argv = std::move(argv);
  return command;
}

std::vector<std::string> Sandbox::BubblewrapOptions(
    process::Command& command) const {
  // With --die-with-parent, all inside would get SIGKILL when the command or
  // bubblewrap ended: no program could clean up, and no job could go on.
  std::vector<std::string> argv = {
      "--unshare-user", "--unshare-pid", "--unshare-ipc",
      "--cap-drop",     "ALL",           "--new-session"};
  if (has_own_network_) argv.emplace_back("--unshare-net");
  for (const Rule& rule : EffectiveRules()) {
    const std::vector<std::string> flags = FlagsOf(rule, empty_file_);
    argv.insert(argv.end(), flags.begin(), flags.end());
    argv.push_back(rule.path);
  }
  // Or a write beside a directory that is shown would succeed, and be lost.
  argv.insert(argv.end(), {"--remount-ro", "/"});
  argv.insert(argv.end(), {"--chdir", command.directory});
  command.environment["TMPDIR"] = std::string("/tmp");
  return argv;
}

// Landlock cannot show a file at another path. So links are followed, and the
// command is told of the directory that it has in place of /tmp.
std::vector<std::string> Sandbox::LandlockOptions(
    const Path& temporary, process::Command& command) const {
  std::vector<std::string> argv = {temporary};
  if (has_own_network_) argv.emplace_back("--own-network");
  for (const Rule& rule : EffectiveRules()) {
    const Path real = RealPath(rule.path).value_or(rule.path);
    const auto add = [&](const char* option, const Path& path) {
      argv.insert(argv.end(), {option, path});
    };
    switch (rule.kind) {
      case kReadOnly:
        if (rule.source != rule.path) {
          add("--replace", real);
          argv.push_back(rule.source);
        } else if (!rule.is_pinned && KindAt(real) != kWritable) {
          // Only the Git guard can keep what is pinned in a writable directory.
          add("--read", real);
        }
        break;
      case kWritable:
        add("--write", real);
        break;
      case kProcesses:
        add("--read", real);
        break;
      case kHidden:
      case kDevices:
        add("--hide", real);
        break;
      case kScratch:
        add(std::ranges::count(kSharedScratch, rule.path) > 0 ? "--hide"
                                                              : "--scratch",
            rule.path);
        break;
      case kInput:
        add("--input", temporary / rule.path.filename());
        std::ranges::replace(command.argv, rule.path.native(), argv.back());
        break;
      case kLink:
        break;
    }
  }
  process::Environment& environment = command.environment;
  if (environment["HOME"] == "/tmp") environment["HOME"] = temporary;
  environment["TMPDIR"] = temporary;
  // Java does not read TMPDIR.
  environment.emplace("JAVA_TOOL_OPTIONS",
                      "-Djava.io.tmpdir='" + temporary.native() + "'");
  return argv;
}

void AddWithLink(Rule::Kind kind, const Path& path, std::vector<Rule>& rules) {
  const std::optional<Path> real = RealPath(path);
  if (!real) return;
  rules.push_back({kind, *real, *real});
  Path name = path.lexically_normal();
  if (!name.has_filename()) name = name.parent_path();
  if (name != *real) rules.push_back({kLink, name, *real});
}

}  // namespace grokd::sandbox
