#include "service/store/sql/postgres_url.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libpq-fe.h"

namespace grokd::store {
namespace {

// Null for text that is not a URL. libpq's own message would quote it.
PQconninfoOption* ParseOptions(const std::string& text) {
  return PQconninfoParse(text.c_str(), /*errmsg=*/nullptr);
}

}  // namespace

absl::StatusOr<PostgresUrl> PostgresUrl::Parse(absl::string_view text) {
  PostgresUrl url{std::string(absl::StripAsciiWhitespace(text))};
  const std::string scheme =
      absl::AsciiStrToLower(url.text.substr(0, url.text.find("://")));
  if (scheme != "postgresql" && scheme != "postgres") {
    return absl::InvalidArgumentError("must begin with postgresql://");
  }
  url.text.replace(0, scheme.size(), scheme);

  PQconninfoOption* const options = ParseOptions(url.text);
  std::map<std::string, std::string> given;
  for (auto* each = options; each != nullptr && each->keyword != nullptr;
       ++each) {
    if (each->val != nullptr) given[each->keyword] = each->val;
  }
  PQconninfoFree(options);
  const std::string place =
      absl::StrCat(given["host"], given["port"].empty() ? "" : ":",
                   given["port"], "/", given["dbname"]);
  // That is where the rest of a password with an @ or a / in it lands.
  if (options == nullptr || absl::StrContains(place, '@') ||
      !absl::StrContains(url.text, "://")) {
    return absl::InvalidArgumentError(
        "is not a URL that libpq can read; check the names of its parameters, "
        "and percent-encode any @, /, ? or % in the password");
  }
  url.name = "PostgreSQL at " + place;
  const Path home = GetEnv("HOME");
  for (const Path& file :
       {Path(given["passfile"]), Path(given["sslkey"]),
        Path(GetEnv("PGPASSFILE")), Path(GetEnv("PGSSLKEY")),
        Path(GetEnv("PGSERVICEFILE")), home / ".pgpass",
        home / ".pg_service.conf", home / ".postgresql/postgresql.key"}) {
    if (Exists(file)) url.secret_files.push_back(file);
  }
  return url;
}

std::vector<std::string> PostgresVariables() {
  std::vector<std::string> names = {"PGSERVICEFILE"};
  PQconninfoOption* const options = ParseOptions("");
  for (auto* each = options; each->keyword != nullptr; ++each) {
    if (each->envvar != nullptr) names.emplace_back(each->envvar);
  }
  PQconninfoFree(options);
  return names;
}

}  // namespace grokd::store
