#include "service/store/tables/webhook_table.h"

#include "service/store/log/batch_table.h"

namespace grokd::store {

void AddWebhook(Transaction& transaction, absl::string_view name) {
  transaction.db().Execute(
      "INSERT INTO webhooks (name, cursor, holder, held_until)"
      " VALUES (?, ?, '', 0) ON CONFLICT (name) DO NOTHING",
      {name, GetLogRange(transaction, kFeed).last});
}

WebhookRow GetWebhook(Snapshot& snapshot, absl::string_view name) {
  Rows rows = snapshot.db().Query(
      "SELECT cursor, holder, held_until FROM webhooks WHERE name = ?", {name});
  if (rows.Next()) {
    return {rows.Int(0), std::string(rows.Bytes(1)),
            absl::FromUnixMicros(rows.Int(2))};
  }
  snapshot.db().ReportDamage("a webhook's cursor is missing");
  return {};
}

void SaveWebhook(Transaction& transaction, absl::string_view name,
                 const WebhookRow& row) {
  transaction.db().Execute(
      "UPDATE webhooks SET cursor = ?, holder = ?, held_until = ?"
      " WHERE name = ?",
      {row.cursor, row.holder, absl::ToUnixMicros(row.held_until), name});
}

void SaveWebhookRetry(Transaction& transaction, absl::string_view name,
                      const WebhookRetry& retry) {
  transaction.db().Execute(
      "INSERT INTO webhook_retries (name, sequence, refusals, due)"
      " VALUES (?, ?, ?, ?) ON CONFLICT (name, sequence)"
      " DO UPDATE SET refusals = excluded.refusals, due = excluded.due",
      {name, retry.sequence, retry.refusals, absl::ToUnixMicros(retry.due)});
}

void DeleteWebhookRetry(Transaction& transaction, absl::string_view name,
                        int64_t sequence) {
  transaction.db().Execute(
      "DELETE FROM webhook_retries WHERE name = ? AND sequence = ?",
      {name, sequence});
}

std::optional<WebhookRetry> FindNextWebhookRetry(Snapshot& snapshot,
                                                 absl::string_view name) {
  Rows rows = snapshot.db().Query(
      "SELECT sequence, refusals, due FROM webhook_retries WHERE name = ?"
      " ORDER BY due LIMIT 1",
      {name});
  if (!rows.Next()) return std::nullopt;
  return WebhookRetry{rows.Int(0), rows.Int(1),
                      absl::FromUnixMicros(rows.Int(2))};
}

}  // namespace grokd::store
