#include "service/events/cut.h"

#include <algorithm>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "service/base/text.h"

namespace grokd::events {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// A text, or a list of several messages, that could be shortened.
struct Candidate {
  Message* owner = nullptr;
  const FieldDescriptor* field = nullptr;
  size_t bytes = 0;
};

void Consider(Candidate& largest, const Candidate& other) {
  if (other.bytes > largest.bytes) largest = other;
}

// A list counts as the bytes outside its largest element, so that one huge
// element is cut into, and not dropped along with its neighbours.
void FindLargest(Message& message, Candidate& largest) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool is_message = field->message_type() != nullptr;
    if (is_message && field->is_repeated()) {
      size_t total = 0;
      size_t most = 0;
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        Message& element =
            *reflection.MutableRepeatedMessage(&message, field, i);
        const size_t bytes = element.ByteSizeLong() + 2;
        total += bytes;
        most = std::max(most, bytes);
        FindLargest(element, largest);
      }
      Consider(largest, {&message, field, total - most});
    } else if (is_message) {
      FindLargest(*reflection.MutableMessage(&message, field), largest);
    } else if (field->type() == FieldDescriptor::TYPE_STRING &&
               !field->is_repeated()) {
      std::string scratch;
      Consider(
          largest,
          {&message, field,
           reflection.GetStringReference(message, field, &scratch).size()});
    }
  }
}

// Takes at most half at a time, so that texts of a like size share the loss.
void Shorten(const Candidate& candidate, size_t excess) {
  const auto& [owner, field, bytes] = candidate;
  const auto& reflection = *owner->GetReflection();
  if (field->is_repeated()) {
    for (int n = reflection.FieldSize(*owner, field) / 2; n > 0; --n) {
      reflection.RemoveLast(owner, field);
    }
    return;
  }
  const size_t keep = bytes - std::min(excess, (bytes + 1) / 2);
  std::string scratch;
  const std::string& text =
      reflection.GetStringReference(*owner, field, &scratch);
  reflection.SetString(owner, field, std::string(Head(text, keep)));
}

}  // namespace

void SetCutResult(v1::Turn& turn, absl::string_view result) {
  turn.set_result(std::string(Head(result, kMaxPayloadBytes)));
  turn.set_truncated(result.size() > kMaxPayloadBytes);
}

void CutEvent(v1::Event& event) {
  event.set_truncated(true);
  if (event.has_turn_finished()) {
    event.mutable_turn_finished()->set_truncated(true);
  }
  for (size_t size = event.ByteSizeLong(); size > kMaxPayloadBytes;
       size = event.ByteSizeLong()) {
    Candidate largest;
    FindLargest(event, largest);
    if (largest.bytes == 0) return;
    Shorten(largest, size - kMaxPayloadBytes);
  }
}

}  // namespace grokd::events
