#include "service/process/activity.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/fd.h"
#include "service/base/files.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

// Among the fields of /proc/PID/stat that follow the name. The times are utime,
// stime, cutime and cstime.
constexpr size_t kParentField = 1;
constexpr std::array<size_t, 4> kTimeFields = {11, 12, 13, 14};

// How a table in /proc/PID/net shows a socket that listens.
struct SocketTable {
  const char* name;
  size_t state_column;
  const char* listening;
  size_t inode_column;
};

constexpr std::array<SocketTable, 5> kSocketTables = {{
    {"tcp", 3, "0A", 9},
    {"tcp6", 3, "0A", 9},
    {"udp", 3, "07", 9},
    {"udp6", 3, "07", 9},
    {"unix", 3, "00010000", 6},
}};

using Inodes = std::set<std::string, std::less<>>;

Path Proc(pid_t pid) { return absl::StrCat("/proc/", pid); }

// ReadFile goes by a file's size, which these do not have.
std::string ReadProcFile(const Path& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t size = 0;
       (size = read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), size);
  }
  return text;
}

std::string ReadLink(const Path& path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

// The name, in brackets, can hold spaces and brackets itself.
std::vector<std::string> ReadStat(pid_t pid) {
  const std::string stat = ReadProcFile(Proc(pid) / "stat");
  return absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ',
                        absl::SkipEmpty());
}

int64_t NumberAt(const std::vector<std::string>& fields, size_t index) {
  int64_t number = 0;
  return index < fields.size() && absl::SimpleAtoi(fields[index], &number)
             ? number
             : 0;
}

Inodes SocketsOf(pid_t pid) {
  Inodes sockets;
  for (const Path& descriptor : ListDirectory(Proc(pid) / "fd")) {
    const std::string target = ReadLink(descriptor);
    absl::string_view inode = target;
    if (absl::ConsumePrefix(&inode, "socket:[")) {
      sockets.emplace(absl::StripSuffix(inode, "]"));
    }
  }
  return sockets;
}

// Those of the process's network namespace, whoever has them.
Inodes ListeningSockets(pid_t pid) {
  Inodes sockets;
  for (const SocketTable& table : kSocketTables) {
    const std::string text = ReadProcFile(Proc(pid) / "net" / table.name);
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      const std::vector<absl::string_view> columns =
          absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (columns.size() > table.inode_column &&
          columns[table.state_column] == table.listening) {
        sockets.emplace(columns[table.inode_column]);
      }
    }
  }
  return sockets;
}

}  // namespace

pid_t ParentOf(pid_t pid) {
  return static_cast<pid_t>(NumberAt(ReadStat(pid), kParentField));
}

std::vector<pid_t> ListTree(pid_t subreaper) {
  const std::vector<pid_t> descendants = DescendantsOf(subreaper);
  std::set<pid_t> tree(descendants.begin(), descendants.end());
  tree.insert(subreaper);
  return {tree.begin(), tree.end()};
}

absl::Duration CpuTime(const std::vector<pid_t>& processes) {
  int64_t ticks = 0;
  for (const pid_t pid : processes) {
    const std::vector<std::string> fields = ReadStat(pid);
    for (const size_t field : kTimeFields) ticks += NumberAt(fields, field);
  }
  return absl::Seconds(ticks) / sysconf(_SC_CLK_TCK);
}

bool Listens(const std::vector<pid_t>& processes) {
  std::map<std::string, Inodes> by_namespace;
  for (const pid_t pid : processes) {
    const Inodes sockets = SocketsOf(pid);
    if (sockets.empty()) continue;
    const auto [entry, is_new] =
        by_namespace.try_emplace(ReadLink(Proc(pid) / "ns/net"));
    if (is_new) entry->second = ListeningSockets(pid);
    for (const std::string& socket : sockets) {
      if (entry->second.contains(socket)) return true;
    }
  }
  return false;
}

bool WatchesFiles(const std::vector<pid_t>& processes) {
  for (const pid_t pid : processes) {
    for (const Path& descriptor : ListDirectory(Proc(pid) / "fd")) {
      const std::string target = ReadLink(descriptor);
      if (target != "anon_inode:inotify" && target != "anon_inode:[fanotify]") {
        continue;
      }
      // Each watch has a line there, with the events that it asks for.
      const Path info = Proc(pid) / "fdinfo" / descriptor.filename();
      if (absl::StrContains(ReadProcFile(info), " mask:")) return true;
    }
  }
  return false;
}

}  // namespace grokd::process
