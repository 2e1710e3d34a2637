#include "service/gateway/settings.h"

#include <concepts>
#include <cstring>
#include <utility>

// A variable's value need not be UTF-8, so this is not JSON. Each number is its
// own bytes, and each string and list begins with its size.

namespace grokd::gateway {
namespace {

// Calls `visit` with each member of `value`, in order.
template <typename T, typename Visit>
void ForEachMember(T& value, Visit& visit) {
  const auto all = [&](auto&... members) { (visit(members), ...); };
  using Plain = std::remove_const_t<T>;
  if constexpr (std::same_as<Plain, Credential>) {
    all(value.token, value.key, value.command, value.directory,
        value.lifetime_seconds, value.sign_in_file, value.sign_in_scope);
  } else if constexpr (std::same_as<Plain, Route>) {
    all(value.url, value.is_whole_url, value.is_mcp, value.tokens,
        value.headers);
  } else if constexpr (std::same_as<Plain, Settings>) {
    all(value.proxy_token, value.allows_public, value.allows_nothing,
        value.allowed_hosts, value.model.credentials, value.model.routes,
        value.model.cache_folder, value.environment);
  } else {
    all(value.first, value.second);
  }
}

struct Writer {
  template <typename T>
  void operator()(const T& value) {
    if constexpr (std::integral<T>) {
      text.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.size(); }) {
      (*this)(value.size());
      for (const auto& element : value) (*this)(element);
    } else {
      ForEachMember(value, *this);
    }
  }

  std::string text;
};

struct Reader {
  template <typename T>
  void operator()(T& value) {
    if constexpr (std::integral<T>) {
      is_whole = is_whole && text.size() >= sizeof value;
      if (!is_whole) return;
      std::memcpy(&value, text.data(), sizeof value);
      text.remove_prefix(sizeof value);
    } else if constexpr (requires { value.size(); }) {
      size_t size = 0;
      for ((*this)(size); is_whole && size > 0; --size) ReadElement(value);
    } else {
      ForEachMember(value, *this);
    }
  }

  template <typename Value>
  void ReadElement(std::map<std::string, Value>& map) {
    std::pair<std::string, Value> element;
    (*this)(element);
    map.insert(std::move(element));
  }

  template <typename List>
  void ReadElement(List& list) {
    list.push_back({});
    (*this)(list.back());
  }

  absl::string_view text;
  bool is_whole = true;
};

}  // namespace

std::string Encode(const Settings& settings) {
  Writer writer;
  writer(settings);
  return std::move(writer.text);
}

std::optional<Settings> DecodeSettings(absl::string_view text) {
  Settings settings;
  Reader reader{text};
  reader(settings);
  if (!reader.is_whole || !reader.text.empty()) return std::nullopt;
  return settings;
}

}  // namespace grokd::gateway
