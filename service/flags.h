#ifndef SERVICE_FLAGS_H_
#define SERVICE_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "service/base/files.h"
#include "service/cluster/settings.h"
#include "service/http/options.h"
#include "service/jobs/limits.h"
#include "service/rpc/listener.h"
#include "service/sessions/policy.h"
#include "service/terms/defaults.h"
#include "service/webhooks/options.h"

namespace grokd {

// What the operator asked for. flags.cc describes each.
struct Settings {
  Path data_dir;
  std::string grok;
  Path api_key_file;
  std::string api_key;  // What that file holds.
  rpc::Listener listener;
  http::Options http;
  Path tokens_file;
  sessions::Policy policy;
  jobs::Limits job_limits;
  terms::Defaults defaults;
  webhooks::Options webhooks;
  std::string sandbox;
  std::vector<Path> sandbox_read;
  std::vector<Path> sandbox_write;
  std::vector<std::string> pass_env;
  std::string backends;
  absl::Duration background_wait;
  absl::Duration retention;
  bool hands_over = true;  // --on_shutdown.
  absl::Duration reattach_within;
  absl::Duration drain_timeout;
  absl::Duration keepalive;
  std::optional<cluster::Settings> cluster;  // Absent with SQLite.
  bool copy_store = false;
  Path backup;
  bool tick = false;
};

// Reads the flags, and the GROKD_ variables that stand for them. It exits for
// --help, --version and a flag that it does not know. It wipes the
// database's URL from `argv`, which every user can read.
absl::StatusOr<Settings> ParseFlags(int argc, char** argv);

}  // namespace grokd

#endif  // SERVICE_FLAGS_H_
