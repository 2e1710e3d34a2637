#ifndef SERVICE_GATEWAY_CATALOG_CACHE_H_
#define SERVICE_GATEWAY_CATALOG_CACHE_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "service/base/files.h"

namespace grokd::gateway {

// A server's list of models.
struct Catalog {
  std::string etag;
  std::string json;
};

// Outside a sandbox the CLI keeps its catalog for five minutes. A confined one
// cannot, and would wait for the server at each start. So the gateways keep it,
// in a folder that they share. All of this blocks.
class CatalogCache {
 public:
  // `secret` is the credential that the catalog at `url` is fetched with.
  CatalogCache(const Path& folder, absl::string_view url,
               absl::string_view secret);

  std::optional<Catalog> Find() const;
  void Save(const Catalog& catalog) const;

 private:
  const Path file_;  // Its lines are `owner_`, the etag, and then the JSON.
  const std::string owner_;
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_CATALOG_CACHE_H_
