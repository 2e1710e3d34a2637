// Who may call, where the service may listen, and what a request may hold.

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/rpc/listener.h"
#include "service/rpc/tokens.h"
#include "service/rpc/validate.h"
#include "tests/support/messages.h"
#include "tests/support/scratch.h"
#include "tests/support/status.h"

namespace grokd::rpc {
namespace {

using Pair = std::pair<std::string, std::string>;

// The callers, with "!" after each that can write.
std::string CallersOf(const std::vector<Token>& tokens) {
  std::string names;
  for (const Token& token : tokens) {
    absl::StrAppend(&names, token.caller.name,
                    token.caller.can_write ? "! " : " ");
  }
  return names;
}

TEST(Tokens, AreReadAsPeopleTypeThem) {
  for (const char* text : {
           "ci 0123456789abcdef\nui fedcba9876543210 read-only\n",
           "\uFEFFci 0123456789abcdef\r\nui fedcba9876543210 READ_ONLY",
           "# all\n\n  ci\t0123456789abcdef # bot\rui  fedcba9876543210 "
           "ReadOnly #\n",
       }) {
    std::vector<Token> tokens;
    EXPECT_OK(ParseTokens(text, tokens));
    EXPECT_EQ(CallersOf(tokens), "token:ci! token:ui ") << text;
  }
}

TEST(Tokens, ABadLineGrantsNothingAndIsReportedWithoutItsText) {
  const Pair kCases[] = {
      {"SECRET-0123456789abcdef", "expected"},
      {"x SECRET-0123456789abcdef read-olny", "expected"},
      {"x SECRET-0123456789abcdef read only", "expected"},
      {"\xff SECRET-0123456789abcdef", "expected"},
      {"x SECRET", "a token needs at least 16"},
      {"x SECRET-0123456789abcdef\u200Bread-only", "a token needs"},
      {"x SECRET-of-the-first-line", "the token is already in use"},
  };
  for (const auto& [line, words] : kCases) {
    std::vector<Token> tokens;
    const absl::Status status = ParseTokens(
        "a SECRET-of-the-first-line\r\n" + line + "\nb 0123456789abcdef",
        tokens);
    EXPECT_THAT(status, Says("line 2: " + words));
    EXPECT_THAT(status, testing::Not(Says("SECRET")));
    EXPECT_EQ(CallersOf(tokens), "token:a! token:b! ") << line;
  }
}

TEST(Tokens, AreGrantedAndRevokedWithoutARestart) {
  const Scratch scratch;
  Tokens tokens(scratch / "owner", scratch / "named");
  ASSERT_OK(tokens.Load());
  const std::string owner(
      absl::StripAsciiWhitespace(ReadFile(scratch / "owner").value()));
  EXPECT_EQ(tokens.Find(owner).value().name, "token:owner");
  EXPECT_FALSE(tokens.Find(owner.substr(1)).has_value());
  EXPECT_FALSE(tokens.Find("").has_value());

  scratch.Write("named", "ci 0123456789abcdef");
  EXPECT_EQ(tokens.Find("0123456789abcdef").value().name, "token:ci");
  scratch.Write("named", "a slip");
  EXPECT_FALSE(tokens.Find("0123456789abcdef").has_value());
  EXPECT_TRUE(tokens.Find(owner).has_value());
}

TEST(Listener, TakesPlainTextOnlyOnLoopbackUnlessTold) {
  const std::pair<Listener, std::string> kCases[] = {
      {{""}, ""},
      {{"127.0.0.1:0"}, ""},
      {{"127.8.9.1:65535"}, ""},
      {{"[::1]:1"}, ""},
      {{"LocalHost:1"}, ""},
      {{"0.0.0.0:1"}, "not a loopback"},
      {{":1"}, "not a loopback"},
      {{"[::]:1"}, "not a loopback"},
      {{"127.0.0.1.example:1"}, "not a loopback"},
      {{"0.0.0.0:1", "cert", "key"}, ""},
      {{.address = "0.0.0.0:1", .allow_plaintext = true}, ""},
      {{"localhost"}, "must be HOST:PORT"},
      {{"localhost:65536"}, "must be HOST:PORT"},
      {{"localhost:-1"}, "must be HOST:PORT"},
      {{"unix:1", "cert", "key"}, "must be HOST:PORT"},
      {{"unix-abstract:1", "cert", "key"}, "must be HOST:PORT"},
      {{"localhost:1", "cert"}, "needs both"},
      {{.address = "localhost:1", .tls_client_ca = "ca"}, "needs both"},
  };
  for (const auto& [listener, words] : kCases) {
    EXPECT_THAT(CheckListener(listener).status(), Says(words))
        << listener.address;
  }
}

std::string Long(size_t bytes) { return "'" + std::string(bytes, 'x') + "'"; }

absl::Status Check(v1::RunRequest& request) {
  const absl::Status status = CheckFields(request);
  return status.ok() ? NormalizeRunRequest(request) : status;
}

TEST(Validation, NamesTheFieldThatIsWrong) {
  const Pair kCases[] = {
      {"prompt: ' \\n\u3000'", "prompt"},
      {"prompt: 'a' messages { role: 'user' }", "prompt"},
      {"messages { role: 'system' content { string_value: 'a' } }", "messages"},
      {"messages { role: 'user' content { list_value { values { number_value: "
       "1 } } } }",
       "messages"},
      {"prompt: 'a' session_id: " + Long(512), ""},
      {"prompt: 'a' session_id: " + Long(513), "session_id"},
      {"prompt: 'a' session_id: '../é 😀'", ""},
      {"prompt: 'a' request_id: 'a\\n'", "request_id"},
      {"prompt: 'a' model: 'a\\0b'", "model"},
      {"prompt: 'a' cwd: '~/src'", "cwd"},
      {"prompt: 'a' cwd: '/a\\0/b'", "cwd"},
      {"prompt: 'a' labels { key: '' }", "labels"},
      {"prompt: 'a' labels { key: " + Long(128) + " value: " + Long(1024) + "}",
       ""},
      {"prompt: 'a' labels { key: 'k' value: " + Long(1025) + "}", "labels"},
      {"prompt: 'a' timeout {}", "timeout"},
      {"prompt: 'a' idle_timeout { nanos: 1 }", ""},
      {"prompt: 'a' yield_after { nanos: -1 }", "yield_after"},
      {"prompt: 'a' max_steps: -1", "max_steps"},
      {"prompt: 'a' token_budget: -1", "token_budget"},
      {"prompt: 'a' access: 99", "access"},
      {"prompt: 'a' deny: 'Teleport'", "deny"},
  };
  for (const auto& [text, field] : kCases) {
    auto request = FromText<v1::RunRequest>(text);
    const absl::Status status = Check(request);
    EXPECT_THAT(status, Says(field)) << text;
    EXPECT_EQ(DetailsOf(status)["field"], field) << text;
  }
}

TEST(Validation, RefusesAFieldFromANewerClient) {
  v1::RunRequest request;
  ASSERT_TRUE(request.ParseFromString("\xb8\x3e\x01"));
  EXPECT_THAT(CheckFields(request), Says("field 999 is unknown"));
}

TEST(Validation, TakesThePromptFromTheLastUserMessage) {
  auto request = FromText<v1::RunRequest>(R"(
      model: ' grok-4 '
      messages { role: 'user' content { string_value: 'old' } }
      messages { role: ' User ' content { list_value {
        values { struct_value { fields { key: 'text' value { string_value: 'a' } } } }
        values { struct_value { fields { key: 'text' value { string_value: 'b' } } } }
      } } }
      messages { role: 'assistant' content { string_value: 'no' } })");
  ASSERT_OK(Check(request));
  EXPECT_EQ(ToText(request), R"(prompt: "a\nb" model: "grok-4")");
}

}  // namespace
}  // namespace grokd::rpc
