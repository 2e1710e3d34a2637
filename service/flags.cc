#include "service/flags.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "service/base/sizes.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/base/user_input.h"
#include "service/http/origins.h"
#include "service/process/cgroups.h"
#include "service/rpc/tokens.h"
#include "service/sandbox/backend.h"
#include "service/store/sql/lease.h"

ABSL_FLAG(std::string, data_dir, "",
          "Where the store, socket and token are kept. If empty, "
          "$XDG_STATE_HOME/grokd or else ~/.local/state/grokd.");
ABSL_FLAG(std::string, grok, "grok",
          "The Grok CLI: a path, or a name on PATH.");
ABSL_FLAG(std::string, api_key_file, "",
          "A file that holds the model's key, to use in place of XAI_API_KEY "
          "and of the CLI's sign-in.");
ABSL_FLAG(std::string, listen, "127.0.0.1:50051",
          "The TCP address, as HOST:PORT. Empty for none.");
ABSL_FLAG(std::string, http, "",
          "The address of the web console and /metrics, as HOST:PORT. It has "
          "the tokens and TLS of --listen. Empty for none.");
ABSL_FLAG(std::vector<std::string>, http_urls, {},
          "Other URLs that lead to --http, such as a proxy's, separated by "
          "commas. Sign-in links use the first.");
ABSL_FLAG(std::string, tls_cert, "", "The TCP ports' certificate chain (PEM).");
ABSL_FLAG(std::string, tls_key, "", "The TCP ports' private key (PEM).");
ABSL_FLAG(std::string, tls_client_ca, "",
          "Let in clients whose certificate this CA signed (PEM).");
ABSL_FLAG(bool, allow_plaintext, false,
          "Serve an address other than loopback without TLS. Tokens are still "
          "needed, and travel in the clear.");
ABSL_FLAG(std::string, tokens_file, "",
          "Named tokens, as lines of \"NAME TOKEN [read-only]\". Changes take "
          "effect at once. If empty, DATA_DIR/tokens if it exists.");
ABSL_FLAG(std::vector<std::string>, workspace_roots, {},
          "Directories, separated by commas, within which every cwd must be.");
ABSL_FLAG(std::string, sandbox, "auto",
          "What confines work: bubblewrap, landlock, or auto for the first of "
          "those that works here.");
ABSL_FLAG(std::vector<std::string>, sandbox_read, {},
          "More files and directories that confined work can read, separated "
          "by commas.");
ABSL_FLAG(std::vector<std::string>, sandbox_write, {},
          "More that ACCESS_WORKSPACE can write, such as a cache. All sessions "
          "share them.");
ABSL_FLAG(std::vector<std::string>, pass_env, {},
          "More of the service's variables that confined work gets, separated "
          "by commas. In a name, * stands for any text.");
ABSL_FLAG(std::string, default_access, "workspace",
          "What a new session or a job may touch if it names no access: "
          "workspace, read-only or full.");
ABSL_FLAG(std::string, default_network, "public",
          "What confined work can reach if it names no network: public, "
          "listed, none or host.");
ABSL_FLAG(std::string, default_memory_limit, "",
          "The memory that a turn or a job may use if it names no limit, such "
          "as 8G. If empty, three quarters of the machine's or the "
          "container's.");
ABSL_FLAG(int, default_process_limit, grokd::terms::Defaults().processes,
          "How many processes it may have at once.");
ABSL_FLAG(std::string, default_output_limit, "512M",
          "How much output it may write.");
ABSL_FLAG(int, max_live_turns, grokd::sessions::Policy().max_live_turns,
          "How many turns may run at once. Each CLI takes about 105 MB.");
ABSL_FLAG(int, max_warm_sessions, grokd::sessions::Policy().max_warm_sessions,
          "How many idle CLI processes keep_warm may keep, beside those of "
          "running turns.");
ABSL_FLAG(int, max_queued_turns, grokd::sessions::Policy().max_queued_turns,
          "How many turns may wait.");
ABSL_FLAG(int, max_jobs, grokd::jobs::Limits().max_running,
          "How many jobs may run at once.");
