#include "service/grok/schema.h"

#include <string>

#include "gmock/gmock.h"

namespace grokd::grok {
namespace {

TEST(Schema, AcceptsWhatMatchesEachKeywordAndRejectsWhatDoesNot) {
  struct Case {
    const char* schema;
    const char* matching;
    const char* other;
  };
  const Case kCases[] = {
      {R"({"type":"integer","title":"n"})", "2.0", "2.5"},
      {R"({"type":["string","null"]})", "null", "false"},
      {R"({"enum":["a",1]})", "1.0", R"("b")"},
      {R"({"const":{"a":[1]}})", R"({"a":[1]})", R"({"a":[]})"},
      {R"({"minimum":1,"exclusiveMaximum":3})", "1", "3"},
      {R"({"maximum":3,"exclusiveMinimum":1})", "3", "1"},
      {R"({"multipleOf":5})", "10", "11"},
      {R"({"maxLength":1})", R"("é")", R"("ab")"},
      {R"({"minItems":1})", R"("")", "[]"},
      {R"({"maxProperties":0})", "{}", R"({"a":1})"},
      {R"({"required":["a"]})", R"({"a":null})", "{}"},
      {R"({"properties":{"pattern":true},"additionalProperties":false})",
       R"({"pattern":1})", R"({"b":1})"},
      {R"({"prefixItems":[{"type":"string"}],"items":{"type":"number"}})",
       R"(["a",1])", R"(["a","b"])"},
      {R"({"uniqueItems":true})", "[1,2]", "[1,2,1]"},
      {R"({"allOf":[{"minimum":1},{"maximum":2}]})", "2", "3"},
      {R"({"anyOf":[{"const":1},{"const":2}]})", "2", "3"},
      {R"({"oneOf":[{"minimum":1},{"minimum":2}]})", "1", "2"},
      {R"({"not":{"type":"null"}})", "1", "null"},
      {R"({"items":{"$ref":"#/$defs/a"},"$defs":{"a":{"type":"null"}}})",
       "[null]", "[1]"},
      {R"({"type":"array","items":{"$ref":"#"}})", "[[[]]]", "[[1]]"},
      {R"({"multipleOf":0.01})", "19.99", "19.995"},
      {R"({"maximum":9007199254740992})", "9007199254740992",
       "9007199254740993"},
      {R"({"uniqueItems":true})", R"([{"a":1},{"b":1}])",
       R"([{"a":1,"b":[0]},{"b":[-0.0],"a":1.0}])"},
      {R"({"pattern":"b+$"})", R"("abb")", R"("ab\n")"},
      {R"({"pattern":"^\\u00e9\\s[\\s\\S]\\S\\cJ$"})", R"("é\u00a0\n😀\n")",
       R"("é \n\u2003\n")"},
      {R"({"pattern":"^(?<year>\\d{4})\\p{Lu}$"})", R"("2027É")", R"("2027é")"},
      {R"({"patternProperties":{"^x":{"const":1}},"additionalProperties":false})",
       R"({"xa":1})", R"({"xa":1,"a":1})"},
      {R"({"propertyNames":{"maxLength":1}})", R"({"a":1})", R"({"ab":1})"},
      {R"({"if":{"minimum":5},"then":{"const":7},"else":{"const":1}})", "7",
       "6"},
      {R"({"if":{"minimum":5},"then":{"const":7},"else":{"const":1}})", "1",
       "2"},
      {R"({"contains":{"const":1}})", "[2,1]", "[]"},
      {R"({"contains":{"const":1},"minContains":0,"maxContains":1})", "[]",
       "[1,1]"},
      {R"({"dependentRequired":{"a":["b"]}})", R"({"b":1})", R"({"a":1})"},
      {R"({"dependentSchemas":{"a":{"maxProperties":1}}})", R"({"b":1,"c":1})",
       R"({"a":1,"c":1})"},
      {R"({"anyOf":[{"properties":{"a":{"const":1}}},true],
           "unevaluatedProperties":false})",
       R"({"a":1})", R"({"a":2})"},
      {R"({"$ref":"#/$defs/a%20b","$defs":{"a b":{"prefixItems":[true]}},
           "contains":{"const":1},"unevaluatedItems":false})",
       "[0,1]", "[0,1,2]"},
      {R"({"items":{"$id":"inner","$ref":"#/$defs/a","$defs":{"a":{"const":1}}},
           "$defs":{"a":{"const":2}}})",
       "[1]", "[2]"},
      {R"({"$schema":"http://json-schema.org/draft-07/schema#",
           "items":[{"$ref":"#/definitions/a","const":2}],
           "additionalItems":false,"definitions":{"a":{"const":1}}})",
       "[1]", "[1,1]"},
      {R"({"$schema":"http://json-schema.org/draft-04/schema#","const":0,
           "maximum":3,"exclusiveMaximum":true})",
       "2", "3"},
  };
  for (const auto& [schema, matching, other] : kCases) {
    EXPECT_EQ(CheckAgainstSchema(matching, schema), absl::OkStatus()) << schema;
    EXPECT_TRUE(absl::IsInvalidArgument(CheckAgainstSchema(other, schema)))
        << schema;
  }
}

TEST(Schema, NamesThePlaceThatDoesNotMatch) {
  EXPECT_EQ(
      CheckAgainstSchema(R"([{"a":1},{}])", R"({"items":{"required":["a"]}})")
          .message(),
      R"(/1/a fails "required")");
}

TEST(Schema, NeverPassesWhatItCannotCheck) {
  for (const char* schema : {
           R"({"pattern":"(?=a)a"})",
           R"({"not":{"pattern":"(b)\\1"}})",
           R"({"if":{"$dynamicRef":"#a"}})",
           R"({"$schema":"https://example.test/schema"})",
           R"({"$ref":"https://example.test/schema"})",
           R"({"$ref":"#"})",
           R"({"anyOf":[{"$ref":"#"},{"$ref":"#"}]})",
           R"({"enum":5})",
           "[",
       }) {
    EXPECT_TRUE(absl::IsUnimplemented(CheckAgainstSchema(R"("a")", schema)))
        << schema;
  }
  EXPECT_TRUE(absl::IsDataLoss(CheckAgainstSchema("{} and more", "{}")));
}

TEST(Schema, JudgesAPatternThatWouldBacktrackForEver) {
  const std::string answer = '"' + std::string(100'000, 'a') + "!\"";
  EXPECT_TRUE(absl::IsInvalidArgument(
      CheckAgainstSchema(answer, R"({"pattern":"^(a+)+$"})")));
}

TEST(Schema, JudgesALongListOfUniqueItems) {
  std::string items = "[0";
  for (int i = 1; i < 20'000; ++i) items += "," + std::to_string(i);
  constexpr char kSchema[] = R"({"uniqueItems":true})";
  EXPECT_EQ(CheckAgainstSchema(items + "]", kSchema), absl::OkStatus());
  EXPECT_TRUE(
      absl::IsInvalidArgument(CheckAgainstSchema(items + ",7]", kSchema)));
}

TEST(Schema, GivesUpOnWorkThatASchemaMultiplies) {
  const std::string answer = '"' + std::string(1'000'000, 'a') + '"';
  std::string many = R"({"allOf":[true)";
  for (int i = 0; i < 10'000; ++i) many += R"(,{"minLength":1})";
  for (const std::string& schema :
       {many + "]}", std::string(R"({"pattern":"a.{900}b"})")}) {
    EXPECT_TRUE(absl::IsUnimplemented(CheckAgainstSchema(answer, schema)));
  }
}

}  // namespace
}  // namespace grokd::grok
