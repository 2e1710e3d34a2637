#include "service/async/signal.h"

namespace grokd {

void Signal::Notify() {
  CheckOnLoop();
  while (!links_.empty()) links_.front().waiter->Wake();
}

void WaitFor::await_suspend(std::coroutine_handle<> task) {
  task_ = task;
  for (Signal::Link& link : links_) {
    link.waiter = this;
    if (link.signal != nullptr) link.signal->links_.push_back(link);
  }
  if (deadline_ != kNever) timer_ = loop_.At(deadline_, [this] { Wake(); });
}

void WaitFor::Wake() {
  for (Signal::Link& link : links_) link.unlink();
  timer_.reset();
  loop_.Post(task_);
}

}  // namespace grokd
