#ifndef SERVICE_STORE_SQL_POSTGRES_URL_H_
#define SERVICE_STORE_SQL_POSTGRES_URL_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "service/base/files.h"

namespace grokd::store {

struct PostgresUrl {
  // Its errors repeat nothing of `text`.
  static absl::StatusOr<PostgresUrl> Parse(absl::string_view text);

  std::string text;  // It may hold a password.
  std::string name;  // For messages.
  // The files from which libpq may take a password or a key.
  std::vector<Path> secret_files;
};

// The environment variables that libpq reads, such as PGPASSWORD.
std::vector<std::string> PostgresVariables();

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_POSTGRES_URL_H_
