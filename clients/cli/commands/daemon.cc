// grokctl daemon install, status and uninstall.

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/context.h"
#include "clients/cli/host.h"
#include "clients/cli/options.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/table.h"
#include "clients/cli/subprocess.h"
#include "clients/cli/user_unit.h"
#include "service/base/status_macros.h"
#include "service/grok/environment.h"
#include "service/process/keeper_folders.h"
#include "service/process/spawn.h"

namespace grokd::cli {
namespace {

constexpr char kUnitName[] = "grokd.service";
// Longer than systemd gives a service to stop.
constexpr absl::Duration kSystemctlTimeout = absl::Minutes(2);
constexpr absl::Duration kStartPatience = absl::Seconds(20);

// Settings of the client's that look like the service's.
constexpr std::array kClientVariables = {
    "GROKD_ADDRESS",  "GROKD_TOKEN",       "GROKD_TOKEN_FILE", "GROKD_CA_FILE",
    "GROKD_DATA_DIR", "GROKD_CLIENT_CERT", "GROKD_CLIENT_KEY"};

struct Layout {
  Path unit;
  Path data_dir;

  // It holds the key, so it is where a sandboxed turn cannot see it.
  Path environment_file() const { return data_dir / "environment"; }
};

absl::StatusOr<Layout> FindLayout() {
  if (!Path(GetEnv("HOME")).is_absolute()) {
    return absl::FailedPreconditionError("HOME is not set to an absolute path");
  }
  Path config = GetEnv("XDG_CONFIG_HOME");
  if (!config.is_absolute()) config = Path(GetEnv("HOME")) / ".config";
  return Layout{config / "systemd/user" / kUnitName, DefaultDataDirectory()};
}

// Refuses to touch a unit that someone wrote by other means.
absl::Status CheckIsOurs(const Path& unit) {
  if (!Exists(unit) || ReadFile(unit).value_or("").starts_with(kUnitMark)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      unit.native(), " was not written by grokctl; move it away first"));
}

absl::StatusOr<std::string> Systemctl(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"systemctl", "--user"});
  return RunProgram(std::move(arguments), kSystemctlTimeout);
}

// Whether systemd keeps the user's services after the last logout.
bool Lingers() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr &&
         Exists(Path("/var/lib/systemd/linger") / user->pw_name);
}

// At the unit's socket, whatever GROKD_ADDRESS says.
absl::Status PingDaemon(absl::Duration patience) {
  ASSIGN_OR_RETURN(
      const Client client,
      Client::Connect({.patience = patience, .first_patience = patience}));
  return Ping(client);
}

absl::StatusOr<std::string> ActiveState() {
  return Systemctl({"show", "--property=ActiveState", "--value", kUnitName});
}

absl::StatusOr<Exit> ShowState(Context& context, const Layout& layout) {
  const bool is_installed = Exists(layout.unit);
  ASSIGN_OR_RETURN(const std::string state,
                   is_installed ? ActiveState() : "not installed");
  const bool answers = PingDaemon(absl::ZeroDuration()).ok();
  const bool is_well = state == "active" && answers;
  if (context.json()) {
    context.out().Line(
        JsonObject({{"installed", JsonBool(is_installed)},
                    {"state", Quoted(state)},
                    {"answers", JsonBool(answers)},
                    {"lingers", JsonBool(Lingers())},
                    {"unit", Quoted(layout.unit.native())},
                    {"data_dir", Quoted(layout.data_dir.native())}}));
  } else {
    const bool needs_linger = is_installed && !Lingers();
    PrintFacts(context.out(),
               {{"State", {state, is_well ? Style::kGreen : Style::kYellow}},
                {"Service", {answers ? "answers" : "does not answer"}},
                {"Unit", is_installed ? layout.unit.native() : ""},
                {"Data", layout.data_dir.native()},
                {"Log", {is_installed ? "journalctl --user -u grokd" : ""}},
                {"Note",
                 {needs_linger ? "It stops when you log out, unless you run: "
                                 "loginctl enable-linger"
                               : "",
                  Style::kYellow}}});
  }
  return is_well ? Exit::kOk : Exit::kFailed;
}

// Whether that changed the file.
absl::StatusOr<bool> Update(const Path& path, const std::string& text) {
  if (ReadFile(path).value_or("") == text) return false;
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  RETURN_IF_ERROR(WritePrivateFile(path, text));
  return true;
}

absl::StatusOr<Path> FindService() {
  const Path beside =
      RealPath("/proc/self/exe").value_or("").parent_path() / "grokd";
  for (const Path& name : {beside, Path("grokd")}) {
    if (auto found = FindExecutable(name)) return *std::move(found);
  }
  return absl::NotFoundError("grokd is neither beside grokctl nor on PATH");
}

// What the service and the CLI would miss of this shell's environment.
process::Environment InheritedVariables() {
  process::Environment variables = process::CurrentEnvironment();
  std::erase_if(variables, [](const auto& variable) {
    const std::string& name = variable.first;
    const bool is_wanted = name == "PATH" || name.starts_with("GROK_") ||
                           name.starts_with("GROKD_") ||
                           absl::EndsWithIgnoreCase(name, "_PROXY") ||
                           std::ranges::count(grok::kKeyVariables, name) > 0;
    return !is_wanted || std::ranges::count(kClientVariables, name) > 0;
  });
  return variables;
}

