#include "service/grok/schema.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/text.h"
#include "service/grok/json_writer.h"
#include "service/grok/schema_pattern.h"

namespace grokd::grok {
namespace {

using boost::json::array;
using boost::json::object;
using Json = boost::json::value;

// The check runs on the loop, and "$ref" can make it endless. So all work is
// counted in steps, each of which takes about as long as a simple keyword.
constexpr size_t kMaxValueBytes = 1 << 20;
constexpr size_t kMaxSteps = 500'000;
constexpr size_t kBytesPerStep = 64;
constexpr size_t kReferenceBytesPerStep = 8;
constexpr size_t kStepsPerPatternByte = 64;
constexpr size_t kStepsPerExpansion = 2000;
constexpr size_t kStepsPerInstruction = 4;
// At worst, a match runs each of a pattern's instructions on each byte.
constexpr size_t kInstructionRunsPerStep = 16;
constexpr int kMaxDepth = 256;
constexpr size_t kMaxShownKeyBytes = 100;

enum class Draft { k4, k6, k7, k2019, k2020, kUnknown };

template <typename Text>
absl::string_view View(const Text& text) {
  return {text.data(), text.size()};
}

Draft DraftNamed(const Json& uri) {
  const absl::string_view name = View(uri.as_string());
  if (absl::StrContains(name, "json-schema.org/draft-04/")) return Draft::k4;
  if (absl::StrContains(name, "json-schema.org/draft-06/")) return Draft::k6;
  if (absl::StrContains(name, "json-schema.org/draft-07/")) return Draft::k7;
  if (absl::StrContains(name, ".org/draft/2019-09/")) return Draft::k2019;
  if (absl::StrContains(name, ".org/draft/2020-12/")) return Draft::k2020;
  return Draft::kUnknown;
}

// In an earlier draft than this, the keyword means nothing.
Draft FirstDraftWith(absl::string_view keyword) {
  if (keyword == "prefixItems") return Draft::k2020;
  if (absl::StartsWith(keyword, "dependent") ||
      absl::StartsWith(keyword, "unevaluated") ||
      absl::EndsWith(keyword, "Contains")) {
    return Draft::k2019;
  }
  if (keyword == "if") return Draft::k7;
  if (keyword == "const" || keyword == "contains" ||
      keyword == "propertyNames") {
    return Draft::k6;
  }
  return Draft::k4;
}

// A double could not hold every 64-bit integer.
long double Number(const Json& number) {
  if (number.is_int64()) return number.get_int64();
  return number.is_uint64() ? static_cast<long double>(number.get_uint64())
                            : number.as_double();
}

// 19.99 is a multiple of 0.01, although their nearest doubles are not.
bool IsMultiple(long double number, long double factor) {
  const long double quotient = number / factor;
  if (std::abs(quotient) > DBL_MAX) return false;
  const long double slack = std::trunc(factor) == factor ? 0 : 4 * DBL_EPSILON;
  return std::abs(quotient - std::round(quotient)) <=
         slack * std::abs(quotient);
}

bool HasType(const Json& value, const Json& type) {
  if (type == "integer")
    return value.is_number() && IsMultiple(Number(value), 1);
  if (value.is_number()) return type == "number";
  if (value.is_bool()) return type == "boolean";
  if (value.is_string()) return type == "string";
  if (value.is_array()) return type == "array";
  return type == (value.is_object() ? "object" : "null");
}

size_t CountCharacters(absl::string_view text) {
  return std::ranges::count_if(
      text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

size_t CountChildren(const Json& value) {
  if (value.is_array()) return value.get_array().size();
  return value.is_object() ? value.get_object().size() : 0;
}

// RE2 expands repeats and Unicode classes before its limit on memory applies.
size_t StepsToParse(absl::string_view pattern) {
  size_t expansions = std::ranges::count(pattern, '{');
  for (const absl::string_view escape : absl::StrSplit(pattern, '\\')) {
    if (absl::StartsWithIgnoreCase(escape, "p")) ++expansions;
  }
  return pattern.size() * kStepsPerPatternByte +
         expansions * kStepsPerExpansion;
}

std::string PercentDecode(absl::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size()) {
      decoded += absl::HexStringToBytes(text.substr(i + 1, 2));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

// A value, and the schema that is being applied to it.
struct Visit {
  const Json& value;
  const object& schema;
  const Json& resource;  // What "#" means in a "$ref".
  int depth = 0;         // Of schemas.
  // Which of the value's items or members the schema has evaluated. Empty
  // unless an "unevaluated" keyword will ask.
  std::vector<bool> evaluated;
};

// Each method that returns bool says whether the value matches. That means
// nothing once there is an obstacle, and all work then ends at its next step.
// It throws if a keyword's argument has the wrong type.
class Checker {
 public:
  absl::Status Check(const Json& value, const Json& root) {
    const object none;
    const Json* uri =
        root.is_object() ? root.get_object().if_contains("$schema") : nullptr;
    if (uri != nullptr) draft_ = DraftNamed(*uri);
    Visit top{value, none, root};
    const bool matches = Apply(top, root);
    if (!obstacle_.empty()) return absl::UnimplementedError(obstacle_);
    if (matches) return absl::OkStatus();
    std::string place = failed_path_.empty() ? "the value" : "";
    for (const std::string& key : std::views::reverse(failed_path_)) {
      absl::StrAppend(&place, "/", key);
    }
    return absl::InvalidArgumentError(
        absl::StrCat(place, " fails \"", failed_keyword_, "\""));
  }

 private:
  bool GiveUp(absl::string_view what) {
    if (obstacle_.empty()) {
      obstacle_ = absl::StrCat("the service cannot check ", what);
    }
    return false;
  }

  bool Spend(size_t steps) {
    steps_ += steps;
    return steps_ > kMaxSteps ? GiveUp("so large an answer against this schema")
                              : obstacle_.empty();
  }

  bool SpendOn(absl::string_view text) {
    return Spend(1 + text.size() / kBytesPerStep);
  }

  bool Require(bool holds, absl::string_view keyword) {
    if (holds) return true;
    failed_keyword_ = keyword;
    failed_path_.clear();
    return false;
  }

  // Says that the latest failure was within the child `key`.
  bool FailWithin(absl::string_view key) {
    failed_path_.emplace_back(Head(key, kMaxShownKeyBytes));
    return false;
  }

  const Json* Find(const object& schema, const char* keyword) const {
    const Json* argument = schema.if_contains(keyword);
    return argument != nullptr && draft_ >= FirstDraftWith(keyword) ? argument
                                                                    : nullptr;
  }

  // Before 2019, "$ref" hides the keywords beside it.
  const Json* FindLoneReference(const object& schema) const {
    return draft_ < Draft::k2019 ? schema.if_contains("$ref") : nullptr;
  }

  bool IsResource(const Json& schema) const {
    if (!schema.is_object() || FindLoneReference(schema.get_object())) {
      return false;
    }
    const Json* id =
        Find(schema.get_object(), draft_ == Draft::k4 ? "id" : "$id");
    return id != nullptr && id->is_string() &&
           !id->get_string().starts_with('#');
  }

  // Applies another schema to the value of `outer`.
  bool Apply(Visit& outer, const Json& schema) {
    if (outer.depth == kMaxDepth) return GiveUp("so deep a schema");
    if (!Spend(1)) return false;
    if (schema.is_bool()) return Require(schema.get_bool(), "false");
    Visit visit{outer.value, schema.as_object(),
                IsResource(schema) ? schema : outer.resource, outer.depth + 1};
    const Json* for_the_rest =
        Find(visit.schema, visit.value.is_array() ? "unevaluatedItems"
                                                  : "unevaluatedProperties");
    if (for_the_rest != nullptr || !outer.evaluated.empty()) {
      if (!Spend(CountChildren(visit.value))) return false;
      visit.evaluated.resize(CountChildren(visit.value));
    }
    if (!CheckKeywords(visit)) return false;
    for (size_t i = 0; i < visit.evaluated.size(); ++i) {
      if (for_the_rest != nullptr && !visit.evaluated[i] &&
          !Evaluate(visit, i, *for_the_rest)) {
        return false;
      }
    }
    for (size_t i = 0; i < outer.evaluated.size(); ++i) {
      if (visit.evaluated[i]) outer.evaluated[i] = true;
    }
    return true;
  }

  // Applies a schema to `value`, and keeps no note of what it evaluated.
  bool ApplyTo(const Json& value, const Visit& outer, const Json& schema) {
    Visit inner{value, outer.schema, outer.resource, outer.depth};
    return Apply(inner, schema);
  }

  // Applies a schema to an item or a member.
  bool Evaluate(Visit& visit, size_t index, const Json& schema) {
    if (!visit.evaluated.empty()) visit.evaluated[index] = true;
    if (const array* items = visit.value.if_array()) {
      return ApplyTo((*items)[index], visit, schema) ||
             FailWithin(absl::StrCat(index));
    }
    const auto& member = visit.value.get_object().begin()[index];
    return ApplyTo(member.value(), visit, schema) ||
           FailWithin(View(member.key()));
  }

  bool CheckKeywords(Visit& visit) {
    if (const Json* reference = FindLoneReference(visit.schema)) {
      return Follow(visit, *reference);
    }
    for (const auto& entry : visit.schema) {
      const absl::string_view keyword = View(entry.key());
      if (!Spend(1)) return false;
      if (draft_ < FirstDraftWith(keyword)) continue;
      if (!CheckKeyword(visit, keyword, entry.value())) return false;
    }
    if (visit.value.is_object()) return CheckMembers(visit);
    return !visit.value.is_array() || CheckItems(visit);
  }

  // A keyword that neither this nor CheckMembers or CheckItems knows is an
  // annotation.
  bool CheckKeyword(Visit& visit, absl::string_view keyword,
                    const Json& argument) {
    if (keyword == "$dynamicRef" || keyword == "$recursiveRef" ||
        (keyword == "$schema" &&
         (!SpendOn(View(argument.as_string())) || draft_ == Draft::kUnknown ||
          draft_ != DraftNamed(argument)))) {
      return GiveUp(absl::StrCat("this \"", keyword, "\""));
    }
    if (keyword == "$ref") return Follow(visit, argument);
    if (keyword == "if") {
      const Json* branch =
          Find(visit.schema, Apply(visit, argument) ? "then" : "else");
      return branch == nullptr || Apply(visit, *branch);
    }
    const auto apply = [&](const Json& each) { return Apply(visit, each); };
    if (keyword == "allOf") {
      return std::ranges::all_of(argument.as_array(), apply);
    }
    if (keyword == "anyOf" || keyword == "oneOf") {
      const auto matches = std::ranges::count_if(argument.as_array(), apply);
      return Require(keyword == "anyOf" ? matches > 0 : matches == 1, keyword);
    }
    if (visit.value.is_object() && keyword == "required") {
      return HasMembers(visit.value.get_object(), argument, keyword);
    }
    if (visit.value.is_object() &&
        (keyword == "dependencies" || keyword == "dependentRequired" ||
         keyword == "dependentSchemas")) {
      return CheckDependencies(visit, keyword, argument.as_object());
    }
    return Require(Holds(visit, keyword, argument), keyword);
  }

  // For the keywords whose failure is that of the value as a whole.
  bool Holds(Visit& visit, absl::string_view keyword, const Json& argument) {
    const Json& value = visit.value;
    const auto is_type = [&](const Json& type) {
      return Spend(1) && HasType(value, type);
    };
    const auto equals = [&](const Json& each) { return Equal(value, each); };
    if (keyword == "type" && argument.is_array()) {
      return std::ranges::any_of(argument.get_array(), is_type);
    }
    if (keyword == "type") return is_type(argument);
    if (keyword == "not") return !ApplyTo(value, visit, argument);
    if (keyword == "const") return equals(argument);
    if (keyword == "enum") {
      return std::ranges::any_of(argument.as_array(), equals);
    }
    if (keyword == "pattern" && value.is_string()) {
      return Matches(View(value.get_string()), View(argument.as_string()));
    }
    if (keyword == "contains" && value.is_array()) {
      return Contains(visit, argument);
    }
    if (keyword == "uniqueItems" && value.is_array()) {
      return !argument.as_bool() || AreUnique(value.get_array());
    }
    if (!argument.is_number()) return true;
    return value.is_number() ? IsNumberWithin(visit, keyword, Number(argument))
                             : IsSizeWithin(value, keyword, Number(argument));
  }

  static bool IsNumberWithin(const Visit& visit, absl::string_view keyword,
                             long double limit) {
    const long double number = Number(visit.value);
    // In draft 4, a flag makes "minimum" or "maximum" exclusive.
    const auto is_at_limit = [&](const char* flag) {
      const Json* is_exclusive = visit.schema.if_contains(flag);
      return number == limit &&
             (is_exclusive == nullptr || *is_exclusive != true);
    };
    if (keyword == "minimum") {
      return number > limit || is_at_limit("exclusiveMinimum");
    }
    if (keyword == "maximum") {
      return number < limit || is_at_limit("exclusiveMaximum");
    }
    if (keyword == "exclusiveMinimum") return number > limit;
    if (keyword == "exclusiveMaximum") return number < limit;
    return keyword != "multipleOf" || IsMultiple(number, limit);
  }

  bool IsSizeWithin(const Json& value, absl::string_view keyword,
                    long double limit) {
    const bool is_minimum = absl::ConsumePrefix(&keyword, "min");
    if (!is_minimum && !absl::ConsumePrefix(&keyword, "max")) return true;
    long double size = limit;
    if (keyword == "Length" && value.is_string()) {
      if (!SpendOn(View(value.get_string()))) return false;
      size = CountCharacters(View(value.get_string()));
    } else if ((keyword == "Items" && value.is_array()) ||
               (keyword == "Properties" && value.is_object())) {
      size = CountChildren(value);
    }
    return is_minimum ? size >= limit : size <= limit;
  }

  // Unlike ==, this holds of 1 and 1.0.
  bool Equal(const Json& a, const Json& b) {
    if (!SpendOn(a.is_string() ? View(a.get_string()) : "")) return false;
    if (a.is_number() && b.is_number()) return Number(a) == Number(b);
    if (a.kind() != b.kind() || CountChildren(a) != CountChildren(b)) {
      return false;
    }
    if (a.is_array()) {
      return std::ranges::equal(
          a.get_array(), b.get_array(),
          [&](const Json& x, const Json& y) { return Equal(x, y); });
    }
    if (!a.is_object()) return a == b;
    return std::ranges::all_of(a.get_object(), [&](const auto& member) {
      const Json* other = b.get_object().if_contains(member.key());
      return SpendOn(View(member.key())) && other != nullptr &&
             Equal(member.value(), *other);
    });
  }

  bool Matches(absl::string_view text, absl::string_view pattern) {
    if (!SpendOn(pattern)) return false;
    std::unique_ptr<RE2>& compiled = patterns_[pattern];
    if (compiled == nullptr) {
      if (Spend(StepsToParse(pattern)))
        compiled = CompileSchemaPattern(pattern);
      if (compiled == nullptr) {
        return GiveUp("the pattern " +
                      JsonString(Head(pattern, kMaxShownKeyBytes)));
      }
      Spend(compiled->ProgramSize() * kStepsPerInstruction);
    }
    return Spend(text.size() * compiled->ProgramSize() /
                 kInstructionRunsPerStep) &&
           RE2::PartialMatch({text.data(), text.size()}, *compiled);
  }

  // Only a JSON pointer into the schema itself is followed.
  bool Follow(Visit& visit, const Json& argument) {
    const absl::string_view reference = View(argument.as_string());
    if (!Spend(reference.size() / kReferenceBytesPerStep)) return false;
    if (reference != "#" && !absl::StartsWith(reference, "#/")) {
      return GiveUp("this \"$ref\"");
    }
    const Json* resource = &visit.resource;
    const Json* schema = resource;
    const std::string pointer = PercentDecode(reference.substr(1));
    for (absl::string_view rest = pointer; !rest.empty();) {
      const absl::string_view step = rest.substr(0, rest.find('/', 1));
      rest.remove_prefix(step.size());
      boost::system::error_code error;
      schema = schema->find_pointer({step.data(), step.size()}, error);
      if (schema == nullptr) return GiveUp("this \"$ref\"");
      if (IsResource(*schema)) resource = schema;
    }
    Visit there{visit.value, visit.schema, *resource, visit.depth,
                std::move(visit.evaluated)};
    const bool matches = Apply(there, *schema);
    visit.evaluated = std::move(there.evaluated);
    return matches;
  }

  bool HasMembers(const object& members, const Json& names,
                  absl::string_view keyword) {
    return std::ranges::all_of(names.as_array(), [&](const Json& each) {
      const auto& name = each.as_string();
      return SpendOn(View(name)) && (Require(members.contains(name), keyword) ||
                                     FailWithin(View(name)));
    });
  }

  bool CheckDependencies(Visit& visit, absl::string_view keyword,
                         const object& rules) {
    const object& members = visit.value.get_object();
    return std::ranges::all_of(rules, [&](const auto& rule) {
      if (!SpendOn(View(rule.key()))) return false;
      if (!members.contains(rule.key())) return true;
      return rule.value().is_array()
                 ? HasMembers(members, rule.value(), keyword)
                 : Apply(visit, rule.value());
    });
  }

  bool CheckMembers(Visit& visit) {
    const object none;
    const auto rules = [&](const char* keyword) -> const object& {
      const Json* found = Find(visit.schema, keyword);
      return found == nullptr ? none : found->as_object();
    };
    const object& by_name = rules("properties");
    const object& by_pattern = rules("patternProperties");
    const Json* for_others = Find(visit.schema, "additionalProperties");
    const Json* for_names = Find(visit.schema, "propertyNames");
    const object& members = visit.value.get_object();
    for (size_t i = 0; i < members.size(); ++i) {
      const auto name = members.begin()[i].key();
      if (!SpendOn(View(name))) return false;
      if (for_names != nullptr &&
          !Require(ApplyTo(Json(name), visit, *for_names), "propertyNames")) {
        return FailWithin(View(name));
      }
      const Json* named = by_name.if_contains(name);
      if (named != nullptr && !Evaluate(visit, i, *named)) return false;
      bool has_rule = named != nullptr;
      for (const auto& rule : by_pattern) {
        if (!Matches(View(name), View(rule.key()))) continue;
        if (!Evaluate(visit, i, rule.value())) return false;
        has_rule = true;
      }
      if (has_rule || for_others == nullptr) continue;
      if (!Evaluate(visit, i, *for_others)) return false;
    }
    return true;
  }

  bool CheckItems(Visit& visit) {
    const Json* for_first = Find(visit.schema, "prefixItems");
    const Json* for_others = Find(visit.schema, "items");
    if (for_others != nullptr && for_others->is_array()) {  // Before 2020.
      for_first = for_others;
      for_others = Find(visit.schema, "additionalItems");
    }
    for (size_t i = 0; i < CountChildren(visit.value); ++i) {
      const Json* rule =
          for_first == nullptr ? nullptr : for_first->as_array().if_contains(i);
      if (rule == nullptr) rule = for_others;
      if (rule == nullptr) break;
      if (!Evaluate(visit, i, *rule)) return false;
    }
    return true;
  }

  bool Contains(Visit& visit, const Json& schema) {
    const array& items = visit.value.get_array();
    size_t count = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!ApplyTo(items[i], visit, schema)) continue;
      ++count;
      if (draft_ == Draft::k2020 && !visit.evaluated.empty()) {
        visit.evaluated[i] = true;
      }
    }
    const Json* least = Find(visit.schema, "minContains");
    const Json* most = Find(visit.schema, "maxContains");
    return count >= (least == nullptr ? 1 : Number(*least)) &&
           (most == nullptr || count <= Number(*most));
  }

  // Only items with the same hash are compared, so a long list is quick.
  bool AreUnique(const array& items) {
    std::multimap<size_t, const Json*> earlier;
    for (const Json& item : items) {
      const size_t hash = Hash(item);
      const auto [first, last] = earlier.equal_range(hash);
      const auto is_same = [&](const auto& other) {
        return Equal(*other.second, item);
      };
      if (!Spend(1) || std::any_of(first, last, is_same)) return false;
      earlier.emplace(hash, &item);
    }
    return true;
  }

  // The same for values that are Equal.
  size_t Hash(const Json& value) {
    const absl::string_view text =
        value.is_string() ? View(value.get_string()) : "";
    if (!SpendOn(text)) return 0;
    if (value.is_number()) return absl::HashOf(value.to_number<double>());
    size_t hash = absl::HashOf(text, value == true);
    if (const array* items = value.if_array()) {
      for (const Json& item : *items) hash = absl::HashOf(hash, Hash(item));
    } else if (const object* members = value.if_object()) {
      for (const auto& member : *members) hash += Hash(member.value());
    }
    return hash;
  }

  Draft draft_ = Draft::k2020;
  size_t steps_ = 0;
  std::string obstacle_;  // Why the answer cannot be told.
  std::map<absl::string_view, std::unique_ptr<RE2>> patterns_;
  absl::string_view failed_keyword_;
  std::vector<std::string> failed_path_;  // From the inside out.
};

}  // namespace

absl::Status CheckAgainstSchema(absl::string_view value,
                                absl::string_view schema) try {
  if (value.size() > kMaxValueBytes) {
    return absl::UnimplementedError(
        "the service cannot check so large an answer");
  }
  const std::optional<Json> parsed = ParseJson(value);
  if (!parsed) return absl::DataLossError("the value is not JSON");
  return Checker().Check(*parsed, ParseJson(schema).value());
} catch (const std::exception&) {
  return absl::UnimplementedError("the service cannot check this schema");
}

}  // namespace grokd::grok