ABSL_FLAG(int, max_wake_chain, grokd::jobs::Limits().max_wake_chain,
          "How many times in a row jobs may wake a session with no caller in "
          "between.");
ABSL_FLAG(std::string, background_wait, "1m",
          "How long subagents and monitors get after the agent's answer, and "
          "how long "
          "a server or watcher that the agent left running may be idle.");
ABSL_FLAG(std::vector<std::string>, backends, {},
          "Other gRPC services that agents can call with `grokctl rpc`, as "
          "NAME=ADDRESS, separated by commas.");
ABSL_FLAG(
    std::string, retention, "",
    "Delete turns, jobs and their events this long after they end, such as "
    "30d. If empty, nothing is deleted.");
ABSL_FLAG(std::string, webhooks_file, "",
          "Who gets webhooks, as lines of \"NAME URL SECRET [TYPE...]\". If "
          "empty, DATA_DIR/webhooks if it exists.");
ABSL_FLAG(std::string, webhook_ca, "",
          "Trust this CA (PEM) for webhooks, in place of the system's.");
ABSL_FLAG(std::string, webhook_timeout, "15s",
          "How long a receiver of webhooks has to answer.");
ABSL_FLAG(std::string, webhook_backoff, "1s",
          "The first pause after a webhook fails. Each next one is double.");
ABSL_FLAG(std::string, on_shutdown, "handover",
          "What SIGTERM does to running turns. \"handover\" leaves them "
          "running for the next start. \"drain\" waits for them, for where "
          "they cannot outlive the service, as in a container. Ctrl-C ends "
          "them at once.");
ABSL_FLAG(std::string, reattach_within, "2m",
          "How long turns go on after the service has stopped or died, before "
          "they are interrupted. With --database, less than --lease.");
ABSL_FLAG(std::string, drain_timeout, "20s",
          "With --on_shutdown=drain, how long running turns get to end. A "
          "second signal ends them at once.");
ABSL_FLAG(std::string, keepalive, "30s",
          "How often to ping a quiet connection, and how long it has to "
          "answer.");
ABSL_FLAG(std::string, database, "",
          "A postgresql:// URL. The services that share it act as one. If "
          "empty, SQLite in the data directory.");
ABSL_FLAG(std::string, database_file, "",
          "A file that holds that URL, to use in place of --database.");
ABSL_FLAG(std::string, host, "",
          "This service's name among those that share the database. If empty, "
          "the name that its data directory has had, or else the machine's.");
ABSL_FLAG(std::string, advertise, "",
          "Where the other hosts reach --listen, as HOST or HOST:PORT. If "
          "empty, --listen itself, or the address that reaches the database.");
ABSL_FLAG(std::string, lease, "30s",
          "How long a host can go without the database before it counts as "
          "down. It ends its turns a little earlier.");
ABSL_FLAG(bool, copy_store, false,
          "Copy the data directory's SQLite store to --database and exit. No "
          "service may be using it.");
ABSL_FLAG(bool, tick, false,
          "Run the schedules that are due and exit, with no TCP port. If a "
          "service is running, do nothing.");
ABSL_FLAG(std::string, backup, "",
          "Copy the store to this new file and exit. A service may be "
          "running.");

namespace grokd {
namespace {

constexpr absl::string_view kUsage =
    "runs the Grok CLI as a gRPC service.\n\n"
    "Each flag can also be set in the environment, as GROKD_DATA_DIR is.";

bool IsOurs(absl::string_view file) { return absl::EndsWith(file, "flags.cc"); }

absl::Status BadFlag(absl::string_view name, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("--", name, " ", problem));
}

absl::Status ApplyEnvironment() {
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    const std::string variable = "GROKD_" + absl::AsciiStrToUpper(name);
    const char* value = std::getenv(variable.c_str());
    std::string error;
    if (value != nullptr && IsOurs(flag->Filename()) &&
        !flag->ParseFrom(value, &error)) {
      return absl::InvalidArgumentError(absl::StrCat(variable, ": ", error));
    }
  }
  return absl::OkStatus();
}

