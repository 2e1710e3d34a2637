#include "service/gateway/startup_cache.h"

#include <sys/stat.h>

#include <ctime>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "service/base/crypto.h"
#include "service/gateway/unsynced_file.h"

namespace grokd::gateway {
namespace {

constexpr time_t kLifetimeSeconds = 300;

std::string Fingerprint(absl::string_view text) {
  return absl::BytesToHexString(Sha256(text));
}

}  // namespace

StartupCache::StartupCache(const Path& folder, absl::string_view url,
                           absl::string_view secret)
    : file_(folder / Fingerprint(url)), owner_(Fingerprint(secret)) {}

std::optional<Document> StartupCache::Find() const {
  struct stat file{};
  if (stat(file_.c_str(), &file) != 0) return std::nullopt;
  const time_t age = std::time(nullptr) - file.st_mtime;
  if (age < 0 || age >= kLifetimeSeconds) return std::nullopt;
  const std::vector<std::string> parts =
      absl::StrSplit(ReadFile(file_).value_or(""), absl::MaxSplits('\n', 2));
  if (parts.size() != 3 || parts[0] != owner_) return std::nullopt;
  return Document{parts[1], parts[2]};
}

void StartupCache::Save(const Document& document) const {
  WriteUnsyncedFile(
      file_, absl::StrCat(owner_, "\n", document.etag, "\n", document.json))
      .IgnoreError();
}

}  // namespace grokd::gateway
