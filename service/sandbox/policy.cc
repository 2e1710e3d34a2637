#include "service/sandbox/policy.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/sandbox/git_guard.h"
#include "service/sandbox/private_home.h"

namespace grokd::sandbox {
namespace {

absl::Status Refusal(const Path& cwd, absl::string_view relation,
                     const Path& other) {
  return Error(
      reason::kCannotConfine,
      absl::StrCat("work cannot be confined to ", cwd.native(), ", which ",
                   relation, " ", other.native(),
                   "; choose another cwd, or set access to ACCESS_FULL"));
}

// Patterns, as those of --pass_env are.
constexpr const char* kPassedVariables[] = {"PATH",
                                            "SHELL",
                                            "USER",
                                            "LOGNAME",
                                            "TERM",
                                            "TZ",
                                            "LANG",
                                            "LANGUAGE",
                                            "LC_*",
                                            "EMAIL",
                                            "GIT_AUTHOR_*",
                                            "GIT_COMMITTER_*",
                                            "RUSTUP_TOOLCHAIN",
                                            "PYENV_VERSION"};

// A proxy's address passes, unless it has a password in it.
bool IsPlainProxy(const std::string& name, const std::string& value) {
  const std::string lower = absl::AsciiStrToLower(name);
  return (lower == "http_proxy" || lower == "https_proxy" ||
          lower == "all_proxy" || lower == "no_proxy") &&
         !absl::StrContains(value, '@');
}

// Whether the work writes `path` by its own right, or by the operator's leave.
bool IsWritable(const Policy& policy, const Work& work, const Path& path) {
  const auto holds = [&](const Path& root) {
    return IsWithin(path, RealPath(root).value_or(root));
  };
  return work.access == v1::ACCESS_WORKSPACE &&
         (IsWithin(path, work.cwd) ||
          std::ranges::any_of(policy.writable, holds));
}

}  // namespace

absl::Status Policy::CheckConfinable(const workspace::Directories& directories,
                                     const Path& cwd, v1::Access access) const {
  if (!IsConfined(access)) return absl::OkStatus();
  RETURN_IF_ERROR(backend.status());
  std::vector<Path> guarded = hidden;
  guarded.emplace_back("/proc");
  for (const Path& path : guarded) {
    if (IsWithin(cwd, path) && !directories.IsManaged(cwd)) {
      return Refusal(cwd, "is within", path);
    }
  }
  if (access != v1::ACCESS_WORKSPACE) return absl::OkStatus();
  for (const Path& program : programs) {
    // The file, and the name that leads to it, which may be a link.
    guarded.push_back(FindExecutable(program).value_or(Path()));
    guarded.push_back(RealPath(program.parent_path()).value_or(Path()) /
                      program.filename());
  }
  // A mount guards a path, but its parent could still be renamed.
  for (const Path& path : guarded) {
    if (IsWithin(path, cwd)) return Refusal(cwd, "holds", path);
  }
  return absl::OkStatus();
}

absl::StatusOr<Sandbox> Policy::Confine(const Work& work) const {
  RETURN_IF_ERROR(PrepareHome(*this, work));
  return Describe(work);
}

Sandbox Policy::Describe(const Work& work) const {
  const bool writes = work.access == v1::ACCESS_WORKSPACE;
  const Rule::Kind own = writes ? Rule::Kind::kWritable : Rule::Kind::kReadOnly;
  std::vector<Rule> rules = host_rules;
  for (const Path& path : readable) {
    AddWithLink(Rule::Kind::kReadOnly, path, rules);
  }
  for (const Path& path : writable) AddWithLink(own, path, rules);
  Sandbox sandbox(empty_file);
  for (Rule& rule : rules) {
    // A project's own tools, such as its .venv, may be on the service's PATH.
    if (rule.kind != Rule::Kind::kReadOnly || rule.source != rule.path ||
        !IsWritable(*this, work, rule.path)) {
      sandbox.Add(std::move(rule));
    }
  }
  if (work.cwd != "/") sandbox.Add({own, work.cwd, work.cwd});
  sandbox.Add({own, work.home(), work.home()});
  sandbox.ShowReadOnly(IdentityFile(work));
  if (const auto users = RealPath("/etc/passwd")) {
    sandbox.ShowReadOnly(UsersFile(work), *users);
  }
  ShowRepository(*this, work, sandbox);
  // Or read_file could find the model's key in /proc/self/environ.
  if (!writes) sandbox.Hide("/proc");
  // One may be a link to another disk.
  for (const Path& path : hidden) sandbox.Hide(RealPath(path).value_or(path));
  return sandbox;
}

process::Environment Policy::Variables(const process::Environment& service,
                                       const Path& home) const {
  process::Environment variables = host_variables;
  for (const auto& variable : service) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), variable.first.c_str(), 0) == 0;
    };
    if (std::ranges::any_of(kPassedVariables, matches) ||
        std::ranges::any_of(passed_variables, matches) ||
        IsPlainProxy(variable.first, variable.second)) {
      variables[variable.first] = variable.second;
    }
  }
  variables["HOME"] = home;
  return variables;
}

bool Policy::IsOffLimits(const Path& path) const {
  const auto overlaps = [&](const Path& other) {
    return IsWithin(path, other) || IsWithin(other, path);
  };
  return path == "/" || IsWithin(user_home, path) ||
         std::ranges::any_of(hidden, overlaps);
}

}  // namespace grokd::sandbox
