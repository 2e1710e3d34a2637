// The CLI's full-text index of its conversations: a SQLite file beside them.

#ifndef SERVICE_GROK_SEARCH_INDEX_H_
#define SERVICE_GROK_SEARCH_INDEX_H_

#include <set>
#include <string>

#include "absl/status/status.h"
#include "service/base/files.h"

namespace grokd::grok {

// Deletes these conversations from the index under `sessions`, if there is one.
// Then it rewrites the file, which would otherwise keep the text of every row
// that was ever deleted or replaced. A CLI may be using the index. Blocks, for
// a time that grows with the file.
absl::Status EraseFromSearchIndex(const Path& sessions,
                                  const std::set<std::string>& ids);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_SEARCH_INDEX_H_