// Neither a shell nor systemd expands the "~" of "--flag=~/file".
void ExpandHomeInPathFlags() {
  for (absl::Flag<std::string>* flag :
       {&FLAGS_data_dir, &FLAGS_grok, &FLAGS_api_key_file, &FLAGS_tls_cert,
        &FLAGS_tls_key, &FLAGS_tls_client_ca, &FLAGS_tokens_file,
        &FLAGS_webhooks_file, &FLAGS_webhook_ca, &FLAGS_database_file,
        &FLAGS_backup}) {
    absl::SetFlag(flag, ExpandHome(absl::GetFlag(*flag)));
  }
  std::vector<std::string> roots = absl::GetFlag(FLAGS_workspace_roots);
  for (std::string& root : roots) {
    absl::StripAsciiWhitespace(&root);
    root = ExpandHome(root);
  }
  absl::SetFlag(&FLAGS_workspace_roots, roots);
}

absl::StatusOr<absl::Duration> GetDuration(const absl::Flag<std::string>& flag,
                                           absl::Duration least) {
  const absl::string_view name = absl::GetFlagReflectionHandle(flag).Name();
  const auto duration = ParseDuration(absl::GetFlag(flag));
  if (!duration) return BadFlag(name, "needs a duration, such as 90s or 30d");
  if (*duration >= least) return *duration;
  return BadFlag(name, "must be at least " + absl::FormatDuration(least));
}

absl::StatusOr<Path> GetDataDirectory() {
  Path given = absl::GetFlag(FLAGS_data_dir);
  if (!given.empty()) return given;
  const Path state = GetEnv("XDG_STATE_HOME");
  if (state.is_absolute()) return state / "grokd";
  const Path home = GetEnv("HOME");
  if (home.empty()) return BadFlag("data_dir", "is needed, as HOME is not set");
  return home / ".local/state/grokd";
}

absl::StatusOr<std::string> ReadApiKey(const Path& file) {
  const absl::StatusOr<std::string> text = ReadFile(file);
  if (!text.ok()) {
    return BadFlag("api_key_file",
                   absl::StrCat("cannot be read: ", text.status().message()));
  }
  const absl::string_view key = rpc::TrimSecret(*text);
  if (key.empty() || !std::ranges::all_of(key, absl::ascii_isgraph)) {
    return BadFlag("api_key_file", "must hold the key and nothing else");
  }
  return std::string(key);
}

absl::StatusOr<sessions::Policy> GetPolicy() {
  sessions::Policy policy{absl::GetFlag(FLAGS_max_live_turns),
                          absl::GetFlag(FLAGS_max_queued_turns)};
  if (policy.max_live_turns < 1) {
    return BadFlag("max_live_turns", "must be at least 1");
  }
  policy.max_warm_sessions = absl::GetFlag(FLAGS_max_warm_sessions);
  if (policy.max_warm_sessions < 0) {
    return BadFlag("max_warm_sessions", "is negative");
  }
  if (policy.max_queued_turns < 0) {
    return BadFlag("max_queued_turns", "is negative");
  }
  for (const std::string& root : absl::GetFlag(FLAGS_workspace_roots)) {
    const auto real = RealPath(root);
    if (!real || !IsDirectory(*real)) {
      return BadFlag("workspace_roots",
                     absl::StrCat("has \"", root, "\", which is no directory"));
    }
    policy.workspace_roots.push_back(*real);
  }
  return policy;
}

absl::StatusOr<std::vector<Path>> GetPaths(
    const absl::Flag<std::vector<std::string>>& flag) {
  std::vector<Path> paths;
  for (std::string text : absl::GetFlag(flag)) {
    absl::StripAsciiWhitespace(&text);
    if (text.empty()) continue;
    const Path path = ExpandHome(text);
    if (!Exists(path)) {
      return BadFlag(absl::GetFlagReflectionHandle(flag).Name(),
                     absl::StrCat("has \"", text, "\", which does not exist"));
    }
    std::error_code error;
    paths.push_back(std::filesystem::absolute(path, error));
  }
  return paths;
}

