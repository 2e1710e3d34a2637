#include "service/turns/bookmark.h"

#include <cstring>
#include <utility>

#include "service/base/times.h"

namespace grokd::turns {
namespace {

// How much output the keeper may hold before it is worth a new note.
constexpr int64_t kStepBytes = 256 << 10;

}  // namespace

Bookmark::Bookmark(KeeperNote note, const grok::Process& process)
    : note_(std::move(note)),
      process_(process),
      offset_(process.child == nullptr ? 0 : process.child->bytes_read()),
      last_line_{offset_, note_.lines()} {
  note_.set_token_digest(process.token_digest);
  note_.set_description(process.description);
  note_.mutable_residents()->Assign(process.residents.begin(),
                                    process.residents.end());
}

grok::Process Bookmark::ProcessOf(const KeeperNote& note,
                                  std::shared_ptr<process::Child> child) {
  return {std::move(child),
          note.token_digest(),
          note.description(),
          {note.residents().begin(), note.residents().end()}};
}

void Bookmark::Save() {
  process_.child->SaveNote(note_.SerializeAsString(), offset_);
}

void Bookmark::Advance(absl::string_view bytes, int64_t lines,
                       events::LogWriter& writer) {
  const int64_t end = process_.child->bytes_read();
  if (const void* newline = memrchr(bytes.data(), '\n', bytes.size())) {
    const auto rest = bytes.end() - static_cast<const char*>(newline) - 1;
    last_line_ = {end - rest, lines};
  }
  if (next_ && writer.HasStored(mark_)) {
    offset_ = next_->offset;
    note_.set_lines(next_->lines);
    next_.reset();
    Save();
  }
  if (!next_ && last_line_.offset > offset_ && end - offset_ >= kStepBytes) {
    next_ = last_line_;
    mark_ = writer.Mark();
  }
}

void Bookmark::NoteResidents() {
  const std::set<pid_t>& residents = process_.residents;
  if (std::ranges::equal(residents, note_.residents())) return;
  note_.mutable_residents()->Assign(residents.begin(), residents.end());
  Save();
}

void Bookmark::NoteStop(const grok::Ending& why) {
  note_.set_stop_reason(why.reason);
  note_.set_stop_error_kind(why.kind);
  note_.set_stop_message(why.message);
  Save();
}

void Bookmark::NoteIdle(absl::Time until) {
  *note_.mutable_idle_until() = ToProto(until);
  note_.clear_mcp_servers();
  offset_ = process_.child->bytes_read();
  Save();
}

std::optional<grok::Ending> Bookmark::stop() const {
  if (note_.stop_reason() == v1::STOP_REASON_UNSPECIFIED) return std::nullopt;
  return grok::Ending{note_.stop_reason(), note_.stop_error_kind(),
                      note_.stop_message()};
}

}  // namespace grokd::turns
