// The CLI's configuration files. All of this blocks.

#ifndef SERVICE_GROK_CONFIG_H_
#define SERVICE_GROK_CONFIG_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/struct.pb.h"
#include "service/base/files.h"
#include "service/terms/rules.h"

namespace grokd::grok {

// `source` names the text in an error.
absl::StatusOr<google::protobuf::Struct> ParseJsonConfig(
    const std::string& json, absl::string_view source);

// A TOML file, or a JSON one by its name. One that is missing is empty.
absl::StatusOr<google::protobuf::Struct> ReadConfig(const Path& path);

// What `grok agent` takes from config.toml, and from no flag.
struct ConfigAdditions {
  bool empty() const { return allow.empty() && deny.empty() && agent.empty(); }

  std::vector<terms::Rule> allow;
  std::vector<terms::Rule> deny;
  std::string agent;  // A name.
};

// The text of the config.toml at `path`, with `additions`. The user's own rules
// stay.
absl::StatusOr<std::string> ExtendConfig(const Path& path,
                                         const ConfigAdditions& additions);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_CONFIG_H_
