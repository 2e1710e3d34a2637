#include "service/grok/schema.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "boost/json/parse.hpp"
#include "service/base/status_macros.h"

namespace grokd::grok {
namespace {

using boost::json::array;
using boost::json::object;
using Json = boost::json::value;

// The check runs on the loop, and "$ref" can make it endless.
constexpr size_t kMaxValueBytes = 1 << 20;
constexpr size_t kMaxSteps = 200'000;
constexpr size_t kComparisonsPerStep = 16;
constexpr int kMaxDepth = 100;

// Every other keyword that is not handled below is an annotation.
constexpr absl::string_view kUnsupported[] = {"$dynamicRef",
                                              "$recursiveRef",
                                              "additionalItems",
                                              "contains",
                                              "dependencies",
                                              "dependentRequired",
                                              "dependentSchemas",
                                              "if",
                                              "pattern",
                                              "patternProperties",
                                              "propertyNames",
                                              "unevaluatedItems",
                                              "unevaluatedProperties"};

std::optional<Json> Parse(absl::string_view text) {
  boost::json::parse_options options;
  options.max_depth = kMaxDepth;
  boost::system::error_code error;
  Json value =
      boost::json::parse({text.data(), text.size()}, error, {}, options);
  if (error) return std::nullopt;
  return value;
}

template <typename Text>
absl::string_view View(const Text& text) {
  return {text.data(), text.size()};
}

double Number(const Json& number) { return number.to_number<double>(); }

bool IsWhole(double number) { return std::trunc(number) == number; }

// Unlike ==, this holds of 1 and 1.0.
bool Equal(const Json& a, const Json& b) {
  if (a.is_number() && b.is_number() && (a.is_double() || b.is_double())) {
    return Number(a) == Number(b);
  }
  return a == b;
}

bool HasType(const Json& value, const Json& type) {
  if (type.is_array()) {
    return std::ranges::any_of(type.get_array(), [&](const Json& each) {
      return HasType(value, each);
    });
  }
  if (type == "integer") return value.is_number() && IsWhole(Number(value));
  if (value.is_number()) return type == "number";
  if (value.is_bool()) return type == "boolean";
  if (value.is_string()) return type == "string";
  if (value.is_array()) return type == "array";
  return type == (value.is_object() ? "object" : "null");
}

double CountCharacters(absl::string_view text) {
  return static_cast<double>(std::ranges::count_if(
      text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; }));
}

// For the keywords whose argument is a number. True for any other.
bool IsWithin(const Json& value, absl::string_view keyword, double limit) {
  if (value.is_number()) {
    const double number = Number(value);
    if (keyword == "minimum") return number >= limit;
    if (keyword == "maximum") return number <= limit;
    if (keyword == "exclusiveMinimum") return number > limit;
    if (keyword == "exclusiveMaximum") return number < limit;
    return keyword != "multipleOf" || IsWhole(number / limit);
  }
  const bool is_minimum = absl::ConsumePrefix(&keyword, "min");
  if (!is_minimum && !absl::ConsumePrefix(&keyword, "max")) return true;
  double size = limit;
  if (keyword == "Length" && value.is_string()) {
    size = CountCharacters(View(value.get_string()));
  } else if (keyword == "Items" && value.is_array()) {
    size = static_cast<double>(value.get_array().size());
  } else if (keyword == "Properties" && value.is_object()) {
    size = static_cast<double>(value.get_object().size());
  }
  return is_minimum ? size >= limit : size <= limit;
}

absl::Status CannotCheck(absl::string_view what) {
  return absl::UnimplementedError(
      absl::StrCat("the service cannot check ", what));
}

// A value within the one that is being checked.
struct Place {
  const Json& value;
  std::string pointer;
  int depth = 0;  // Of schemas.

  Place Inner(const Json& inner, const absl::AlphaNum& key) const {
    return {inner, absl::StrCat(pointer, "/", key), depth};
  }

  absl::Status Require(bool holds, absl::string_view keyword) const {
    if (holds) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        pointer.empty() ? "the value" : pointer, " fails \"", keyword, "\""));
  }
};

// It throws if a keyword's argument has the wrong type.
class Checker {
 public:
  explicit Checker(const Json& root) : root_(root) {}

  absl::Status Check(Place place, const Json& schema) {
    if (++place.depth > kMaxDepth) return CannotCheck("so deep a schema");
    RETURN_IF_ERROR(Spend(1));
    if (schema.is_bool()) return place.Require(schema.get_bool(), "false");
    for (const auto& entry : schema.as_object()) {
      RETURN_IF_ERROR(Spend(1));
      RETURN_IF_ERROR(CheckKeyword(place, View(entry.key()), entry.value()));
    }
    if (place.value.is_object()) return CheckFields(place, schema.get_object());
    if (place.value.is_array()) return CheckItems(place, schema.get_object());
    return absl::OkStatus();
  }