absl::Status GetSandboxAdditions(Settings& settings) {
  settings.sandbox = absl::GetFlag(FLAGS_sandbox);
  if (settings.sandbox != "auto" && settings.sandbox != sandbox::kBubblewrap &&
      settings.sandbox != sandbox::kLandlock) {
    return BadFlag("sandbox", "must be auto, bubblewrap or landlock");
  }
  ASSIGN_OR_RETURN(settings.sandbox_read, GetPaths(FLAGS_sandbox_read));
  ASSIGN_OR_RETURN(settings.sandbox_write, GetPaths(FLAGS_sandbox_write));
  for (std::string name : absl::GetFlag(FLAGS_pass_env)) {
    absl::StripAsciiWhitespace(&name);
    if (absl::StrContains(name, '=')) {
      return BadFlag("pass_env", "takes the names of variables, not values");
    }
    settings.pass_env.push_back(name);
  }
  return absl::OkStatus();
}

// The name of an enum's value, from a flag such as "read-only".
std::string GetEnumName(const absl::Flag<std::string>& flag,
                        absl::string_view prefix) {
  const std::string word = absl::AsciiStrToUpper(absl::StrReplaceAll(
      absl::StripAsciiWhitespace(absl::GetFlag(flag)), {{"-", "_"}}));
  return absl::StrCat(prefix, absl::StripPrefix(word, prefix));
}

absl::StatusOr<int64_t> GetSize(const absl::Flag<std::string>& flag) {
  const std::optional<int64_t> size = ParseSize(absl::GetFlag(flag));
  if (size > 0) return *size;
  return BadFlag(absl::GetFlagReflectionHandle(flag).Name(),
                 "needs a size, such as 512M or 8G");
}

absl::StatusOr<terms::Defaults> GetDefaults() {
  terms::Defaults defaults{
      .memory_bytes = process::UsableMemoryBytes() / 4 * 3,
      .processes = absl::GetFlag(FLAGS_default_process_limit)};
  if (!v1::Access_Parse(GetEnumName(FLAGS_default_access, "ACCESS_"),
                        &defaults.access) ||
      defaults.access == v1::ACCESS_UNSPECIFIED) {
    return BadFlag("default_access", "must be workspace, read-only or full");
  }
  if (!v1::NetworkMode_Parse(
          GetEnumName(FLAGS_default_network, "NETWORK_MODE_"),
          &defaults.network) ||
      defaults.network == v1::NETWORK_MODE_UNSPECIFIED) {
    return BadFlag("default_network", "must be public, listed, none or host");
  }
  if (!absl::GetFlag(FLAGS_default_memory_limit).empty()) {
    ASSIGN_OR_RETURN(defaults.memory_bytes,
                     GetSize(FLAGS_default_memory_limit));
  }
  if (defaults.processes < 1) {
    return BadFlag("default_process_limit", "must be at least 1");
  }
  ASSIGN_OR_RETURN(defaults.output_bytes, GetSize(FLAGS_default_output_limit));
  return defaults;
}

absl::StatusOr<jobs::Limits> GetJobLimits() {
  const jobs::Limits limits{absl::GetFlag(FLAGS_max_jobs),
                            absl::GetFlag(FLAGS_max_wake_chain)};
  if (limits.max_running < 0) return BadFlag("max_jobs", "is negative");
  if (limits.max_wake_chain < 0)
    return BadFlag("max_wake_chain", "is negative");
  return limits;
}

absl::StatusOr<std::string> GetBackends() {
  const std::vector<std::string> backends = absl::GetFlag(FLAGS_backends);
  for (const std::string& backend : backends) {
    const size_t equals = backend.find('=');
    if (equals == 0 || equals >= backend.size() - 1) {
      return BadFlag("backends", absl::StrCat("has \"", backend,
                                              "\", which is not NAME=ADDRESS"));
    }
  }
  return absl::StrJoin(backends, ",");
}

absl::StatusOr<http::Options> GetHttp(const rpc::Listener& grpc) {
  http::Options options{.listener = grpc};
  options.listener.address = absl::GetFlag(FLAGS_http);
  absl::StripAsciiWhitespace(&options.listener.address);
  RETURN_IF_ERROR(rpc::CheckListener(options.listener, "--http").status());
  for (const std::string& url : absl::GetFlag(FLAGS_http_urls)) {
    const std::optional<std::string> origin = http::ParseOrigin(url);
    if (!origin) {
      return BadFlag("http_urls",
                     absl::StrCat("has \"", url,
                                  "\", which is not http[s]://HOST[:PORT]"));
    }
    options.origins.push_back(*origin);
  }
  return options;
}

