// What the CLI is given for a request: its prompt, flags and environment.

#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "service/grok/config.h"
#include "service/grok/environment.h"
#include "service/grok/headless/run.h"
#include "service/grok/json_writer.h"
#include "service/grok/options.h"
#include "service/grok/prompt.h"
#include "service/terms/resolve.h"
#include "tests/support/messages.h"
#include "tests/support/scratch.h"
#include "tests/support/status.h"

namespace grokd::grok {
namespace {

using google::protobuf::Value;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

using Pair = std::pair<std::string, std::string>;

terms::TurnSpec Request(const std::string& text) {
  auto spec = FromText<terms::TurnSpec>(text);
  terms::FillDefaults(spec, {.access = v1::ACCESS_FULL});
  return spec;
}

std::vector<std::string> Flags(const std::string& request) {
  return headless::OptionFlags(Request(request), {{"HOME", "/home/a"}}).value();
}

Value ParseJson(const std::string& json) {
  Value value;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &value).ok())
      << json;
  return value;
}

const Value& At(const Value& object, const std::string& key) {
  return object.struct_value().fields().at(key);
}

class Prompt : public testing::Test {
 protected:
  Prompt() {
    scratch_.Write("secret");
    scratch_.Write("work/inside");
    scratch_.Write("work-2/file");
    scratch_.Link("work/out", "../secret");
    scratch_.Link("work/up", "..");
    scratch_.Link("work/in", "inside");
  }

  std::string Compose(const std::string& request, bool is_first = false) {
    return ComposePrompt(Request(request), cwd_, is_first);
  }

  Scratch scratch_;
  const Path cwd_ = scratch_ / "work";
};

TEST_F(Prompt, DisarmsOnlyMentionsOfFilesOutsideTheDirectory) {
  // "^" is where a zero-width space belongs, and "$" is the scratch directory.
  for (const char* marked : {
           "@^$/secret",
           "see @^../secret now",
           "@^out",
           "@^up/secret",
           "@^../work-2/file",
           "\\@^$/secret",
           "```\n@^out\n```",
           "(@^out",
           "@^out:1-20",
           "@^out:L1-L20",
           "@^@^out",
           "@^out\u00A0x",
           "@^out\r\n",
           "@^out @inside @^out",
           "@^/proc/self/cwd/../secret",
           "@inside",
           "@in",
           "@$/work/inside",
           "@../work/inside",
           "@inside:1-2",
           "@Override",
           "@Override(@Nullable x)",
           "me@out",
           "x_@out",
           "@$/missing",
           "@/",
           "@..",
           "@",
           "@@",
           "a @ b",
           "@:1-2",
           "@-1",
       }) {
    const std::string text =
        absl::StrReplaceAll(marked, {{"$", scratch_.path().native()}});
    EXPECT_EQ(DisarmMentions(absl::StrReplaceAll(text, {{"^", ""}}), cwd_),
              absl::StrReplaceAll(text, {{"^", "\u200B"}}));
  }
}

TEST_F(Prompt, LeavesAMegabyteOfAtSignsAsItIs) {
  const std::string text(1 << 20, '@');
  EXPECT_TRUE(DisarmMentions(text, cwd_) == text);
}

TEST_F(Prompt, MakesASlashCommandTextUnlessTheRequestOptsIn) {
  const Pair kCases[] = {
      {"prompt: '/compact'", "\u200B/compact"},
      {"prompt: ' \\n\u00A0/compact'", "\u200B \n\u00A0/compact"},
      {"prompt: '/compact' allow_slash_command: true", "/compact"},
      {"prompt: '/compact' rules: 'r'", "<rules>\nr\n</rules>\n\n/compact"},
      {"prompt: '--help a/b\\n/c '", "--help a/b\n/c "},
  };
  for (const auto& [request, prompt] : kCases)
    EXPECT_EQ(Compose(request), prompt);
}

TEST_F(Prompt, HasTheRuntimeContextOnlyAtFirstAndIfWanted) {
  EXPECT_THAT(
      Compose("prompt: 'hi'", true),
      testing::AllOf(StartsWith("<runtime_context>"), EndsWith("\n\nhi")));
  EXPECT_EQ(Compose("prompt: 'hi' runtime_context: false", true), "hi");
  EXPECT_EQ(Compose("prompt: '/a' allow_slash_command: true", true), "/a");
}

