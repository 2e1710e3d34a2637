#include "clients/cli/context.h"

#include "absl/time/clock.h"
#include "clients/cli/options.h"
#include "clients/cli/output/json.h"
#include "grpcpp/channel.h"
#include "service/base/status_macros.h"

namespace grokd::cli {
namespace {

bool IsAgentSocket(const std::string& address) {
  return address.starts_with("unix:") && address.ends_with("/agent.sock");
}

}  // namespace

std::vector<Option> Context::Options() {
  return {Switch("--json", json_, "Print JSON"),
          Text("--address", "ADDRESS", settings_.address,
               "Where grokd is, in place of $GROKD_ADDRESS")};
}

void Context::PrintJson(const google::protobuf::Message& message) {
  out_.Line(ToJson(message));
}

void Context::Complain(absl::string_view problem) {
  out_.Flush();
  err_.Print("grokctl: ", Style::kRed);
  err_.Line(problem);
}

absl::StatusOr<Client> Context::Connect() {
  if (client_) return *client_;
  // An agent's service was there when its turn began, so it is restarting if it
  // does not answer. A command that has asked for no patience still gets none.
  const bool outwaits_restart = IsAgentSocket(settings_.address) &&
                                settings_.first_patience > absl::ZeroDuration();
  if (outwaits_restart) settings_.first_patience = settings_.patience;
  ASSIGN_OR_RETURN(client_, Client::Connect(settings_));
  // This also serves the calls that are not safe to make twice.
  if (outwaits_restart &&
      !client_->channel()->WaitForConnected(
          absl::ToChronoTime(absl::Now() + settings_.patience))) {
    return absl::UnavailableError("grokd has not come back at " +
                                  client_->address());
  }
  return *client_;
}

}  // namespace grokd::cli
