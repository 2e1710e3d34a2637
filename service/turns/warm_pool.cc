#include "service/turns/warm_pool.h"

#include <utility>

namespace grokd::turns {

void WarmPool::Keep(const std::string& conversation_id, grok::Process process,
                    absl::Duration duration) {
  const auto added = std::make_shared<Idle>();
  added->process = std::move(process);
  added->serial = ++kept_;
  idle_[conversation_id] = added;
  int count = 0;
  Idle* oldest = added.get();
  for (const auto& [id, idle] : idle_) {
    if (idle->is_ending) continue;
    ++count;
    if (idle->serial < oldest->serial) oldest = idle.get();
  }
  if (count > capacity_) Dismiss(*oldest);
  loop_.Spawn(Watch(conversation_id, added, loop_.After(duration)));
}

bool WarmPool::Has(const std::string& conversation_id) const {
  const auto found = idle_.find(conversation_id);
  return found != idle_.end() && !found->second->is_ending &&
         !found->second->process.child->exit();
}

std::optional<grok::Process> WarmPool::Take(const std::string& conversation_id,
                                            const std::string& description) {
  if (!Has(conversation_id) ||
      idle_[conversation_id]->process.description != description) {
    return std::nullopt;
  }
  const std::shared_ptr<Idle> idle = idle_.extract(conversation_id).mapped();
  idle->taken.Set();
  shrunk_.Notify();
  return std::move(idle->process);
}

Task<> WarmPool::End(std::string conversation_id) {
  while (idle_.contains(conversation_id)) {
    Dismiss(*idle_[conversation_id]);
    co_await WaitFor(loop_, kNever, shrunk_);
  }
}

Task<> WarmPool::EndAll() {
  while (!idle_.empty()) {
    for (const auto& [id, idle] : idle_) Dismiss(*idle);
    co_await WaitFor(loop_, kNever, shrunk_);
  }
}

void WarmPool::Leave() {
  std::erase_if(idle_, [](const auto& entry) {
    Idle& idle = *entry.second;
    if (!idle.is_ending) idle.taken.Set();
    return !idle.is_ending;
  });
}

void WarmPool::Dismiss(Idle& idle) {
  if (std::exchange(idle.is_ending, true)) return;
  idle.process.child->End(process::Child::Reach::kEverything);
}

// What an idle process writes is left unread, for its next turn.
Task<> WarmPool::Watch(std::string conversation_id, std::shared_ptr<Idle> idle,
                       Deadline until) {
  const std::shared_ptr<process::Child> child = idle->process.child;
  while (!child->exit()) {
    if (loop_.HasPassed(until)) Dismiss(*idle);
    const Deadline next = idle->is_ending ? kNever : until;
    co_await WaitFor(loop_, next, child->changed(), idle->taken);
    if (idle->taken.is_set()) co_return;
  }
  child->Release();
  idle_.erase(conversation_id);
  shrunk_.Notify();
}

}  // namespace grokd::turns
