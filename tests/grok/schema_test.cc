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
           R"({"pattern":"a"})",
           R"({"not":{"pattern":"b"}})",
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

}  // namespace
}  // namespace grokd::grok
