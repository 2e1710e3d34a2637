// How a host hears that another has changed a log: by NOTIFY, which says only
// which, and may be lost.

#ifndef SERVICE_STORE_SQL_CHANGE_LISTENER_H_
#define SERVICE_STORE_SQL_CHANGE_LISTENER_H_

#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "absl/types/span.h"
#include "service/base/fd.h"
#include "service/store/sql/lease.h"
#include "service/store/sql/postgres_connection.h"

namespace grokd::store {

void NotifyOtherHosts(Connection& db, absl::Span<const int64_t> changed);

// Listens for as long as it exists, and through outages.
class ChangeListener {
 public:
  // Called on another thread, with what other hosts have changed.
  using OnChange = std::function<void(std::vector<int64_t>)>;

  ChangeListener(const Lease& lease, OnChange on_change);
  ~ChangeListener();

 private:
  void Listen();

  const Lease& lease_;
  const OnChange on_change_;
  const Fd stop_;
  std::thread thread_;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_CHANGE_LISTENER_H_
