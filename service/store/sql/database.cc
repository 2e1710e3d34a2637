#include "service/store/sql/database.h"

#include <utility>

#include "service/base/errors.h"

namespace grokd::store {

absl::Status AsOutage(absl::Status error) {
  return WithDetail(std::move(error), "outage", "true");
}

bool IsOutage(const absl::Status& error) {
  return DetailsOf(error).contains("outage");
}

}  // namespace grokd::store
