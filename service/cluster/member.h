#ifndef SERVICE_CLUSTER_MEMBER_H_
#define SERVICE_CLUSTER_MEMBER_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/async/signal.h"
#include "service/base/files.h"
#include "service/events/follower.h"
#include "service/store/sql/change_listener.h"
#include "service/store/sql/lease.h"
#include "service/store/tables/host_table.h"

namespace grokd::cluster {

// Keeps this host in touch with the others: they learn how to call it, and it
// learns of their events and their owners' tokens. Use it from the loop.
class Member {
 public:
  // Tokens are shared as digests.
  struct Tokens {
    std::function<std::string()> own;
    std::function<void(std::vector<std::string>)> admit_others;
  };

  Member(Loop& loop, store::Store& store, events::EventLog& events,
         const store::Lease& lease, Tokens tokens);

  // `listening` is the address of the TCP port, and `advertise` what the
  // operator has put in its place. `certificate` is the port's, if it has TLS.
  Task<absl::Status> Start(const std::string& listening,
                           const std::string& advertise,
                           const Path& certificate);

  void Close() { closed_.Set(); }

 private:
  Task<> KeepExchangingTokens();
  Task<absl::Status> ExchangeTokens();
  void OnChange(const std::vector<int64_t>& changed);

  Loop& loop_;
  store::Store& store_;
  const store::Lease& lease_;
  const Tokens tokens_;
  events::Follower follower_;
  store::HostRow self_;
  bool is_advertised_ = false;
  bool have_hosts_changed_ = false;
  Signal hosts_changed_;
  Flag closed_;
  store::ChangeListener listener_;
};

}  // namespace grokd::cluster

#endif  // SERVICE_CLUSTER_MEMBER_H_
