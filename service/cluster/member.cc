#include "service/cluster/member.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/cluster/settings.h"

namespace grokd::cluster {
namespace {

constexpr absl::Duration kTokenInterval = absl::Seconds(1);

// Whatever reaches the database can most likely reach this address.
std::string OwnAddress(const store::Lease& lease) {
  const std::string& ip = lease.local_address();
  if (absl::StrContains(ip, ':')) return absl::StrCat("[", ip, "]");
  if (!ip.empty()) return ip;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

std::string AddressForOthers(const std::string& listening,
                             const std::string& advertise,
                             const store::Lease& lease) {
  if (listening.empty()) return "";
  const std::string port = listening.substr(listening.rfind(':'));
  if (!advertise.empty()) return WithPort(advertise, port);
  const bool is_everywhere =
      listening == "0.0.0.0" + port || listening == "[::]" + port;
  return is_everywhere ? OwnAddress(lease) + port : listening;
}

}  // namespace

Member::Member(Loop& loop, store::Store& store, events::EventLog& events,
               const store::Lease& lease, Tokens tokens)
    : loop_(loop),
      store_(store),
      lease_(lease),
      tokens_(std::move(tokens)),
      follower_(events),
      listener_(lease, [this](std::vector<int64_t> changed) {
        loop_.Post([this, changed = std::move(changed)] { OnChange(changed); });
      }) {}

Task<absl::Status> Member::Start(const std::string& listening,
                                 const std::string& advertise,
                                 const Path& certificate) {
  self_.address = AddressForOthers(listening, advertise, lease_);
  if (!certificate.empty()) {
    // The file may hold the key as well.
    CO_ASSIGN_OR_RETURN(const std::string pem, ReadFile(certificate));
    self_.certificate = FirstCertificate(pem);
  }
  CO_RETURN_IF_ERROR(co_await ExchangeTokens());
  loop_.Spawn(follower_.Run(closed_));
  loop_.Spawn(KeepExchangingTokens());
  co_return absl::OkStatus();
}

Task<> Member::KeepExchangingTokens() {
  while (!closed_.is_set()) {
    if (!have_hosts_changed_) {
      co_await WaitFor(loop_, loop_.After(kTokenInterval), hosts_changed_,
                       closed_);
    }
    have_hosts_changed_ = false;
    if (!closed_.is_set()) (co_await ExchangeTokens()).IgnoreError();
  }
}

Task<absl::Status> Member::ExchangeTokens() {
  const std::string own = tokens_.own();
  if (std::exchange(self_.token_digest, own) != own) is_advertised_ = false;
  if (!is_advertised_) {
    CO_RETURN_IF_ERROR(
        co_await store_.Write([&](store::Transaction& transaction) {
          store::Advertise(transaction, self_);
          return absl::OkStatus();
        }));
    is_advertised_ = true;
  }
  std::vector<std::string> others;
  CO_RETURN_IF_ERROR(co_await store_.Read([&](store::Snapshot& snapshot) {
    for (store::HostRow& host : store::ListHosts(snapshot)) {
      if (host.name == snapshot.host() || host.token_digest.empty()) continue;
      others.push_back(std::move(host.token_digest));
    }
    return absl::OkStatus();
  }));
  tokens_.admit_others(std::move(others));
  co_return absl::OkStatus();
}

void Member::OnChange(const std::vector<int64_t>& changed) {
  for (const int64_t key : changed) {
    if (key == store::kHostsChanged) {
      have_hosts_changed_ = true;
      hosts_changed_.Notify();
    } else {
      follower_.Wake(key);
    }
  }
}

}  // namespace grokd::cluster
