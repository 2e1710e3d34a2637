#ifndef SERVICE_GATEWAY_UNSYNCED_FILE_H_
#define SERVICE_GATEWAY_UNSYNCED_FILE_H_

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "service/base/errors.h"
#include "service/base/files.h"

namespace grokd::gateway {

// WritePrivateFile for a file that can be made again. It does not wait for the
// disk, and several processes may call it at once.
inline absl::Status WriteUnsyncedFile(const Path& path,
                                      absl::string_view contents) {
  std::string draft = path.native() + ".XXXXXX";
  const Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file.valid()) return SystemError(path.native());
  absl::Status status = WriteAll(file, contents);
  if (status.ok() && std::rename(draft.c_str(), path.c_str()) != 0) {
    status = SystemError(path.native());
  }
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_UNSYNCED_FILE_H_
