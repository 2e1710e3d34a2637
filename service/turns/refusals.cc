#include "service/turns/refusals.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/gateway/journal.h"

namespace grokd::turns {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);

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

}  // namespace

Task<std::vector<v1::Event>> Refusals::Poll(Path folder) {
  has_had_output_ = false;
  next_poll_ = loop_.After(kPollInterval);
  const gateway::Entries entries = co_await loop_.Offload(
      [&] { return gateway::ReadJournal(folder, absl::StrCat(turn_)); });
  co_return KeepNew(ToEvents(entries));
}

std::vector<v1::Event> Refusals::Conclude(const Path& folder) {
  return KeepNew(ToEvents(gateway::EndJournal(folder, absl::StrCat(turn_))));
}

std::vector<v1::Event> Refusals::KeepNew(std::vector<v1::Event> all) {
  all.erase(all.begin(), all.begin() + std::min(reported_, all.size()));
  reported_ += all.size();
  return all;
}

std::vector<v1::Event> ConcludeRefusalsOfJob(const Path& folder,
                                             const std::string& job_id) {
  return ToEvents(gateway::EndJournal(folder, job_id), job_id);
}

}  // namespace grokd::turns
