#include "service/process/keeper/masker.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace grokd::process {
namespace {

struct Match {
  size_t begin = 0;
  size_t end = 0;
  const std::string* name = nullptr;
};

size_t Find(std::string_view text, std::string_view value, size_t from) {
  const void* found = memmem(text.data() + from, text.size() - from,
                             value.data(), value.size());
  return found == nullptr ? text.npos
                          : static_cast<const char*>(found) - text.data();
}

}  // namespace

std::string_view Masker::Mask(std::string_view bytes) {
  if (secrets_.empty()) return bytes;
  held_ += bytes;
  return Release(FindUnfinished());
}

size_t Masker::FindUnfinished() const {
  const std::string_view text = held_;
  size_t earliest = text.size();
  for (const auto& [name, value] : secrets_) {
    for (size_t at = text.size() - std::min(text.size(), value.size() - 1);
         at < earliest; ++at) {
      if (value.starts_with(text.substr(at))) earliest = at;
    }
  }
  return earliest;
}

std::string_view Masker::Release(size_t size) {
  std::vector<Match> matches;
  for (const auto& [name, value] : secrets_) {
    for (size_t at = Find(held_, value, 0); at < size;
         at = Find(held_, value, at + 1)) {
      matches.push_back({at, at + value.size(), &name});
    }
  }
  std::ranges::stable_sort(matches, [](const Match& a, const Match& b) {
    return a.begin != b.begin ? a.begin < b.begin : a.end > b.end;
  });
  masked_.clear();
  size_t done = hidden_;
  for (const Match& match : matches) {
    if (match.begin >= done) {
      masked_.append(held_, done, match.begin - done);
      masked_.append("[secret ").append(*match.name).append("]");
    }
    done = std::max(done, match.end);
  }
  if (done < size) masked_.append(held_, done, size - done);
  hidden_ = done - std::min(done, size);
  held_.erase(0, size);
  return masked_;
}

}  // namespace grokd::process
