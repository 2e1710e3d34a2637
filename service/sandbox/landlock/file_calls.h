// The supervisor's part in calls on files.
//
// Landlock decides what can be opened. The supervisor only adds what no rule
// can say: the sandbox's own part of /proc, /dev/pts and /dev/shm, single files
// that are shown or replaced, and the listing of split directories. It also
// makes each change to a file's mode, owner, times, size or attributes, which
// Landlock would allow on any file.

#ifndef SERVICE_SANDBOX_LANDLOCK_FILE_CALLS_H_
#define SERVICE_SANDBOX_LANDLOCK_FILE_CALLS_H_

#include <map>
#include <optional>
#include <string>
#include <unordered_set>

#include "service/base/fd.h"
#include "service/sandbox/landlock/call.h"
#include "service/sandbox/landlock/view.h"

namespace grokd::sandbox::landlock {

class FileCalls {
 public:
  FileCalls(const View& view, const Fd& temporary);

  // Returns false, with no answer, if the call is of another kind.
  bool Answer(const Call& call);

 private:
  void Open(const Call& call, int directory, int path_index);
  // Returns false, with no answer, if the open can be left to Landlock.
  bool Read(const Call& call, const Fd& file, int flags) const;
  void Link(const Call& call, int from_index, int to_index) const;
  void Unlink(const Call& call, int path_index) const;
  std::optional<std::string> SharedMemoryName(
      const std::optional<std::string>& path) const;
  bool AnswerChange(const Call& call) const;

  const View& view_;
  const Fd& temporary_;
  const std::map<std::string, Fd> files_;
  Fd empty_directory_;
  // The CLI opens some files hundreds of times as it starts. An entry that is
  // out of date allows nothing, since Landlock still decides.
  std::unordered_set<std::string> left_to_landlock_;
};

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_FILE_CALLS_H_