absl::StatusOr<webhooks::Options> GetWebhooks(const Path& data_dir) {
  webhooks::Options options{.file = absl::GetFlag(FLAGS_webhooks_file),
                            .ca_file = absl::GetFlag(FLAGS_webhook_ca)};
  ASSIGN_OR_RETURN(options.timeout,
                   GetDuration(FLAGS_webhook_timeout, absl::Milliseconds(100)));
  ASSIGN_OR_RETURN(options.backoff,
                   GetDuration(FLAGS_webhook_backoff, absl::Microseconds(1)));
  if (!options.ca_file.empty() && !ReadFile(options.ca_file).ok()) {
    return BadFlag("webhook_ca", "names no file that can be read");
  }
  if (options.file.empty()) {
    if (!Exists(data_dir / "webhooks")) return options;
    options.file = data_dir / "webhooks";
  }
  const absl::StatusOr<std::string> text = ReadFile(options.file);
  if (!text.ok()) {
    return BadFlag("webhooks_file",
                   absl::StrCat("cannot be read: ", text.status().message()));
  }
  auto receivers = webhooks::ParseReceivers(*text);
  if (!receivers.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        options.file.native(), ": ", receivers.status().message()));
  }
  options.receivers = *std::move(receivers);
  return options;
}

absl::StatusOr<store::PostgresUrl> GetDatabaseUrl() {
  const Path file = absl::GetFlag(FLAGS_database_file);
  const absl::string_view flag = file.empty() ? "database" : "database_file";
  absl::StatusOr<std::string> text = absl::GetFlag(FLAGS_database);
  if (!file.empty()) {
    if (!text->empty()) return BadFlag(flag, "cannot go with --database");
    text = ReadFile(file);
  }
  if (!text.ok()) {
    return BadFlag(flag,
                   absl::StrCat("cannot be read: ", text.status().message()));
  }
  auto url = store::PostgresUrl::Parse(rpc::TrimSecret(*text));
  if (!url.ok()) return BadFlag(flag, url.status().message());
  if (!file.empty()) url->secret_files.push_back(file);
  return url;
}

absl::StatusOr<std::optional<cluster::Settings>> GetCluster() {
  if (absl::GetFlag(FLAGS_database).empty() &&
      absl::GetFlag(FLAGS_database_file).empty()) {
    if (!absl::GetFlag(FLAGS_copy_store)) return std::nullopt;
    return BadFlag("copy_store", "needs --database");
  }
  if (!absl::GetFlag(FLAGS_backup).empty()) {
    return BadFlag("backup", "is for SQLite; back PostgreSQL up with pg_dump");
  }
  cluster::Settings settings{.host = absl::GetFlag(FLAGS_host),
                             .advertise = absl::GetFlag(FLAGS_advertise)};
  absl::StripAsciiWhitespace(&settings.host);
  absl::StripAsciiWhitespace(&settings.advertise);
  if (!settings.host.empty() && !store::IsHostName(settings.host)) {
    return BadFlag(
        "host", "takes up to 63 letters, digits, dots, dashes and underscores");
  }
  if (!settings.advertise.empty() &&
      !rpc::CheckListener(
           {.address = cluster::WithPort(settings.advertise, ":1"),
            .allow_plaintext = true})
           .ok()) {
    return BadFlag("advertise", "must be HOST or HOST:PORT");
  }
  ASSIGN_OR_RETURN(settings.url, GetDatabaseUrl());
  ASSIGN_OR_RETURN(settings.lease, GetDuration(FLAGS_lease, absl::Seconds(2)));
  if (settings.lease > absl::Hours(24)) {
    return BadFlag("lease", "must be at most a day");
  }
  return settings;
}

void WipeDatabaseUrl(std::span<char*> words) {
  const std::string url = absl::GetFlag(FLAGS_database);
  for (char* word : words) {
    char* const found = std::strstr(word, url.c_str());
    if (found != nullptr) std::fill_n(found, url.size(), '*');
  }
}

