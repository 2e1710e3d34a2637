#include "service/events/batch.h"

#include "service/base/times.h"

namespace grokd::events {
namespace {

v1::Event Decode(absl::string_view fields) {
  v1::Event event;
  event.ParseFromArray(fields.data(), static_cast<int>(fields.size()));
  return event;
}

}  // namespace

void Batch::Stamp(absl::Time time, int turn) {
  v1::Event stamp;
  *stamp.mutable_time() = ToProto(time);
  stamp.set_turn(turn);
  AddRecord(stamp);
}

void Batch::Add(const v1::Event& event) {
  AddRecord(event);
  ++events_;
}

void Batch::AddWithTexts(int kind, const google::protobuf::MessageLite& body,
                         std::initializer_list<Text> texts) {
  size_t size = body.ByteSizeLong();
  for (const auto& [field, bytes] : texts) {
    size += wire::FieldSize(field, bytes.size());
  }
  char* out =
      wire::WriteHeader(kind, size, BeginRecord(wire::FieldSize(kind, size)));
  out = reinterpret_cast<char*>(
      body.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(out)));
  for (const auto& [field, bytes] : texts) {
    out = std::copy(bytes.begin(), bytes.end(),
                    wire::WriteHeader(field, bytes.size(), out));
  }
  records_.Commit(out);
  ++events_;
}

void Batch::AddRecord(const v1::Event& fields) {
  const size_t size = fields.ByteSizeLong();
  char* out = BeginRecord(size);
  fields.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(out));
  records_.Commit(out + size);
}

v1::Event EnvelopeOf(const Entry& entry) {
  v1::Event event = Decode(entry.stamp);
  event.set_sequence(entry.sequence);
  return event;
}

v1::Event ToEvent(const Entry& entry) {
  v1::Event event = Decode(entry.body);
  event.MergeFrom(EnvelopeOf(entry));
  return event;
}

}  // namespace grokd::events