class Install final : public Action {
 public:
  std::vector<Option> Options() override {
    return {{"--flag", "NAME=VALUE", "Give grokd a flag (repeatable)",
             [this](const std::string& text) { return AddFlag(text); },
             /*repeats=*/true},
            {"--env", "NAME[=VALUE]", "Give grokd a variable (repeatable)",
             [this](const std::string& text) { return AddVariable(text); },
             /*repeats=*/true}};
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Layout layout, FindLayout());
    RETURN_IF_ERROR(CheckIsOurs(layout.unit));
    // This also shows that systemd is there, before anything is written.
    ASSIGN_OR_RETURN(const std::string state, ActiveState());
    if (state != "active" && PingDaemon(absl::ZeroDuration()).ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat("a grokd that systemd did not start is using ",
                       layout.data_dir.native(), "; stop it first"));
    }
    ASSIGN_OR_RETURN(const bool has_changed, WriteFiles(layout));
    if (!context.json()) ListSaved(context.out(), layout);
    RETURN_IF_ERROR(Systemctl({"daemon-reload"}).status());
    RETURN_IF_ERROR(Systemctl({"enable", kUnitName}).status());
    RETURN_IF_ERROR(
        Systemctl({has_changed ? "restart" : "start", kUnitName}).status());
    if (!PingDaemon(kStartPatience).ok()) {
      return absl::UnavailableError(
          "grokd has not come up; see: journalctl --user -u grokd");
    }
    return ShowState(context, layout);
  }

 private:
  absl::Status AddFlag(const std::string& text) {
    ASSIGN_OR_RETURN(const auto flag, SplitPair(text));
    std::string name = absl::StrReplaceAll(flag.first, {{"-", "_"}});
    name.erase(0, name.find_first_not_of('_'));
    if (name == "data_dir") {
      return absl::InvalidArgumentError(
          "cannot move data_dir, where clients look; set XDG_STATE_HOME");
    }
    flags_.push_back(absl::StrCat("--", name, "=", flag.second));
    return absl::OkStatus();
  }

  absl::Status AddVariable(const std::string& text) {
    if (absl::StrContains(text, '=')) {
      ASSIGN_OR_RETURN(const auto variable, SplitPair(text));
      variables_[variable.first] = variable.second;
      return absl::OkStatus();
    }
    variables_[text] = GetEnv(text.c_str());
    if (!variables_[text].empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(text, " is not set"));
  }

  absl::StatusOr<bool> WriteFiles(const Layout& layout) const {
    ASSIGN_OR_RETURN(const Path grokd, FindService());
    std::vector<std::string> command = {
        grokd, "--data_dir=" + layout.data_dir.native()};
    command.insert(command.end(), flags_.begin(), flags_.end());
    ASSIGN_OR_RETURN(const std::string unit,
                     UnitText(command, layout.environment_file()));
    ASSIGN_OR_RETURN(const std::string variables, EnvironmentText(variables_));
    RETURN_IF_ERROR(MakePrivateDirectory(layout.data_dir));
    ASSIGN_OR_RETURN(const bool has_new_variables,
                     Update(layout.environment_file(), variables));
    ASSIGN_OR_RETURN(const bool has_new_unit, Update(layout.unit, unit));
    return has_new_variables || has_new_unit;
  }

  void ListSaved(Output& out, const Layout& layout) const {
    const auto name = [](std::string* names, const auto& variable) {
      names->append(variable.first);
    };
    out.Line(absl::StrCat("Saved ", absl::StrJoin(variables_, ", ", name),
                          " in ", layout.environment_file().native(), "\n"));
    out.Flush();
  }

  std::vector<std::string> flags_;
  process::Environment variables_ = InheritedVariables();
};

class ShowStatus final : public Action {
 public:
  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Layout layout, FindLayout());
    return ShowState(context, layout);
  }
};

// Stopping the unit alone would leave its turns running for the next start.
absl::Status StopForGood(const Layout& layout) {
  // On SIGINT the service ends its turns and records that. This fails if it is
  // not running.
  Systemctl({"kill", "--kill-who=main", "--signal=SIGINT", kUnitName})
      .IgnoreError();
  RETURN_IF_ERROR(Systemctl({"disable", "--now", kUnitName}).status());
  // If a grokd that systemd did not start has the directory, they are its own.
  if (!PingDaemon(absl::ZeroDuration()).ok()) {
    process::CancelKeepersIn(process::RelaysIn(layout.data_dir));
  }
  return absl::OkStatus();
}

class Uninstall final : public Action {
 public:
  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Layout layout, FindLayout());
    RETURN_IF_ERROR(CheckIsOurs(layout.unit));
    const bool is_installed = Exists(layout.unit);
    if (is_installed) {
      RETURN_IF_ERROR(StopForGood(layout));
      RETURN_IF_ERROR(RemoveTree(layout.unit));
      RETURN_IF_ERROR(RemoveTree(layout.environment_file()));
      RETURN_IF_ERROR(Systemctl({"daemon-reload"}).status());
    }
    if (context.json()) {
      context.out().Line(JsonObject({{"removed", JsonBool(is_installed)}}));
    } else {
      context.out().Line(is_installed ? "Removed. Sessions are kept in " +
                                            layout.data_dir.native()
                                      : "It is not installed.");
    }
    return Exit::kOk;
  }
};

}  // namespace

std::vector<Command> DaemonCommands() {
  return {{"daemon",
           "Keep grokd running, as a systemd user unit",
           {"grokctl daemon install", "grokctl daemon status"},
           nullptr,
           {{"install",
             "Install and start it, with this shell's PATH and key",
             {"XAI_API_KEY=... grokctl daemon install",
              "grokctl daemon install --flag retention=30d --env GH_TOKEN"},
             Make<Install>},
            {"status",
             "Show whether it is running",
             {"grokctl daemon status"},
             Make<ShowStatus>},
            {"uninstall",
             "End its turns and remove it, and keep its sessions",
             {"grokctl daemon uninstall"},
             Make<Uninstall>}}}};
}

}  // namespace grokd::cli
