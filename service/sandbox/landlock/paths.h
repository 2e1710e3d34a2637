// Small operations on files, for a program that does without std::filesystem.

#ifndef SERVICE_SANDBOX_LANDLOCK_PATHS_H_
#define SERVICE_SANDBOX_LANDLOCK_PATHS_H_

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include "service/base/fd.h"

namespace grokd::sandbox::landlock {

// A path that leads to the open file, whatever is renamed meanwhile.
inline std::string NameOf(const Fd& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

// Where the open file is. Empty on failure, and no path for a pipe or socket.
inline std::string RealPathOf(const Fd& file) {
  std::array<char, PATH_MAX> path;
  const ssize_t size = readlink(NameOf(file).c_str(), path.data(), PATH_MAX);
  return std::string(path.data(), size > 0 && size < PATH_MAX ? size : 0);
}

// All zeros on failure.
inline struct stat StatusOf(const Fd& file) {
  struct stat status{};
  fstat(file.get(), &status);
  return status;
}

inline std::vector<std::string> List(const Fd& directory) {
  std::vector<std::string> names;
  DIR* const entries = fdopendir(
      openat(directory.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (entries == nullptr) return names;
  while (const dirent* entry = readdir(entries)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(entries);
  return names;
}

// Empty on failure.
inline std::string ReadText(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t size = 0;
       (size = read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), size);
  }
  return text;
}

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_PATHS_H_