 private:
  absl::Status Spend(size_t steps) {
    steps_ += steps;
    return steps_ > kMaxSteps ? CannotCheck("so large an answer")
                              : absl::OkStatus();
  }

  absl::Status CheckKeyword(const Place& place, absl::string_view keyword,
                            const Json& argument) {
    const Json& value = place.value;
    // An inner "$id" changes what each "$ref" under it means.
    if (std::ranges::count(kUnsupported, keyword) > 0 ||
        (keyword == "$id" && place.depth > 1)) {
      return CannotCheck(absl::StrCat("\"", keyword, "\""));
    }
    if (keyword == "$ref") return Follow(place, View(argument.as_string()));
    if (keyword == "allOf" || keyword == "anyOf" || keyword == "oneOf") {
      return CheckChoices(place, keyword, argument.as_array());
    }
    if (keyword == "not")
      return CheckChoices(place, keyword, array(1, argument));
    bool holds = true;
    if (keyword == "type") {
      holds = HasType(value, argument);
    } else if (keyword == "const") {
      holds = Equal(value, argument);
    } else if (keyword == "enum") {
      RETURN_IF_ERROR(Spend(argument.as_array().size() / kComparisonsPerStep));
      holds = std::ranges::any_of(argument.as_array(), [&](const Json& each) {
        return Equal(value, each);
      });
    } else if (absl::StartsWith(keyword, "exclusiveM") && argument.is_bool()) {
      return CannotCheck("the exclusive bounds of draft 4");
    } else if (argument.is_number()) {
      holds = IsWithin(value, keyword, Number(argument));
    }
    return place.Require(holds, keyword);
  }

  absl::Status Follow(const Place& place, absl::string_view reference) {
    boost::system::error_code error;
    const Json* schema =
        absl::ConsumePrefix(&reference, "#")
            ? root_.find_pointer({reference.data(), reference.size()}, error)
            : nullptr;
    if (schema == nullptr) return CannotCheck("this \"$ref\"");
    return Check(place, *schema);
  }

  absl::Status CheckChoices(const Place& place, absl::string_view keyword,
                            const array& schemas) {
    size_t matches = 0;
    for (const Json& schema : schemas) {
      absl::Status status = Check(place, schema);
      if (absl::IsUnimplemented(status)) return status;
      if (status.ok()) ++matches;
    }
    if (keyword == "anyOf") return place.Require(matches > 0, keyword);
    if (keyword == "oneOf") return place.Require(matches == 1, keyword);
    return place.Require(matches == (keyword == "not" ? 0 : schemas.size()),
                         keyword);
  }

  absl::Status CheckFields(const Place& place, const object& schema) {
    const object& fields = place.value.get_object();
    if (const Json* required = schema.if_contains("required")) {
      for (const Json& name : required->as_array()) {
        RETURN_IF_ERROR(
            place.Inner(name, View(name.as_string()))
                .Require(fields.contains(name.as_string()), "required"));
      }
    }
    const Json* known = schema.if_contains("properties");
    const Json* others = schema.if_contains("additionalProperties");
    for (const auto& field : fields) {
      const Json* rule = known == nullptr
                             ? nullptr
                             : known->as_object().if_contains(field.key());
      if (rule == nullptr) rule = others;
      if (rule == nullptr) continue;
      RETURN_IF_ERROR(
          Check(place.Inner(field.value(), View(field.key())), *rule));
    }
    return absl::OkStatus();
  }

  absl::Status CheckItems(const Place& place, const object& schema) {
    const array& items = place.value.get_array();
    const Json* first = schema.if_contains("prefixItems");
    const Json* rest = schema.if_contains("items");
    const Json* unique = schema.if_contains("uniqueItems");
    for (size_t i = 0; i < items.size(); ++i) {
      const Json* rule =
          first == nullptr ? nullptr : first->as_array().if_contains(i);
      if (rule == nullptr) rule = rest;
      if (rule != nullptr)
        RETURN_IF_ERROR(Check(place.Inner(items[i], i), *rule));
      if (unique == nullptr || !unique->as_bool()) continue;
      RETURN_IF_ERROR(Spend(i / kComparisonsPerStep));
      const bool is_new =
          std::none_of(items.begin(), items.begin() + i,
                       [&](const Json& each) { return Equal(each, items[i]); });
      RETURN_IF_ERROR(place.Require(is_new, "uniqueItems"));
    }
    return absl::OkStatus();
  }

  const Json& root_;
  size_t steps_ = 0;
};

}  // namespace

absl::Status CheckAgainstSchema(absl::string_view value,
                                absl::string_view schema) try {
  if (value.size() > kMaxValueBytes) return CannotCheck("so large an answer");
  const std::optional<Json> parsed = Parse(value);
  if (!parsed) return absl::DataLossError("the value is not JSON");
  const std::optional<Json> root = Parse(schema);
  if (!root) return CannotCheck("this schema");
  return Checker(*root).Check({*parsed}, *root);
} catch (const std::exception&) {
  return CannotCheck("this schema");
}

}  // namespace grokd::grok
