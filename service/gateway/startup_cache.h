#ifndef SERVICE_GATEWAY_STARTUP_CACHE_H_
#define SERVICE_GATEWAY_STARTUP_CACHE_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "service/base/files.h"

namespace grokd::gateway {

struct Document {
  std::string etag;
  std::string json;
};

// The CLI waits at its start for the catalog of models and for an account's
// settings, unless it has recent copies. A confined one can keep none. So the
// gateways do, for five minutes, in a folder that they share. All of this
// blocks.
class StartupCache {
 public:
  // `secret` is the credential that `url` is fetched with.
  StartupCache(const Path& folder, absl::string_view url,
               absl::string_view secret);

  std::optional<Document> Find() const;
  void Save(const Document& document) const;

 private:
  const Path file_;  // Its lines are `owner_`, the etag, and then the JSON.
  const std::string owner_;
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_STARTUP_CACHE_H_
