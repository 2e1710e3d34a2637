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

void ReadLine(absl::string_view line, Entries& entries) {
  const std::vector<absl::string_view> fields = absl::StrSplit(line, '\t');
  const auto number = [&](size_t index) {
    int64_t value = 0;
    return absl::SimpleAtoi(fields[index], &value) ? value : 0;
  };
  if (fields[0] == "refused" && fields.size() == 4) {
    entries.refusals.push_back({std::string(fields[1]),
                                static_cast<int>(number(2)),
                                std::string(fields[3])});
  } else if (fields[0] == "usage" && fields.size() == 7) {
    entries.calls.push_back(
        {number(1), number(2), number(3), number(4), number(5), number(6)});
  } else if (fields[0] == "uncounted") {
    entries.has_uncounted_call = true;
  }
}

// Returns whether `owner` has ended its lines.
bool Read(const Path& folder, absl::string_view owner, Entries& entries) {
  std::string text =
      absl::StrCat("\n", ReadFile(folder / process::kJournalFile).value_or(""));
  const size_t own_end = text.rfind(absl::StrCat("\nend\t", owner, "\n"));
  // The last line may be half written.
  text.resize(own_end == text.npos ? text.rfind('\n') : own_end);
  text.erase(0, text.rfind("\nend\t") + 1);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ReadLine(line, entries);
  }
  return own_end != text.npos;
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

void Journal::Add(const Usage& usage) {
  const std::lock_guard lock(mutex_);
  Append(absl::StrCat("usage\t", usage.input, "\t", usage.output, "\t",
                      usage.cache_read, "\t", usage.cache_creation, "\t",
                      usage.reasoning, "\t", usage.cost_usd_ticks, "\n"));
}

void Journal::AddUncounted() {
  const std::lock_guard lock(mutex_);
  Append("uncounted\n");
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
