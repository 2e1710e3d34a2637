#include "service/store/sql/change_listener.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace grokd::store {
namespace {

// A payload is "HOST KEY...", in at most 8,000 bytes.
constexpr size_t kKeysPerPayload = 350;
constexpr int kRetryMs = 100;

std::vector<int64_t> ChangedByOthers(const std::vector<std::string>& payloads,
                                     absl::string_view host) {
  std::vector<int64_t> changed;
  for (const std::string& payload : payloads) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(payload, absl::MaxSplits(' ', 1));
    if (parts.first == host) continue;
    for (const absl::string_view word : absl::StrSplit(parts.second, ' ')) {
      if (int64_t key = 0; absl::SimpleAtoi(word, &key)) changed.push_back(key);
    }
  }
  return changed;
}

}  // namespace

void NotifyOtherHosts(Connection& db, absl::Span<const int64_t> changed) {
  for (size_t start = 0; start < changed.size(); start += kKeysPerPayload) {
    const std::string payload = absl::StrCat(
        db.host(), " ",
        absl::StrJoin(changed.subspan(start, kKeysPerPayload), " "));
    db.Execute("SELECT pg_notify('grokd', encode(?, 'escape'))", {payload});
  }
}

ChangeListener::ChangeListener(const Lease& lease, OnChange on_change)
    : lease_(lease),
      on_change_(std::move(on_change)),
      stop_(eventfd(0, EFD_CLOEXEC)),
      thread_(&ChangeListener::Listen, this) {}

ChangeListener::~ChangeListener() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void ChangeListener::Listen() {
  pollfd stop{stop_.get(), POLLIN};
  do {
    PostgresConnection db(lease_.url(), lease_.name());
    db.Fail(lease_.Obstacle());
    db.Execute("LISTEN grokd");
    for (std::vector<std::string> payloads;
         !(payloads = db.AwaitNotifications(stop_)).empty();) {
      std::vector<int64_t> changed = ChangedByOthers(payloads, lease_.name());
      if (!changed.empty()) on_change_(std::move(changed));
    }
  } while (poll(&stop, 1, kRetryMs) <= 0);
}

}  // namespace grokd::store
