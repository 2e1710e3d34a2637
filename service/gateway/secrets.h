#ifndef SERVICE_GATEWAY_SECRETS_H_
#define SERVICE_GATEWAY_SECRETS_H_

#include <map>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "service/gateway/settings.h"

namespace grokd::gateway {

// Finds the secret that a credential stands for. Any thread may use it.
//
// A sign-in's refresh token works once, and is lost unless its successor is
// saved. So the gateway never uses it. It runs the CLI outside the sandbox,
// which refreshes and saves as it does for the user, and lets that finish.
class Secrets {
 public:
  // Empty if there is none to send. Blocks while a command runs.
  absl::StatusOr<std::string> Find(const Credential& credential);

  // For when a server has rejected `secret` before its time. Returns whether
  // Find now gives another. Blocks while a command runs.
  bool Renew(const Credential& credential, const std::string& secret);

  // Returns when no command is running, and keeps any other from starting.
  void Close() { mutex_.lock(); }

 private:
  struct Minted {
    std::string secret;
    absl::Time good_until = absl::InfinitePast();
  };

  absl::StatusOr<std::string> FindSignIn(const Credential& credential);
  void Refresh(const Credential& credential, const std::string& old_key);
  absl::StatusOr<std::string> Mint(const Credential& credential);

  std::mutex mutex_;
  std::map<std::string, Minted> minted_;  // By token.
  absl::Time next_refresh_ = absl::InfinitePast();
  absl::Time next_renewal_ = absl::InfinitePast();
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_SECRETS_H_
