#include "service/sandbox/host.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "service/base/status_macros.h"
#include "service/sandbox/private_home.h"

namespace grokd::sandbox {
namespace {

using enum Rule::Kind;

// /opt, /srv, /mnt and the rest of /var are where people keep their own files.
constexpr const char* kSystem[] = {
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
    "/sys", "/nix/store", "/gnu/store", "/run/current-system", "/var/lib/dpkg",
    "/var/lib/ca-certificates",
    // These are often links into /run.
    "/etc/resolv.conf", "/etc/hosts", "/etc/localtime"};

// What a service that runs as root could otherwise read there.
constexpr const char* kSystemSecrets[] = {
    "/etc/grokd",   "/etc/shadow",      "/etc/shadow-",
    "/etc/gshadow", "/etc/ssl/private", "/etc/ssh/ssh_host_*_key"};

// A toolchain that is found through `variable`, or else at `place` in the
// user's home. Since HOME is another directory in a sandbox, it is set there.
struct Toolchain {
  const char* variable;
  const char* place;
};
constexpr Toolchain kToolchains[] = {
    {"RUSTUP_HOME", ".rustup"},      {"NVM_DIR", ".nvm"},
    {"VOLTA_HOME", ".volta"},        {"PYENV_ROOT", ".pyenv"},
    {"RBENV_ROOT", ".rbenv"},        {"ASDF_DIR", nullptr},
    {"ASDF_DATA_DIR", ".asdf"},      {"MISE_DATA_DIR", ".local/share/mise"},
    {"SDKMAN_DIR", ".sdkman"},       {"GOROOT", nullptr},
    {"JAVA_HOME", nullptr},          {"DOTNET_ROOT", nullptr},
    {"VIRTUAL_ENV", nullptr},        {"SSL_CERT_FILE", nullptr},
    {"SSL_CERT_DIR", nullptr},       {"CURL_CA_BUNDLE", nullptr},
    {"GIT_SSL_CAINFO", nullptr},     {"REQUESTS_CA_BUNDLE", nullptr},
    {"NODE_EXTRA_CA_CERTS", nullptr}};

// A directory with one of these is an installation, and nothing else.
constexpr const char* kInstallationMarks[] = {
    "pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "Cellar"};

// What programs in any other PREFIX/bin get of PREFIX, which may be a project.
constexpr const char* kPrefixParts[] = {"lib", "lib64", "libexec", "include"};

// Where package managers keep registries' tokens within an installation.
constexpr const char* kToolchainSecrets[] = {
    "etc/npmrc", ".npmrc", ".condarc", "pip.conf", "versions/node/*/etc/npmrc"};

std::vector<Path> Glob(const Path& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  const std::span<char*> names(found.gl_pathv, found.gl_pathc);
  std::vector<Path> paths(names.begin(), names.end());
  globfree(&found);
  return paths;
}

class Host {
 public:
  Host(const process::Environment& environment, Policy& policy)
      : environment_(environment), policy_(policy) {}

  void FindUser() {
    const Path home = Variable("HOME");
    if (!home.is_absolute()) return;
    policy_.user_home = RealPath(home).value_or(home);
    const Path global = Variable("GIT_CONFIG_GLOBAL");
    const Path xdg = Variable("XDG_CONFIG_HOME");
    policy_.user_git_configs = {global};
    if (!global.empty()) return;
    policy_.user_git_configs = {
        (xdg.empty() ? home / ".config" : xdg) / "git/config",
        home / ".gitconfig"};
  }

  void AddSystem(std::vector<Path> private_directories) {
    for (const char* path : kSystem) AddWithLink(kReadOnly, path, rules());
    private_directories.push_back(policy_.user_home);
    for (const Path& path : private_directories) {
      // Neither "/" nor "/usr" is anyone's own.
      if (path.parent_path() != path.root_path()) {
        rules().push_back({kHidden, path});
      }
    }
    for (const char* pattern : kSystemSecrets) HideMatches(pattern);
  }

  void AddToolchains() {
    for (const auto& [variable, place] : kToolchains) {
      Path path = Variable(variable);
      if (path.empty() && place != nullptr) path = policy_.user_home / place;
      if (Show(path)) policy_.host_variables[variable] = path;
    }
    for (const char* name : kSharedWithHome) Show(policy_.user_home / name);
    const std::vector<std::string> directories =
        absl::StrSplit(Variable("PATH"), ':');
    for (const std::string& directory : directories) AddPrograms(directory);
    for (const std::string& directory : directories) AddLinked(directory);
  }

  // ssh refuses to include a file that is neither root's nor the user's, and in
  // a user namespace root's files are nobody's. So it is shown copies.
  absl::Status CopySshIncludes(const Path& config) {
    const std::string text = ReadFile(config).value_or("");
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      const std::vector<std::string> words =
          absl::StrSplit(line, absl::ByAnyChar(" \t\r=\""), absl::SkipEmpty());
      if (words.empty() || !absl::EqualsIgnoreCase(words[0], "include")) {
        continue;
      }
      for (const std::string& pattern : std::span(words).subspan(1)) {
        for (const Path& file : Glob(Path("/etc/ssh") / pattern)) {
          RETURN_IF_ERROR(CopySshFile(RealPath(file).value_or(file)));
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Rule>& rules() { return policy_.host_rules; }

  std::string Variable(const char* name) const {
    const auto found = environment_.find(name);
    return found == environment_.end() ? "" : found->second;
  }

  bool IsShown(const Path& real) const {
    bool is_shown = false;
    for (const Rule& rule : policy_.host_rules) {
      if (IsWithin(real, rule.path)) is_shown = rule.kind == kReadOnly;
    }
    return is_shown;
  }

  void HideMatches(const Path& pattern) {
    for (const Path& path : Glob(pattern)) {
      if (access(path.c_str(), R_OK) == 0) {
        rules().push_back({kHidden, RealPath(path).value_or(path)});
      }
    }
  }

  // Returns whether it can be shown.
  bool Show(const Path& path) {
    const std::optional<Path> real = RealPath(path);
    if (!path.is_absolute() || !real || policy_.IsOffLimits(*real) ||
        *real == "/tmp") {
      return false;
    }
    if (path == *real && IsShown(path)) return true;
    AddWithLink(kReadOnly, path, rules());
    for (const char* secret : kToolchainSecrets) HideMatches(*real / secret);
    return true;
  }

  // Shows a directory of programs, and what they need around it.
  void AddPrograms(const Path& directory) {
    if (!Show(directory)) return;
    const Path real = RealPath(directory).value_or(directory);
    const Path prefix = real.parent_path();
    if (real.filename() != "bin" || IsWithin(policy_.user_home, prefix)) return;
    const auto has = [&](const char* mark) { return Exists(prefix / mark); };
    if (std::ranges::any_of(kInstallationMarks, has) ||
        IsWithin(prefix, "/opt")) {
      Show(prefix);
      AddPython(prefix / "bin/python");
      return;
    }
    for (const char* part : kPrefixParts) Show(prefix / part);
    // Applications keep the user's data in ~/.local/share.
    if (prefix.filename() != ".local") Show(prefix / "share");
  }

  // A virtual environment has only a link to its interpreter.
  void AddPython(const Path& link) {
    const std::optional<Path> real = RealPath(link);
    if (real && !IsShown(*real)) AddPrograms(real->parent_path());
  }

  // Shows the programs that the links in a directory lead to.
  void AddLinked(const Path& directory) {
    if (!directory.is_absolute()) return;
    for (const Path& link : ListDirectory(directory)) {
      std::error_code error;
      const Path next = std::filesystem::read_symlink(link, error);
      if (error) continue;
      const std::optional<Path> program = FindExecutable(link);
      if (!program || IsShown(*program)) continue;
      const Path parent = program->parent_path();
      const auto modules = std::ranges::find(parent, Path("node_modules"));
      if (modules != parent.end()) {
        Path root;
        std::for_each(parent.begin(), std::next(modules),
                      [&](const Path& part) { root /= part; });
        Show(root);
      } else if (parent.filename() == "bin" || IsWithin(parent, "/opt")) {
        AddPrograms(parent);
      }
      Show(directory / next);
    }
  }

  absl::Status CopySshFile(const Path& file) {
    const absl::StatusOr<std::string> text = ReadFile(file);
    if (!text.ok() || !IsShown(file) || !ssh_files_.insert(file).second) {
      return absl::OkStatus();
    }
    const Path copy = policy_.state / absl::StrCat("ssh/", ssh_files_.size());
    RETURN_IF_ERROR(MakePrivateDirectory(copy.parent_path()));
    if (ReadFile(copy) != text) RETURN_IF_ERROR(WritePrivateFile(copy, *text));
    rules().push_back({kReadOnly, file, copy});
    return CopySshIncludes(file);
  }

  const process::Environment& environment_;
  Policy& policy_;
  std::set<Path> ssh_files_;
};

}  // namespace

absl::Status AddHost(const process::Environment& environment,
                     const std::vector<Path>& workspace_roots, Policy& policy) {
  Host host(environment, policy);
  host.FindUser();
  host.AddSystem(workspace_roots);
  host.AddToolchains();
  return geteuid() == 0 ? absl::OkStatus()
                        : host.CopySshIncludes("/etc/ssh/ssh_config");
}

}  // namespace grokd::sandbox
