#ifndef SERVICE_GROK_CONFIG_LAYERS_H_
#define SERVICE_GROK_CONFIG_LAYERS_H_

#include <array>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "service/grok/invocation.h"
#include "toml++/toml.h"

namespace grokd::grok {

// The spellings of an MCP server's URL.
inline constexpr std::array kMcpUrlKeys = {"url", "url_template",
                                           "urlTemplate"};

// Whether a setting of the CLI, named in lower case, is a secret.
bool IsNameOfSecret(std::string_view name);

// The CLI's configuration files, and the copies of them that a confined CLI is
// shown. A copy has no secret, and none of the servers that a gateway stands in
// for. All of this blocks.
class ConfigLayers {
 public:
  static absl::StatusOr<ConfigLayers> Read(const Installation& installation);

  // What the real files say together.
  const toml::table& all() const { return all_; }

  // The copy of config.toml, to which the gateway's routes are to be added.
  toml::table& shown_config() { return config_.table; }

  // Writes the copies in `folder`, and puts them in the place of the files.
  absl::Status Show(const Path& folder, Invocation& run) const;

 private:
  struct Copy {
    Path original;
    toml::table table;
  };

  toml::table all_;
  Copy config_;
  std::vector<Copy> others_;  // Only those that differ from their files.
};

}  // namespace grokd::grok

#endif  // SERVICE_GROK_CONFIG_LAYERS_H_
