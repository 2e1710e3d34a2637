#ifndef SERVICE_TURNS_BOOKMARK_H_
#define SERVICE_TURNS_BOOKMARK_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "keeper_note.pb.h"
#include "service/events/log_writer.h"
#include "service/grok/run.h"

namespace grokd::turns {

// Keeps the note that a turn's keeper holds up to date, so that the next
// service can go on where this one stops. Use it from the loop.
//
// The keeper keeps the output from the place that the note has. That is always
// the end of a stored line. More lines may be stored, and the next service
// skips those.
class Bookmark {
 public:
  // For a turn that begins with `process`'s next output.
  Bookmark(KeeperNote note, const grok::Process& process);

  // The process that a note is of.
  static grok::Process ProcessOf(const KeeperNote& note,
                                 std::shared_ptr<process::Child> child);

  // The note for a process that has not been started yet.
  std::string FirstNote() const { return note_.SerializeAsString(); }
  void Save();

  // Call it after each read has been translated and added to `writer`. `lines`
  // is the translator's count.
  void Advance(absl::string_view bytes, int64_t lines,
               events::LogWriter& writer);

  // Saves the note if the process has new residents.
  void NoteResidents();
  void NoteStop(const grok::Ending& why);
  // Once the turn's end is stored.
  void NoteIdle(absl::Time until);

  const KeeperNote& note() const { return note_; }
  std::optional<grok::Ending> stop() const;

 private:
  struct Place {
    int64_t offset = 0;
    int64_t lines = 0;
  };

  KeeperNote note_;
  const grok::Process& process_;
  int64_t offset_ = 0;  // That of the note.
  Place last_line_;
  // The place to move to, once the writer has stored `mark_`.
  std::optional<Place> next_;
  int64_t mark_ = 0;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_BOOKMARK_H_
