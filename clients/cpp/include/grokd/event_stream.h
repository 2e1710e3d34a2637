#ifndef GROKD_EVENT_STREAM_H_
#define GROKD_EVENT_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "grokd/v1/event.pb.h"

namespace grokd {

// Events one at a time, whole, with no gap and no repeat across dropped
// connections and restarts. For one thread; its stop token is for any.
//
//   for (const v1::Event& event : stream) Show(event);
//   if (!stream.status().ok()) ...
class EventStream {
 public:
  class Iterator {
   public:
    using value_type = v1::Event;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(EventStream& stream)
        : stream_(&stream), event_(stream.Next()) {}
    const v1::Event& operator*() const { return *event_; }
    Iterator& operator++() { return *this = Iterator(*stream_); }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const {
      return event_ == nullptr;
    }

   private:
    EventStream* stream_;
    const v1::Event* event_;
  };

  EventStream(EventStream&& other) noexcept;
  EventStream& operator=(EventStream&& other) noexcept;
  ~EventStream();

  // Waits for an event, which is valid until the next call. Null at the end.
  const v1::Event* Next();

  // Whether more events have already arrived. If not, flush your output.
  bool has_backlog() const;

  // Why the stream ended. OK while it goes on, and if it ran to its end.
  const absl::Status& status() const;

  // The session, which is empty for the feed.
  const std::string& session_id() const;
  // The turn that the stream follows, or 0. Its wake-ups have other numbers.
  int turn() const;
  // Pass this as `after` to go on from the last event that Next returned.
  int64_t cursor() const;

  Iterator begin() { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  friend class Client;
  class Reader;

  explicit EventStream(std::unique_ptr<Reader> reader);

  std::unique_ptr<Reader> reader_;
};

}  // namespace grokd

#endif  // GROKD_EVENT_STREAM_H_
