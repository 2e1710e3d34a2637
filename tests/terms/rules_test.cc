// Rules, the commands that they deny, and grants.

#include "service/terms/rules.h"

#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "service/terms/denied_commands.h"
#include "service/terms/grants.h"
#include "service/terms/shell_script.h"
#include "tests/support/random.h"
#include "tests/support/scratch.h"
#include "tests/support/status.h"

namespace grokd::terms {
namespace {

using Pair = std::pair<std::string, std::string>;

TEST(Rules, AreReadAsTheyAreMeant) {
  const Pair kCases[] = {
      {" bash ( rm  * ) ", "Bash(rm *)"},
      {"Bash(\"rm *\")", "Bash(rm *)"},
      {"'Bash(rm *)'", "Bash(rm *)"},
      {"Bash(“rm *”)", "Bash(rm *)"},
      {"Bash(git commit -m \"a b\")", "Bash(git commit -m a b)"},
      {"Bash(rm **)", "Bash(rm *)"},
      {"Bash(git push:*)", "Bash(git push)"},
      {"Bash(echo \\(a\\))", "Bash(echo \\(a\\))"},
      {"Bash(*)", "Bash"},
      {"run_terminal_command", "Bash"},
      {"run_terminal_command(rm *)", "Bash(rm *)"},
      {"search_replace", "Edit"},
      {"write(src/**)", "Edit(src/**)"},
      {"read_file('secrets/')", "Read(secrets/**)"},
      {"Read(//etc/./passwd)", "Read(/etc/passwd)"},
      {"Read(./**)", "Read(./**)"},
      {"mcp__db", "MCPTool(db__*)"},
      {"mcp__*", "MCPTool"},
      {"db__drop_table", "MCPTool(db__drop_table)"},
      {"MCPTool(db)", "MCPTool(db__*)"},
      {"use_tool(mcp__db__drop)", "MCPTool(db__drop)"},
      {"WebFetch(example.com)", "WebFetch(domain:example.com)"},
      {"web_fetch(https://example.com/*)", "WebFetch(https://example.com/*)"},
      {"x_search", "WebSearch"},
  };
  for (const auto& [text, canonical] : kCases) {
    const absl::StatusOr<Rule> rule = ParseRule(text);
    ASSERT_OK(rule.status()) << text;
    EXPECT_EQ(ToString(*rule), canonical) << text;
    EXPECT_TRUE(ParseRule(canonical) == rule) << text;
  }
}

TEST(Rules, ThatWouldMatchNothingAreRefusedWithTheCause) {
  const Pair kCases[] = {
      {"", "a rule is"},
      {"rm *", "a rule is"},
      {"spawn_subagent", "a rule is"},
      {"mcp__", "a rule is"},
      {"Bash(rm *", "a rule is"},
      {"Bash(a,b)", "comma"},
      {std::string("Bash(a\0)", 8), "NUL"},
      {"Bash(test [ *)", "not closed"},
      {"Bash(domain:a)", "only WebFetch"},
      {"Read(../a)", "match no path"},
      {"Read(**.env)", "stand alone"},
      {"WebFetch(domain:*.example.com)", "covers subdomains"},
      {"WebFetch(example.com/a)", "whole URL"},
  };
  for (const auto& [text, words] : kCases) {
    EXPECT_THAT(ParseRule(text).status(), Says(words)) << text;
  }
}

class DeniedCommands : public testing::Test {
 protected:
  DeniedCommands() {
    scratch_.Write("work/sub/.env");
    scratch_.Link("work/harmless", "sub/.env");
  }

  bool Denies(const std::string& rule, const std::string& command) {
    Rules deny;
    *deny.Add() = rule;
    const Path work = scratch_ / "work";
    return !CheckCommandAllowed(deny, command, {work, work, scratch_ / "home"})
                .ok();
  }

