// Git's configuration files. The service reads them itself, since to run Git on
// an agent's files is to run the agent's programs.

#ifndef SERVICE_SANDBOX_GIT_CONFIG_H_
#define SERVICE_SANDBOX_GIT_CONFIG_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace grokd::sandbox {

struct GitSetting {
  // Such as "remote.origin.url".
  std::string Key() const;
  // In `pattern`, "*" stands for any text.
  bool Matches(const char* pattern) const;

  friend bool operator==(const GitSetting&, const GitSetting&) = default;

  std::string section;  // In lower case, as `name` is.
  std::optional<std::string> subsection;
  std::string name;
  std::optional<std::string> value;  // A name alone means "true".
};

// Nothing if Git would refuse the text, or might read it in another way.
std::optional<std::vector<GitSetting>> ParseGitConfig(absl::string_view text);

std::string FormatGitConfig(const std::vector<GitSetting>& settings);

// Judges the settings of one file, as it was before some work and is after it.
class GitSettingJudge {
 public:
  GitSettingJudge(const std::vector<GitSetting>& before,
                  const std::vector<GitSetting>& after);

  // Whether it is known that to add or remove a setting makes Git run no
  // program, and read or write no other file.
  bool IsHarmless(const GitSetting& setting) const;

 private:
  // By name.
  std::set<std::string> old_remotes_;
  std::set<std::string> network_remotes_;  // After the work.
};

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_GIT_CONFIG_H_