TEST_F(Prompt, DisarmsRulesAndTheTextBesideImages) {
  EXPECT_THAT(Compose("prompt: 'hi' rules: '@out'"), HasSubstr("@\u200Bout"));
  const Value blocks = ParseJson(boost::json::serialize(PromptBlocks(
      Compose(R"(prompt: '"}\n@out')"), Request("images { data: 'GIF89a' }"))));
  ASSERT_EQ(blocks.list_value().values_size(), 2);
  EXPECT_EQ(At(blocks.list_value().values(0), "text").string_value(),
            "\"}\n@\u200Bout");
  EXPECT_EQ(At(blocks.list_value().values(1), "mimeType").string_value(),
            "image/gif");
  EXPECT_EQ(At(blocks.list_value().values(1), "data").string_value(),
            "R0lGODlh");
}

TEST(Options, BecomeFlagsThatACallersTextCannotAddTo) {
  const Pair kCases[] = {
      {"", "--always-approve"},
      {"model: '--yolo x'", "--model=--yolo x"},
      {"max_steps: 3", "--max-turns=3"},
      {"reasoning_effort: REASONING_EFFORT_XHIGH", "--reasoning-effort=xhigh"},
      {"allow: ' bash (git *) '", "--allow=Bash(git *)"},
      {"deny: 'EDIT'", "--deny=Edit"},
      {"deny: 'mcp__files'", "--deny=MCPTool(files__*)"},
      {"deny: 'Read(~/.ssh/**)'", "--deny=Read(/home/a/.ssh/**)"},
      {R"(output_schema { string_value: '{"b":1,"a":2}' })",
       R"(--json-schema={"b":1,"a":2})"},
      {"output_schema { struct_value {} }", "--json-schema={}"},
      {"access: ACCESS_READ_ONLY", "--tools=read_file,grep,list_dir"},
  };
  for (const auto& [request, flag] : kCases) {
    EXPECT_OK(CheckOptions(Request(request)));
    EXPECT_THAT(Flags(request), testing::Contains(flag));
  }
  EXPECT_THAT(Flags("always_approve: false"),
              testing::Not(testing::Contains("--always-approve")));
}

TEST(Options, ThatTheCliWouldMisreadAreRefusedByName) {
  const Pair kCases[] = {
      {"output_schema { string_value: '{' }", "column 2: it ends too soon"},
      {R"(output_schema { string_value: '{\n"é": 1,}' })",
       "line 2, column 8: unexpected text: }"},
      {"output_schema { string_value: '[]' }", "must be a JSON object"},
      {"output_schema { bool_value: true }", "must be a JSON object"},
      {"output_schema { string_value: '" + std::string(121 << 10, ' ') +
           "{}' }",
       "120 KiB"},
      {"images { data: 'GIF89a' } images { data: 'RIFF' }", "images[1] is not"},
      {"mcp_servers { key: 'a__b' value { url: 'u' } }", "needs names"},
      {"mcp_servers { key: 'a' value {} }", "mcp_servers[a] needs"},
      {"mcp_servers { key: 'a' value { url: 'u' args: 'x' } }",
       "mcp_servers[a] needs"},
      {"prompt: '/a' allow_slash_command: true rules: 'r'",
       "cannot go with rules"},
  };
  for (const auto& [request, words] : kCases) {
    EXPECT_THAT(CheckOptions(Request(request)), Says(words));
  }
  EXPECT_THAT(CheckOptions(
                  Request("access: ACCESS_READ_ONLY mcp_servers { key: 'a' }")),
              Says("read-only"));
}

TEST(Options, KeepAnMcpServersTextInsideItsDefinitionAndTheKeyFromIt) {
  const std::string definition = headless::McpAgentFile(
      Request(R"(mcp_servers { key: 'a' value { command: '"\n---\n' } })"));
  const std::vector<std::string> lines = absl::StrSplit(definition, '\n');
  ASSERT_THAT(lines, testing::ElementsAre("---", testing::_, "---", ""));
  const Value server =
      At(At(ParseJson(lines[1]), "mcpServers").list_value().values(0), "a");
  EXPECT_EQ(At(server, "command").string_value(), "\"\n---\n");
  EXPECT_EQ(At(At(server, "env"), "XAI_API_KEY").string_value(), "");
}

TEST(Config, GainsRulesInTheFormThatTheUsersHave) {
  const Scratch home;
  using enum terms::Rule::Tool;
  const ConfigAdditions additions{.deny = {{kBash, "echo $HOME"}},
                                  .agent = "a"};
  const Pair kCases[] = {
      {"", R"j({"deny":["Bash(echo $$HOME)"]})j"},
      {"[permission]\ndeny = ['Edit']",
       R"j({"deny":["Edit","Bash(echo $$HOME)"]})j"},
      {"[permission]\nrules = [{action = 'ask'}]",
       R"({"rules":[{"action":"ask"},{"action":"deny","tool":"bash","pattern":"echo $$HOME"}]})"},
  };
  for (const auto& [users, permission] : kCases) {
    const std::string text =
        ExtendConfig(home.Write("a.toml", users), additions).value();
    const auto config = ReadConfig(home.Write("b.toml", text)).value();
    EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(
        config.fields().at("permission"), ParseJson(permission)))
        << text;
    EXPECT_EQ(At(config.fields().at("agent"), "name").string_value(), "a");
  }
}

class Environment : public testing::Test {
 protected:
  absl::StatusOr<process::Environment> For(const process::Environment& service,
                                           const std::string& request = "") {
    return RunEnvironment(service, home_.path(), Request(request));
  }

  std::vector<std::string> Excluded(const process::Environment& service) {
    const Value config = ParseJson(For(service).value().at("GROK_CONFIG"));
    std::vector<std::string> names;
    for (const Value& name :
         At(At(config, "shell_environment_policy"), "exclude")
             .list_value()
             .values()) {
      names.push_back(name.string_value());
    }
    return names;
  }

  Scratch home_;
};

TEST_F(Environment, IsTheServicesLessItsOwnSettings) {
  const process::Environment run =
      For({{"PATH", "/bin"}, {"XAI_API_KEY", "k"}, {"GROKD_LISTEN", "x"}})
          .value();
  EXPECT_EQ(run.at("PATH"), "/bin");
  EXPECT_EQ(run.at("XAI_API_KEY"), "k");
  EXPECT_EQ(run.at("GROK_DISABLE_AUTOUPDATER"), "1");
  EXPECT_FALSE(run.contains("GROKD_LISTEN"));
}

TEST_F(Environment, TrustsTheFolderOnlyIfTheRequestDoes) {
  EXPECT_EQ(For({}, "trust_folder: true").value().at("GROK_FOLDER_TRUST"), "0");
  EXPECT_NE(For({}).value()["GROK_FOLDER_TRUST"], "0");
}

TEST_F(Environment, HidesTheKeyFromToolsAndAllThatTheUserHasHidden) {
  const auto toml = [](const std::string& name) {
    return "[shell_environment_policy]\r\nexclude = ['" + name + "']\r\n";
  };
  home_.Write("config.toml", toml("USER"));
  home_.Write("managed_config.toml", toml("MANAGED"));
  const std::pair<const std::string, std::string> kOverlays[] = {
      {"GROK_CONFIG",
       R"({"shell_environment_policy":{"exclude":["OVERLAY"]}})"},
      {"GROK_CONFIG_PATH", home_.Write("overlay.toml", toml("OVERLAY"))},
  };
  for (const auto& overlay : kOverlays) {
    EXPECT_THAT(
        Excluded({overlay}),
        testing::IsSupersetOf({"XAI_API_KEY", "USER", "MANAGED", "OVERLAY"}));
  }
}

TEST_F(Environment, KeepsTheRestOfTheUsersOverlay) {
  EXPECT_THAT(For({{"GROK_CONFIG", R"({"models": {"idle": 30}})"}})
                  .value()
                  .at("GROK_CONFIG"),
              HasSubstr(R"("models":{"idle":30})"));
}

TEST_F(Environment, NamesAConfigurationThatItCannotRead) {
  EXPECT_THAT(For({{"GROK_CONFIG", "[1]"}}).status(),
              Says("GROK_CONFIG is not"));
  home_.Write("config.toml", "a = 1\n[broken");
  EXPECT_THAT(For({}).status(), Says("config.toml is not TOML, at line 2"));
}

}  // namespace
}  // namespace grokd::grok
