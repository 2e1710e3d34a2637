#ifndef SERVICE_CLUSTER_SETTINGS_H_
#define SERVICE_CLUSTER_SETTINGS_H_

#include <string>

#include "absl/time/time.h"
#include "service/store/sql/postgres_url.h"

namespace grokd::cluster {

// How the operator has asked this process to be one host of several.
struct Settings {
  store::PostgresUrl url;
  std::string host;       // Empty to have one chosen.
  std::string advertise;  // HOST or HOST:PORT. Empty to have it worked out.
  absl::Duration lease;
};

// `address`, or if that has no port, it and `port`, which begins with a colon.
inline std::string WithPort(const std::string& address,
                            const std::string& port) {
  const bool has_port =
      address.find(':') != std::string::npos && !address.ends_with(']');
  return has_port ? address : address + port;
}

}  // namespace grokd::cluster

#endif  // SERVICE_CLUSTER_SETTINGS_H_
