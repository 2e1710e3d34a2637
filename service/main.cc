// grokd: runs the Grok CLI as a gRPC service.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/cluster/joining.h"
#include "service/cluster/member.h"
#include "service/core.h"
#include "service/flags.h"
#include "service/grok/environment.h"
#include "service/http/server.h"
#include "service/metrics/metrics.h"
#include "service/process/cgroups.h"
#include "service/process/keeper_supervisor.h"
#include "service/process/spawn.h"
#include "service/rpc/cluster_service.h"
#include "service/rpc/console_service.h"
#include "service/rpc/forwarder.h"
#include "service/rpc/goal_service.h"
#include "service/rpc/grok_service.h"
#include "service/rpc/health.h"
#include "service/rpc/job_service.h"
#include "service/rpc/reflection.h"
#include "service/rpc/schedule_service.h"
#include "service/rpc/server.h"
#include "service/sandbox/host.h"
#include "service/schedules/tick.h"
#include "service/sessions/payloads.h"
#include "service/store/data_directory.h"
#include "service/webhooks/webhooks.h"

namespace grokd {
namespace {

// A live turn takes two descriptors, and a connection one.
constexpr rlim_t kWantedDescriptors = 65536;

void PrepareProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the limit fails instead.
  std::signal(SIGCHLD, SIG_DFL);  // If ignored, children cannot be waited for.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur =
      std::clamp(kWantedDescriptors, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::StatusOr<Path> FindKeeper() {
  Path keeper =
      RealPath("/proc/self/exe").value_or("").parent_path() / "grokd-keeper";
  for (const Path& part : {keeper, keeper.parent_path() / "grokd-gateway"}) {
    if (FindExecutable(part)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(part.native(), " is missing; it belongs beside grokd"));
  }
  return keeper;
}

// The path with links resolved, as far as it exists yet.
Path Resolved(const Path& path) {
  std::error_code error;
  return std::filesystem::weakly_canonical(
      std::filesystem::absolute(path, error), error);
}

void ReportBackend(const absl::StatusOr<sandbox::Backend>& backend,
                   const Path& data_dir) {
  const std::string report =
      backend.ok() ? backend->name : std::string(backend.status().message());
  if (backend.ok()) {
    LogInfo("sandbox", {{"backend", report}});
  } else {
    LogError("no_sandbox", {{"error", report}});
  }
  const Path file = sandbox::BackendFileIn(data_dir);
  if (ReadFile(file).value_or("") == report) return;
  MakePrivateDirectory(file.parent_path()).IgnoreError();
  WritePrivateFile(file, report).IgnoreError();
}

absl::StatusOr<grok::Installation> DescribeInstallation(
    const Settings& settings, const Path& data_dir, const Path& keeper) {
  const std::string grok_home = GetEnv("GROK_HOME");
  grok::Installation installation{
      .program = settings.grok,
      .home = Resolved(grok_home.empty() ? Path(GetEnv("HOME")) / ".grok"
                                         : Path(grok_home)),
      .data_dir = data_dir,
      .keeper = keeper,
      .backends = settings.backends,
      .background_wait = settings.background_wait,
      .reattach_within = settings.reattach_within,
      .environment = process::CurrentEnvironment(),
      .directories = {data_dir / "workspaces",
                      settings.policy.workspace_roots}};
  sandbox::Policy& sandbox = installation.sandbox;
  sandbox.hidden = {data_dir, installation.home, installation.SharedSessions()};
  const Path landlock = keeper.parent_path() / "grokd-landlock";
  sandbox.programs = {keeper, keeper.parent_path() / "grokd-gateway", landlock,
                      settings.grok};
  sandbox.empty_file = installation.Scratch() / "empty";
  // The CLI runs in other directories, and must find the same home from each.
  if (!grok_home.empty() || GetEnv("HOME").empty()) {
    installation.environment["GROK_HOME"] = installation.home;
  }
  if (!settings.api_key.empty())
    grok::UseOnlyKey(settings.api_key, installation);
  for (const Path& secret :
       {settings.api_key_file, settings.tokens_file, settings.listener.tls_key,
        settings.webhooks.file}) {
    if (!secret.empty()) sandbox.hidden.push_back(Resolved(secret));
  }
  if (settings.cluster) {
    // Once the lease is over, another host can take this one's sessions.
    installation.reattach_within =
        std::min(installation.reattach_within,
                 store::Lease::UsablePart(settings.cluster->lease));
    for (const Path& secret : settings.cluster->url.secret_files) {
      sandbox.hidden.push_back(Resolved(secret));
    }
    for (const std::string& variable : store::PostgresVariables()) {
      installation.environment.erase(variable);
    }
  }
  sandbox.readable = settings.sandbox_read;
  sandbox.writable = settings.sandbox_write;
  sandbox.passed_variables = settings.pass_env;
  sandbox.state = data_dir / "sandbox";
  RETURN_IF_ERROR(AddHost(installation.environment,
                          settings.policy.workspace_roots, sandbox));
  RETURN_IF_ERROR(PrepareScratch(installation));
  sandbox.backend = ChooseBackend(sandbox, settings.sandbox, landlock);
  ReportBackend(sandbox.backend, data_dir);
  return installation;
}

jobs::Machine DescribeMachine(const grok::Installation& installation) {
  return {installation.Jobs(), GetEnv("HOME"), [&installation] {
            return grok::ShellEnvironment(installation.environment,
                                          installation.home);
          }};
}

// The service, from its first call to its last. `lease` is null with SQLite.
class Service {
 public:
  Service(const Settings& settings, const turns::Runtime& runtime,
          const Path& data_dir, store::Lease* lease)
      : settings_(settings),
        runtime_(runtime),
        lease_(lease),
        socket_(data_dir / "grokd.sock"),
        tokens_(data_dir / "token", settings.tokens_file.empty()
                                        ? data_dir / "tokens"
                                        : settings.tokens_file),
        core_(runtime, settings.policy, settings.job_limits,
              DescribeMachine(runtime.cli.installation())),
        webhooks_(runtime.loop, runtime.store, runtime.events,
                  settings.webhooks),
        credentials_{tokens_,
                     [this](absl::string_view token) {
                       return core_.live_turns.FindAgent(token);
                     },
                     lease == nullptr ? "" : Sha256(lease->secret())} {
    rpc::AddGrokService(methods_, core_.sessions, core_.settler, payloads_,
                        runtime.store, runtime.events);
    rpc::AddJobService(methods_, core_.jobs, runtime.loop, runtime.store);
    rpc::AddGoalService(methods_, core_.goals, runtime.store);
    rpc::AddScheduleService(methods_, core_.schedules, runtime.store);
    rpc::AddClusterService(methods_, local_host_);
    rpc::AddConsoleService(methods_, console_, runtime.store);
    rpc::AddHealthService(methods_, runtime.loop, write_probe_, draining_);
    rpc::AddReflectionService(methods_);
    for (const auto& [path, method] : methods_) metrics::AddMethod(path);
    if (lease != nullptr) JoinCluster(*lease);
  }

  absl::Status Run() {
    absl::Status status;
    const auto serve = [&]() -> Task<> { status = co_await Serve(); };
    runtime_.loop.OnTermination([this](int signal) {
      cluster::DisableRestart();
      if (signal == SIGINT || (draining_.is_set() && !settings_.hands_over)) {
        hurry_.Set();
      }
      draining_.Set();
    });
    runtime_.loop.Run(serve());
    return status;
  }

 private:
  void JoinCluster(const store::Lease& lease) {
    member_.emplace(runtime_.loop, runtime_.store, runtime_.events, lease,
                    cluster::Member::Tokens{
                        std::bind_front(&rpc::Tokens::OwnerDigest, &tokens_),
                        std::bind_front(&rpc::Tokens::AdmitOwners, &tokens_)});
    forwarder_.emplace(runtime_.loop, runtime_.store,
                       rpc::Peers::Options{lease.duration() / 2,
                                           settings_.listener.allow_plaintext},
                       methods_);
  }

  // Recovery starts work, which must be drained even if a later step fails.
  Task<absl::Status> Serve() {
    CO_RETURN_IF_ERROR(tokens_.Load());
    CO_RETURN_IF_ERROR(web_.Listen(settings_.keepalive));
    const rpc::Server::Options options{
        socket_, runtime_.cli.installation().AgentSocket(), settings_.listener,
        settings_.keepalive};
    CO_ASSIGN_OR_RETURN(const auto server,
                        rpc::Server::Start(runtime_.loop, options, methods_,
                                           credentials_, request_budget_));
    absl::Status status = LinkAgentSocket(runtime_.cli.installation());
    if (status.ok()) status = co_await webhooks_.Start();
    if (status.ok()) status = co_await core_.sessions.Recover();
    if (status.ok()) status = co_await core_.jobs.Recover();
    if (status.ok() && member_) {
      status = co_await member_->Start(server->address(),
                                       settings_.cluster->advertise,
                                       settings_.listener.tls_cert);
    }
    if (status.ok()) status = co_await Work(*server);

    const bool hands_over = settings_.hands_over && !hurry_.is_set();
    LogInfo(hands_over ? "handing_over" : "draining");
    const Deadline drained = runtime_.loop.After(
        hands_over ? absl::ZeroDuration() : settings_.drain_timeout);
    if (hands_over) {
      co_await core_.sessions.HandOver();
    } else {
      co_await core_.sessions.Drain(drained, hurry_);
    }
    if (lease_ != nullptr && core_.live_turns.has_left_turns()) {
      lease_->KeepUntilExpiry();
    }
    if (forwarder_) co_await forwarder_->Drain(drained, hurry_);
    if (member_) member_->Close();
    core_.running_jobs.Close();
    co_await webhooks_.Close();
    runtime_.events.Close(Draining());
    co_await web_.Shutdown();
    co_await server->Shutdown();
    LogInfo("stopped");
    co_return status;
  }

  Task<absl::Status> Work(rpc::Server& server) {
    Loop& loop = runtime_.loop;
    server.Accept();
    web_.Accept();
    LogInfo("listening", {{"socket", socket_.native()},
                          {"address", server.address()},
                          {"http", web_.url()},
                          {"version", GROKD_VERSION}});
    loop.Spawn(core_.sessions.KeepQueueMoving());
    loop.Spawn(
        core_.sessions.housekeeper().Run(settings_.retention, draining_));
    loop.Spawn(core_.jobs.KeepHouse(settings_.retention));
    loop.Spawn(runtime_.secrets->KeepHouse(draining_));
    loop.Spawn(core_.goals.KeepTime(draining_));
    schedules::Scheduler& scheduler = core_.schedules.scheduler();
    loop.Spawn(scheduler.KeepHouse(settings_.retention, draining_));
    absl::Status status;
    if (settings_.tick) {
      status = co_await schedules::Tick(runtime_, scheduler, draining_);
      co_await webhooks_.Finish(draining_);
      draining_.Set();
    } else {
      co_await scheduler.Run(draining_);
    }
    co_return status;
  }

  const Settings& settings_;
  const turns::Runtime runtime_;
  store::Lease* const lease_;
  const Path socket_;
  rpc::Tokens tokens_;
  Core core_;
  sessions::Payloads payloads_{runtime_.loop, runtime_.store};
  store::WriteProbe write_probe_{runtime_.loop, runtime_.store};
  webhooks::Webhooks webhooks_;
  const rpc::Credentials credentials_;
  const cluster::LocalHost local_host_{runtime_.store, core_.sessions,
                                       core_.ledger};
  rpc::Methods methods_;
  std::optional<cluster::Member> member_;
  std::optional<rpc::Forwarder> forwarder_;
  rpc::RequestBudget request_budget_{runtime_.loop};
  http::Server web_{runtime_.loop, settings_.http,  methods_,
                    credentials_,  request_budget_, runtime_.store};
  rpc::Console console_{[this] { return web_.public_url(); }, tokens_};
  Flag draining_;
  Flag hurry_;
};

absl::Status Main(int argc, char** argv) {
  std::vector<std::string> command(argv, argv + argc);
  ASSIGN_OR_RETURN(const Settings settings, ParseFlags(argc, argv));
  if (!settings.backup.empty()) {
    return store::Store::Backup(store::DatabaseIn(settings.data_dir),
                                settings.backup);
  }
  if (settings.copy_store) {
    return cluster::CopyStore(*settings.cluster, settings.data_dir);
  }
  PrepareProcess();
  ASSIGN_OR_RETURN(const Path keeper, FindKeeper());
  auto claim = store::ClaimDataDirectory(settings.data_dir);
  // Whoever has the directory fires its schedules.
  if (settings.tick && absl::IsAlreadyExists(claim.status())) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const store::DataDirectory data, std::move(claim));
  RETURN_IF_ERROR(
      cluster::CheckKindOfStore(data.path, settings.cluster.has_value()));
  ASSIGN_OR_RETURN(grok::Installation installation,
                   DescribeInstallation(settings, data.path, keeper));
  const absl::StatusOr<Path> cgroups = process::ClaimCgroup();
  if (cgroups.ok()) {
    LogInfo("cgroup_claimed", {{"path", cgroups->native()}});
  } else {
    LogInfo("no_cgroup", {{"reason", cgroups.status().message()}});
  }
  std::unique_ptr<store::Lease> lease;
  if (settings.cluster) {
    if (settings.tick) command.clear();  // The next tick will try again.
    ASSIGN_OR_RETURN(lease,
                     cluster::Join(*settings.cluster, data.path, command));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<store::Database> database,
                   lease ? store::OpenPostgres(*lease)
                         : store::OpenSqlite(store::DatabaseIn(data.path)));
  Loop loop;
  const auto store = std::make_unique<store::Store>(loop, std::move(database));
  events::EventLog events(loop, *store);
  process::KeeperSupervisor supervisor(loop, keeper, installation.Relays());
  grok::Cli cli(loop, supervisor, std::move(installation));
  absl::Status status = Service(settings,
                                {loop, *store, events, supervisor, cli,
                                 settings.defaults, cgroups.value_or(Path())},
                                data.path, lease.get())
                            .Run();
  // The database went away while the service was starting.
  if (store::IsOutage(status)) cluster::StartOver(command, status);
  return status;
}

}  // namespace
}  // namespace grokd

int main(int argc, char** argv) {
  const absl::Status status = grokd::Main(argc, argv);
  if (status.ok()) return EXIT_SUCCESS;
  grokd::LogError("failed", {{"error", status.message()}});
  return EXIT_FAILURE;
}
