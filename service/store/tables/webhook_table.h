// How far each receiver of webhooks has got in the feed, and which host is
// delivering to it.

#ifndef SERVICE_STORE_TABLES_WEBHOOK_TABLE_H_
#define SERVICE_STORE_TABLES_WEBHOOK_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "service/store/store.h"

namespace grokd::store {

struct WebhookRow {
  // Each event of the feed up to this one has been dealt with, or has a retry.
  int64_t cursor = 0;
  // No host but `holder` may deliver before `held_until`.
  std::string holder;
  absl::Time held_until = absl::UnixEpoch();
};

// Adds a receiver at the end of the feed, unless it is known.
void AddWebhook(Transaction& transaction, absl::string_view name);
WebhookRow GetWebhook(Snapshot& snapshot, absl::string_view name);
void SaveWebhook(Transaction& transaction, absl::string_view name,
                 const WebhookRow& row);

// An event that its receiver has refused, to be sent again.
struct WebhookRetry {
  int64_t sequence = 0;
  int64_t refusals = 0;
  absl::Time due;
};

// Inserts or replaces.
void SaveWebhookRetry(Transaction& transaction, absl::string_view name,
                      const WebhookRetry& retry);
void DeleteWebhookRetry(Transaction& transaction, absl::string_view name,
                        int64_t sequence);
// The one that is due first.
std::optional<WebhookRetry> FindNextWebhookRetry(Snapshot& snapshot,
                                                 absl::string_view name);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_WEBHOOK_TABLE_H_
