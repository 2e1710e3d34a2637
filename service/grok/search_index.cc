#include "service/grok/search_index.h"

#include <sqlite3.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace grokd::grok {
namespace {

constexpr int kLockTimeoutMs = 5000;

// A deleted row's words stay in the full-text table until it is merged, and its
// bytes in free pages until the vacuum. The full-text table refers to rows by
// rowid, which a vacuum keeps in a table that has an index.
constexpr const char* kRewrite = R"sql(
    INSERT INTO session_docs_fts (session_docs_fts) VALUES ('optimize');
    COMMIT;
    VACUUM;)sql";

absl::Status Erase(const Path& file, const std::set<std::string>& ids) {
  std::string script = "BEGIN IMMEDIATE;";
  for (const std::string& id : ids) {
    absl::StrAppend(&script, "DELETE FROM session_docs WHERE session_id = '",
                    absl::StrReplaceAll(id, {{"'", "''"}}), "';");
  }
  script += kRewrite;

  sqlite3* db = nullptr;
  const int opened =
      sqlite3_open_v2(file.c_str(), &db, SQLITE_OPEN_READWRITE, nullptr);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> closer(
      db, sqlite3_close);
  const bool is_erased =
      opened == SQLITE_OK &&
      sqlite3_busy_timeout(db, kLockTimeoutMs) == SQLITE_OK &&
      sqlite3_exec(db, script.c_str(), nullptr, nullptr, nullptr) ==
          SQLITE_OK &&
      // The old pages are in the file and its write-ahead log until this.
      sqlite3_wal_checkpoint_v2(db, nullptr, SQLITE_CHECKPOINT_TRUNCATE,
                                nullptr, nullptr) == SQLITE_OK;
  if (is_erased) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(file.native(), ": ", sqlite3_errmsg(db)));
}

}  // namespace

absl::Status EraseFromSearchIndex(const Path& sessions,
                                  const std::set<std::string>& ids) {
  absl::Status status;
  // On a network file system each host has its own, with a longer name.
  for (const Path& file : ListDirectory(sessions)) {
    if (file.filename().native().starts_with("session_search.") &&
        file.extension() == ".sqlite") {
      status.Update(Erase(file, ids));
    }
  }
  return status;
}

}  // namespace grokd::grok
