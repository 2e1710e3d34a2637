#include "service/gateway/journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "service/process/keeper_protocol.h"

namespace grokd::gateway {
namespace {

// Returns whether `owner` has ended its lines.
bool Read(const Path& folder, absl::string_view owner, Entries& entries) {
  std::string text = ReadFile(folder / process::kJournalFile).value_or("");
  text.resize(text.rfind('\n') + 1);  // The last line may be half written.
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    if (int port = 0; fields.size() == 4 && fields[0] == "refused" &&
                      absl::SimpleAtoi(fields[2], &port)) {
      entries.refusals.push_back({fields[1], port, fields[3]});
    } else if (fields.size() == 2 && fields[0] == "end") {
      if (fields[1] == owner) return true;
      entries = {};
    }
  }
  return false;
}

}  // namespace

void Journal::Add(const Refusal& refusal) {
  const std::lock_guard lock(mutex_);
  NoteNewOwner();
  if (refusals_ == kMaxRefusals) return;
  const bool is_last = ++refusals_ == kMaxRefusals;
  Append(absl::StrCat("refused\t", refusal.host, "\t", refusal.port, "\t",
                      refusal.message,
                      is_last ? " (later refusals are not reported)\n" : "\n"));
}

// Bytes that were not written here are an `end`.
void Journal::NoteNewOwner() {
  struct stat file{};
  if (fstat(file_.get(), &file) != 0 || file.st_size == known_bytes_) return;
  known_bytes_ = file.st_size;
  refusals_ = 0;
}

void Journal::Append(absl::string_view line) {
  const ssize_t written = write(file_.get(), line.data(), line.size());
  if (written > 0) known_bytes_ += written;
}

Entries ReadJournal(const Path& folder, absl::string_view owner) {
  Entries entries;
  Read(folder, owner, entries);
  return entries;
}

Entries EndJournal(const Path& folder, absl::string_view owner) {
  Entries entries;
  if (Read(folder, owner, entries)) return entries;
  const auto file =
      OpenRegularFile(folder / process::kJournalFile, O_WRONLY | O_APPEND);
  if (!file.ok()) return entries;
  WriteAll(*file, absl::StrCat("end\t", owner, "\n")).IgnoreError();
  return ReadJournal(folder, owner);
}

void ShareJournal(const Path& relay, const Path& job) {
  std::ignore = link((relay / process::kJournalFile).c_str(),
                     (job / process::kJournalFile).c_str());
}

}  // namespace grokd::gateway
