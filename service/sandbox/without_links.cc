#include "service/sandbox/without_links.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::sandbox {

absl::StatusOr<Fd> OpenDirectoryWithoutLinks(const Path& path) {
  Fd directory;
  for (const Path& part : path) {
    Fd next(openat(directory.get(), part.c_str(),
                   O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!next.valid()) return SystemError(path.native());
    directory = std::move(next);
  }
  return directory;
}

absl::StatusOr<std::string> ReadWithoutLinks(const Path& path,
                                             size_t max_bytes) {
  ASSIGN_OR_RETURN(const Fd parent,
                   OpenDirectoryWithoutLinks(path.parent_path()));
  const Fd file(openat(parent.get(), path.filename().c_str(),
                       O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat info{};
  if (!file.valid() || fstat(file.get(), &info) != 0) {
    return SystemError(path.native());
  }
  if (!S_ISREG(info.st_mode)) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.native(), " is not a regular file"));
  }
  std::string bytes(std::min<size_t>(info.st_size, max_bytes), '\0');
  const ssize_t count = read(file.get(), bytes.data(), bytes.size());
  if (count < 0) return SystemError(path.native());
  bytes.resize(count);
  return bytes;
}

absl::Status WriteWithoutLinks(const Path& path, absl::string_view contents,
                               mode_t mode) {
  ASSIGN_OR_RETURN(const Fd parent,
                   OpenDirectoryWithoutLinks(path.parent_path()));
  const std::string draft = absl::StrCat(".", NewUuid());
  const Fd file(openat(parent.get(), draft.c_str(),
                       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.valid()) return SystemError(path.native());
  absl::Status status = WriteAll(file, contents);
  if (status.ok() && renameat(parent.get(), draft.c_str(), parent.get(),
                              path.filename().c_str()) != 0) {
    status = SystemError(path.native());
  }
  if (!status.ok()) unlinkat(parent.get(), draft.c_str(), 0);
  return status;
}

}  // namespace grokd::sandbox