absl::StatusOr<Settings> GetSettings() {
  Settings settings{
      .grok = absl::GetFlag(FLAGS_grok),
      .api_key_file = absl::GetFlag(FLAGS_api_key_file),
      .listener = {absl::GetFlag(FLAGS_listen), absl::GetFlag(FLAGS_tls_cert),
                   absl::GetFlag(FLAGS_tls_key),
                   absl::GetFlag(FLAGS_tls_client_ca),
                   absl::GetFlag(FLAGS_allow_plaintext)},
      .tokens_file = absl::GetFlag(FLAGS_tokens_file),
      .retention = absl::InfiniteDuration(),
      .copy_store = absl::GetFlag(FLAGS_copy_store),
      .backup = absl::GetFlag(FLAGS_backup),
      .tick = absl::GetFlag(FLAGS_tick)};
  if (settings.tick) settings.listener = {};
  RETURN_IF_ERROR(rpc::CheckListener(settings.listener).status());
  if (!settings.tick) {
    ASSIGN_OR_RETURN(settings.http, GetHttp(settings.listener));
  }
  if (!settings.tokens_file.empty() && !Exists(settings.tokens_file)) {
    return BadFlag("tokens_file", "names no file");
  }
  if (!settings.api_key_file.empty()) {
    ASSIGN_OR_RETURN(settings.api_key, ReadApiKey(settings.api_key_file));
  }
  ASSIGN_OR_RETURN(settings.data_dir, GetDataDirectory());
  ASSIGN_OR_RETURN(settings.cluster, GetCluster());
  ASSIGN_OR_RETURN(settings.policy, GetPolicy());
  RETURN_IF_ERROR(GetSandboxAdditions(settings));
  ASSIGN_OR_RETURN(settings.defaults, GetDefaults());
  ASSIGN_OR_RETURN(settings.job_limits, GetJobLimits());
  ASSIGN_OR_RETURN(settings.webhooks, GetWebhooks(settings.data_dir));
  ASSIGN_OR_RETURN(settings.backends, GetBackends());
  ASSIGN_OR_RETURN(settings.background_wait,
                   GetDuration(FLAGS_background_wait, absl::Seconds(1)));
  const std::string on_shutdown = absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(absl::GetFlag(FLAGS_on_shutdown)));
  if (on_shutdown != "handover" && on_shutdown != "drain") {
    return BadFlag("on_shutdown", "must be handover or drain");
  }
  // Nothing comes back for the turns of a tick.
  settings.hands_over = on_shutdown == "handover" && !settings.tick;
  ASSIGN_OR_RETURN(settings.reattach_within,
                   GetDuration(FLAGS_reattach_within, absl::ZeroDuration()));
  ASSIGN_OR_RETURN(settings.drain_timeout,
                   GetDuration(FLAGS_drain_timeout, absl::ZeroDuration()));
  ASSIGN_OR_RETURN(settings.keepalive,
                   GetDuration(FLAGS_keepalive, absl::Seconds(1)));
  if (!absl::GetFlag(FLAGS_retention).empty()) {
    ASSIGN_OR_RETURN(settings.retention,
                     GetDuration(FLAGS_retention, absl::Seconds(1)));
  }
  return settings;
}

}  // namespace

absl::StatusOr<Settings> ParseFlags(int argc, char** argv) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = IsOurs;
  usage.version_string = [] { return "grokd " GROKD_VERSION "\n"; };
  usage.normalize_filename = [](absl::string_view file) {
    return Path(std::string(file)).filename().native();
  };
  RETURN_IF_ERROR(ApplyEnvironment());
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage(kUsage);
  const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
  if (words.size() > 1 && absl::StrContains(words[1], "://")) {
    return absl::InvalidArgumentError("a URL needs --database= before it");
  }
  if (words.size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("unexpected argument \"", words[1], "\"; see --help"));
  }
  WipeDatabaseUrl({argv, argv + argc});
  ExpandHomeInPathFlags();
  return GetSettings();
}

}  // namespace grokd
