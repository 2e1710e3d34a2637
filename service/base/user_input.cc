#include "service/base/user_input.h"

#include <pwd.h>

#include <algorithm>
#include <array>

namespace grokd {
namespace {

constexpr size_t kPasswdEntryBytes = 16 << 10;

std::string HomeOf(const std::string& user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, kPasswdEntryBytes> strings{};
  getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

}  // namespace

std::string ExpandHome(const std::string& path, const std::string& own_home) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, end - 1);
  const std::string home = user.empty() ? own_home : HomeOf(user);
  return home.empty() ? path : home + path.substr(end);
}

}  // namespace grokd