  Scratch scratch_;
};

TEST_F(DeniedCommands, IncludeEachCommandThatTheScriptNames) {
  for (const char* command : {
           "rm a",
           "  rm a",
           "'rm' \"a\"",
           "r\\m a",
           "/bin/rm a",
           "make; rm a",
           "make && rm a",
           "ls | rm a",
           "ls\nrm a",
           "sleep 1 & rm a",
           "(rm a)",
           "{ rm a; }",
           "X=1 Y='a b' rm a",
           "2>/dev/null rm a",
           ">&- rm a",
           "for f in a; do rm $f; done",
           "if ! rm a; then :; fi",
           "case x in x) rm a;; esac",
           "f() { rm a; }",
           "echo $(rm a)",
           "echo \"$(rm a)\"",
           "echo `rm a`",
           "cat <(rm a)",
           "timeout 5 rm a",
           "env -i X=1 rm a",
           "ls | xargs -n1 rm -f",
           "find . -exec rm {} +",
           "bash -lc 'cd b; rm a'",
           "sudo sh -c \"env bash -c 'rm a'\"",
           "eval rm a",
           "rm \\\n a",
           "sh <<E\nrm a\nE",
           "$'rm' a",
           "cat <<E\nit's\nE\nrm a # it's",
           "ls # it's\nrm a",
       }) {
    EXPECT_TRUE(Denies("Bash(rm *)", command)) << command;
  }
}

TEST_F(DeniedCommands, LeaveOutCommandsThatOnlyMentionOne) {
  for (const char* command : {"make", "git rm a", "echo 'a; rm b'", "rmdir a",
                              "ls # rm a", "grep rm a 2>&1", "make > rm a"}) {
    EXPECT_FALSE(Denies("Bash(rm *)", command)) << command;
  }
}

TEST_F(DeniedCommands, IncludeThoseThatNameADeniedPath) {
  for (const char* command :
       {"cat sub/.env", "cat < ./sub/../sub/.env", "cd sub && cat .env",
        "cat harmless", "tool --from=sub/.env", "sh -c 'cat sub/.env'"}) {
    EXPECT_TRUE(Denies("Read(sub/.env)", command)) << command;
    EXPECT_TRUE(Denies("Edit(**/.env)", command)) << command;
    EXPECT_FALSE(Denies("Read(*/prod.env)", command)) << command;
  }
  EXPECT_TRUE(Denies("Read(~/.ssh/**)", "cat ../home/.ssh/id"));
  EXPECT_TRUE(Denies("Read(/**/.ssh/*)", "cat ~/.ssh/id"));
  EXPECT_TRUE(Denies("Edit", "make"));
  EXPECT_FALSE(Denies("Read(**/.env)", "make test"));
}

TEST_F(DeniedCommands, IncludeOneHiddenAmongAnyOthers) {
  constexpr const char* kOthers[] = {"echo 'a\"b'",
                                     "echo \"it's $(ls \"a b\")\"",
                                     "ls 2>&1",
                                     "echo \\'",
                                     "(cd a)",
                                     "echo `ls`",
                                     "echo a#b",
                                     "ls # it's\n:",
                                     "cat <<-E\n\t\"\n\tE\n:"};
  constexpr const char* kJoints[] = {"; ", " && ", " | ", "\n", " & "};
  Random random(3);
  for (int i = 0; i < 2000; ++i) {
    std::string before;
    for (size_t n = random.Below(6); n > 0; --n) {
      before += std::string(random.Pick(kOthers)) + random.Pick(kJoints);
    }
    ASSERT_TRUE(Denies("Bash(rm *)", before + "rm a")) << before;
    ASSERT_FALSE(Denies("Bash(rm *)", before + "ls a")) << before;
  }
}

TEST(ShellScript, IsLiteralOnlyIfItIsOneCommand) {
  constexpr absl::string_view kCharacters = "ab '\"\\$`();&|<>#\n-=";
  Random random(4);
  for (int i = 0; i < 20000; ++i) {
    std::string text;
    for (size_t n = random.Below(12); n > 0; --n)
      text += random.Pick(kCharacters);
    const ShellScript script = ParseShellScript(text);
    if (!script.is_literal) continue;
    ASSERT_LE(script.commands.size(), 1) << text;
    ASSERT_TRUE(script.redirections.empty() && script.documents.empty())
        << text;
  }
}

TEST(Grants, GeneralizeOnlyWhereThatIsSafe) {
  const Pair kCases[] = {
      {"git commit -m 'a; b'", "Bash(git commit *)"},
      {" git  add -A ", "Bash(git add *)"},
      {"cargo test --release parser", "Bash(cargo test *)"},
      {"npm test", "Bash(npm test *)"},
  };
  for (const auto& [command, grant] : kCases) {
    EXPECT_EQ(GrantFor({Action::Kind::kCommand, command}, "/w"), grant);
  }
  for (const std::string exact :
       {"rm -f a", "git push origin", "git -c a=b commit", "python a.py",
        "git commit -m a; rm b", "git commit -m \"$(rm b)\"", "git add . > b",
        "X=1 git commit", "./git commit", "go test -exec rm",
        "cargo test --config=a", "npm run a", "git commit -m 'a"}) {
    EXPECT_EQ(GrantFor({Action::Kind::kCommand, exact}, "/w"),
              "Bash(" + exact + ")");
  }
}

TEST(Grants, NameTheToolOrFileAndAreWithheldWhenThereIsNone) {
  using enum Action::Kind;
  EXPECT_EQ(GrantFor({kMcpTool, "db__read_row"}, "/w"),
            "MCPTool(db__read_row)");
  EXPECT_EQ(GrantFor({kEdit, "./a"}, "/w"), "Edit(/w/a)");
  EXPECT_EQ(GrantFor({kEdit, "link/../a"}, "/w"), "Edit(/w/link/../a)");
  EXPECT_EQ(GrantFor({kUnknown, "a"}, "/w"), "");
  EXPECT_EQ(GrantFor({kCommand, std::string(5000, 'a')}, "/w"), "");
}

}  // namespace

}  // namespace grokd::terms
