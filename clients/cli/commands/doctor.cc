// grokctl doctor.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/context.h"
#include "clients/cli/host.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/safe_text.h"
#include "clients/cli/subprocess.h"
#include "grokd/v1/cluster_service.grpc.pb.h"
#include "service/base/status_macros.h"
#include "service/grok/environment.h"
#include "service/sandbox/backend.h"
#include "service/store/data_directory.h"

namespace grokd::cli {
namespace {

constexpr absl::Duration kProbeTimeout = absl::Seconds(20);
constexpr uintmax_t kLowDiskBytes = 100 << 20;
constexpr size_t kNameColumns = 9;

struct Verdict {
  const char* name;
  const char* mark;
  Style style;
};

constexpr Verdict kOk{"ok", "✓", Style::kGreen};
constexpr Verdict kWarning{"warning", "!", Style::kYellow};
constexpr Verdict kFailed{"failed", "✗", Style::kRed};

struct Finding {
  std::string name;
  const Verdict* verdict;
  std::string detail;
  std::string fix;
};

using Findings = std::vector<Finding>;

Finding CheckService(const Client& client) {
  const absl::Status status = Ping(client);
  if (status.ok()) return {"service", &kOk, "answers at " + client.address()};
  return {"service", &kFailed, std::string(status.message()),
          absl::IsUnavailable(status) && client.address().starts_with("unix:")
              ? "Start it with: grokctl daemon install"
              : "Check GROKD_ADDRESS and GROKD_TOKEN."};
}

void CheckCli(const ServiceSettings& settings, Findings& findings) {
  const std::string given = settings.Get("GROKD_GROK");
  const std::string name = given.empty() ? "grok" : given;
  const std::optional<Path> program = settings.FindProgram(name);
  if (!program) {
    findings.push_back({"cli", &kFailed, name + " was not found",
                        "Run: npm install -g @xai-official/grok"});
    return;
  }
  findings.push_back({"cli", &kOk, *program});
  const auto version = RunProgram({*program, "--version"}, kProbeTimeout);
  findings.push_back(version.ok()
                         ? Finding{"version", &kOk, *version}
                         : Finding{"version", &kFailed,
                                   std::string(version.status().message()),
                                   "Install the CLI again."});
}

// It looks for a key, and calls no model to try it.
Finding CheckKey(const ServiceSettings& settings) {
  if (const std::string file = settings.Get("GROKD_API_KEY_FILE");
      !file.empty()) {
    return {"key", &kOk, "the key is in " + file};
  }
  const std::string home = settings.Get("GROK_HOME");
  const Path login =
      Path(home.empty() ? settings.Get("HOME") + "/.grok" : home) / "auth.json";
  for (const char* variable : grok::kKeyVariables) {
    if (settings.Get(variable).empty()) continue;
    if (!Exists(login)) return {"key", &kOk, absl::StrCat(variable, " is set")};
    return {"key", &kWarning,
            absl::StrCat(variable, " is set, but the CLI prefers the login in ",
                         login.native()),
            "To use the key, give it to grokd with --api_key_file."};
  }
  if (Exists(login)) return {"key", &kOk, "a login is in " + login.native()};
  return {"key", &kFailed, "XAI_API_KEY is not set, and there is no login",
          "Give grokd XAI_API_KEY, or run: grok login"};
}

// Only the service can tell, since it may run with fewer rights than this.
Finding CheckSandbox(const Path& data_dir) {
  const absl::StatusOr<std::string> report =
      ReadFile(sandbox::BackendFileIn(data_dir));
  if (!report.ok()) {
    return {"sandbox", &kWarning, std::string(report.status().message()),
            "grokd chooses a sandbox when it starts."};
  }
  if (*report == sandbox::kBubblewrap || *report == sandbox::kLandlock) {
    return {"sandbox", &kOk, *report};
  }
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(*report, absl::MaxSplits("); ", 1));
  return {"sandbox", &kFailed, parts.first + ")",
          "To get one, " + parts.second};
}

std::string Bytes(uintmax_t bytes) {
  constexpr uintmax_t kGigabyte = 1'000'000'000;
  if (bytes >= kGigabyte) return absl::StrCat(bytes / kGigabyte, " GB");
  return FormatCount(static_cast<int64_t>(bytes)) + "B";
}

Finding CheckStore(const Path& data_dir) {
  const Path database = store::DatabaseIn(data_dir);
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(database, error);
  if (error) {
    return {"store", &kWarning, database.native() + ": " + error.message(),
            "grokd makes it when it first starts."};
  }
  if (access(database.c_str(), R_OK | W_OK) != 0) {
    return {"store", &kFailed, database.native() + " is not writable",
            "Check its owner and its file system."};
  }
  const uintmax_t room = std::filesystem::space(data_dir, error).available;
  const std::string detail = absl::StrCat(database.native(), ", ", Bytes(size),
                                          ", with ", Bytes(room), " free");
  if (room >= kLowDiskBytes) return {"store", &kOk, detail};
  return {"store", &kWarning, detail, "Make room, or give grokd --retention."};
}

// Nothing unless the service has PostgreSQL.
std::optional<Finding> CheckCluster(const Client& client) {
  const auto listed =
      client.Call(&v1::ClusterService::Stub::ListHosts, v1::ListHostsRequest());
  if (!listed.ok() || listed->hosts().empty()) return std::nullopt;
  const auto down = std::ranges::count(listed->hosts(), false, &v1::Host::live);
  const std::string detail =
      "PostgreSQL, with " + Plural(listed->hosts_size(), "host");
  if (down == 0) return Finding{"store", &kOk, detail};
  return Finding{"store", &kWarning, absl::StrCat(detail, ", ", down, " down"),
                 "See grokctl host list."};
}

// The API does not tell of these, so it takes a service on this machine.
void CheckHost(const Client& client, Findings& findings) {
  absl::string_view address = client.address();
  if (!absl::ConsumePrefix(&address, "unix:")) {
    findings.push_back({"host", &kWarning,
                        "the CLI, key, sandbox and store were not checked",
                        "Run grokctl doctor there, through grokd's socket."});
    return;
  }
  const Path socket = std::string(address);
  const auto running = ServiceSettings::OfListener(socket);
  if (!running && findings.front().verdict == &kOk) {
    findings.push_back({"host", &kWarning,
                        "grokd's own settings cannot be read",
                        "What follows is for this shell's environment."});
  }
  const auto settings = running.value_or(ServiceSettings::OfThisProcess());
  CheckCli(settings, findings);
  findings.push_back(CheckKey(settings));
  findings.push_back(CheckSandbox(socket.parent_path()));
  findings.push_back(
      CheckCluster(client).value_or(CheckStore(socket.parent_path())));
}

void Print(Output& out, const Finding& finding) {
  const Verdict& verdict = *finding.verdict;
  out.Print(verdict.mark, verdict.style);
  out.Print(absl::StrFormat(" %-*s", kNameColumns, finding.name), Style::kBold);
  out.Line(OneLine(finding.detail));
  if (finding.fix.empty()) return;
  out.Line(std::string(kNameColumns + 2, ' ') + finding.fix, Style::kDim);
}

std::string ToJsonReport(const Findings& findings, bool is_well) {
  std::vector<std::string> checks;
  for (const Finding& finding : findings) {
    checks.push_back(JsonObject({{"name", Quoted(finding.name)},
                                 {"status", Quoted(finding.verdict->name)},
                                 {"detail", Quoted(finding.detail)},
                                 {"fix", Quoted(finding.fix)}}));
  }
  return JsonObject({{"ok", JsonBool(is_well)}, {"checks", JsonArray(checks)}});
}

class Doctor final : public Action {
 public:
  absl::StatusOr<Exit> Run(Context& context) override {
    context.settings().first_patience = absl::ZeroDuration();
    context.settings().patience = absl::ZeroDuration();
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    Findings findings = {CheckService(client)};
    CheckHost(client, findings);
    const bool is_well =
        std::ranges::count(findings, &kFailed, &Finding::verdict) == 0;
    if (context.json()) {
      context.out().Line(ToJsonReport(findings, is_well));
    } else {
      for (const Finding& finding : findings) Print(context.out(), finding);
    }
    return is_well ? Exit::kOk : Exit::kFailed;
  }
};

}  // namespace

std::vector<Command> DoctorCommands() {
  return {{"doctor",
           "Check the service, CLI, key, sandbox and store",
           {"grokctl doctor"},
           Make<Doctor>}};
}

}  // namespace grokd::cli
