#include "service/turns/gateway_reports.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/events/usage.h"
#include "service/gateway/journal.h"

namespace grokd::turns {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
constexpr absl::Duration kSilentPollInterval = absl::Seconds(1);

std::vector<v1::Event> ToEvents(const gateway::Entries& entries,
                                const std::string& job_id = "") {
  std::vector<v1::Event> events;
  for (const gateway::Refusal& refusal : entries.refusals) {
    v1::NetworkRefused& event =
        *events.emplace_back().mutable_network_refused();
    event.set_host(refusal.host);
    event.set_port(refusal.port);
    event.set_message(refusal.message);
    event.set_job_id(job_id);
  }
  return events;
}

v1::Usage ToUsage(const gateway::Usage& call) {
  v1::Usage usage;
  usage.set_input_tokens(call.input);
  usage.set_output_tokens(call.output);
  usage.set_cache_read_input_tokens(call.cache_read);
  usage.set_cache_creation_input_tokens(call.cache_creation);
  usage.set_reasoning_tokens(call.reasoning);
  usage.set_total_tokens(call.input + call.output + call.cache_read +
                         call.cache_creation);
  if (call.cost_usd_ticks > 0) events::SetCost(usage, call.cost_usd_ticks);
  return usage;
}

}  // namespace

Task<std::vector<v1::Event>> GatewayReports::Poll(Path folder) {
  soonest_poll_ = loop_.After(kPollInterval);
  next_poll_ = loop_.After(kSilentPollInterval);
  const gateway::Entries entries = co_await loop_.Offload(
      [&] { return gateway::ReadJournal(folder, absl::StrCat(turn_)); });
  co_return Take(entries);
}

std::vector<v1::Event> GatewayReports::Conclude(const Path& folder) {
  return Take(gateway::EndJournal(folder, absl::StrCat(turn_)));
}

std::vector<v1::Event> GatewayReports::Take(const gateway::Entries& entries) {
  if (!entries.calls.empty() || entries.has_uncounted_call) {
    usage_.emplace();
    for (const gateway::Usage& call : entries.calls) {
      events::AddUsage(*usage_, ToUsage(call));
    }
    usage_->set_incomplete(entries.has_uncounted_call);
  }
  std::vector<v1::Event> all = ToEvents(entries);
  all.erase(all.begin(), all.begin() + std::min(reported_, all.size()));
  reported_ += all.size();
  return all;
}

std::vector<v1::Event> ConcludeRefusalsOfJob(const Path& folder,
                                             const std::string& job_id) {
  return ToEvents(gateway::EndJournal(folder, job_id), job_id);
}

}  // namespace grokd::turns
