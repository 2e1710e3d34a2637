#include "service/gateway/secrets.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/base/files.h"
#include "service/gateway/json.h"

namespace grokd::gateway {
namespace {

constexpr absl::Duration kCommandTimeout = absl::Seconds(60);
constexpr absl::Duration kCommandRecheck = absl::Milliseconds(5);
constexpr size_t kMaxOutputBytes = 1 << 20;
// The CLI refreshes a sign-in in its last five minutes, and gives one that has
// no expiry 30 days.
constexpr absl::Duration kRefreshAhead = absl::Minutes(4);
constexpr absl::Duration kSignInLifetime = absl::Hours(30 * 24);
constexpr absl::Duration kRefreshPause = absl::Seconds(10);
// A server that rejects every credential must not cause a loop.
constexpr absl::Duration kRenewalPause = absl::Minutes(5);
// What a command has printed is used for this share of its lifetime.
constexpr double kUsedShare = 0.8;
constexpr absl::Duration kDefaultLifetime = absl::Minutes(5);

// Returns its standard output.
absl::StatusOr<std::string> RunCommand(const Credential& credential) {
  std::vector<std::string> words = credential.command;
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const Fd output(memfd_create("output", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&actions, credential.directory.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return absl::ErrnoToStatus(error, "it cannot be started");

  const absl::Time deadline = absl::Now() + kCommandTimeout;
  int status = 0;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    if (absl::Now() > deadline) kill(-pid, SIGKILL);
    absl::SleepFor(kCommandRecheck);
  }
  if (status != 0) return absl::UnavailableError("it failed");
  return ReadFileTail(absl::StrCat("/proc/self/fd/", output.get()),
                      kMaxOutputBytes);
}

std::optional<absl::Time> TimeAt(const Json& object, const char* key) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, TextAt(object, key), &time,
                       nullptr)) {
    return std::nullopt;
  }
  return time;
}

struct SignIn {
  bool is_due() const { return absl::Now() > expiry - kRefreshAhead; }

  std::string key;
  absl::Time expiry;
};

// It is read for each call, since any CLI of the user's may have replaced it.
SignIn ReadSignIn(const Credential& credential) {
  const Json file = ParseJson(ReadFile(credential.sign_in_file).value_or(""));
  const Json& entry = At(file, credential.sign_in_scope);
  const absl::Time made = TimeAt(entry, "create_time").value_or(absl::Now());
  return {TextAt(entry, "key"),
          TimeAt(entry, "expires_at").value_or(made + kSignInLifetime)};
}

}  // namespace

absl::StatusOr<std::string> Secrets::Find(const Credential& credential) {
  if (!credential.sign_in_file.empty()) return FindSignIn(credential);
  if (!credential.command.empty()) return Mint(credential);
  return credential.key;
}

bool Secrets::Renew(const Credential& credential, const std::string& secret) {
  if (credential.command.empty()) return false;
  {
    const std::lock_guard lock(mutex_);
    if (absl::Now() >= next_renewal_) {
      next_renewal_ = absl::Now() + kRenewalPause;
      minted_.erase(credential.token);
      if (!credential.sign_in_file.empty()) Refresh(credential, secret);
    }
  }
  return Find(credential).value_or(secret) != secret;
}

// Has the CLI replace `old_key`, unless that has been done. `mutex_` is held.
void Secrets::Refresh(const Credential& credential,
                      const std::string& old_key) {
  // Other turns' gateways wait here, and then find the work done.
  const Fd folder(open(Path(credential.sign_in_file).parent_path().c_str(),
                       O_DIRECTORY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  const SignIn sign_in = ReadSignIn(credential);
  if (sign_in.key != old_key || absl::Now() < next_refresh_) return;
  // This makes the CLI take the sign-in for one that is about to expire.
  const absl::Duration ahead =
      std::max(sign_in.expiry - absl::Now() + absl::Seconds(1), kRefreshAhead);
  Credential refresher = credential;
  refresher.command.insert(refresher.command.begin(),
                           {"env", "GROK_DISABLE_AUTOUPDATER=1",
                            absl::StrCat("GROK_AUTH_EARLY_INVALIDATION_SECS=",
                                         absl::ToInt64Seconds(ahead))});
  RunCommand(refresher).IgnoreError();
  next_refresh_ = absl::Now() + kRefreshPause;
}

absl::StatusOr<std::string> Secrets::FindSignIn(const Credential& credential) {
  SignIn sign_in = ReadSignIn(credential);
  if (sign_in.is_due()) {
    const std::lock_guard lock(mutex_);
    Refresh(credential, sign_in.key);
    sign_in = ReadSignIn(credential);
  }
  if (sign_in.key.empty() || sign_in.expiry < absl::Now()) {
    return absl::UnauthenticatedError(
        "the sign-in has ended and could not be refreshed; run `grok login` as "
        "the service's user");
  }
  return sign_in.key;
}

// The command prints a token, or JSON that has one.
absl::StatusOr<std::string> Secrets::Mint(const Credential& credential) {
  const std::lock_guard lock(mutex_);
  Minted& minted = minted_[credential.token];
  if (absl::Now() < minted.good_until) return minted.secret;
  const absl::StatusOr<std::string> output = RunCommand(credential);
  const Json json = ParseJson(output.value_or(""));
  minted.secret =
      json.is_object()
          ? TextAt(json, "access_token")
          : std::string(absl::StripAsciiWhitespace(output.value_or("")));
  if (minted.secret.empty()) {
    return absl::UnauthenticatedError(absl::StrCat(
        "the auth provider's command gave no token: ",
        output.ok() ? "it printed none" : output.status().message()));
  }
  const int64_t said = NumberAt(json, "expires_in");
  const int64_t seconds = said > 0 ? said : credential.lifetime_seconds;
  minted.good_until =
      absl::Now() +
      (seconds > 0 ? absl::Seconds(seconds) : kDefaultLifetime) * kUsedShare;
  return minted.secret;
}

}  // namespace grokd::gateway
