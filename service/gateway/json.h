// Reading JSON of any shape. What is missing, or of another type, is empty.

#ifndef SERVICE_GATEWAY_JSON_H_
#define SERVICE_GATEWAY_JSON_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "boost/json/parse.hpp"
#include "boost/json/value.hpp"

namespace grokd::gateway {

using Json = boost::json::value;

inline Json ParseJson(absl::string_view text) {
  boost::json::error_code error;
  return boost::json::parse({text.data(), text.size()}, error);
}

inline const Json& At(const Json& object, absl::string_view key) {
  static const Json kNull;
  const Json* const member =
      object.is_object()
          ? object.get_object().if_contains({key.data(), key.size()})
          : nullptr;
  return member == nullptr ? kNull : *member;
}

inline std::string TextAt(const Json& object, absl::string_view key) {
  const Json& member = At(object, key);
  return member.is_string() ? std::string(member.get_string()) : "";
}

inline int64_t NumberAt(const Json& object, absl::string_view key) {
  const Json& member = At(object, key);
  return member.is_int64() ? member.get_int64() : 0;
}

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_JSON_H_
