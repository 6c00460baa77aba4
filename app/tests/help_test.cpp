#include <fcntl.h>
#include <unistd.h>

#include <regex>

#include "app/cli/colour.h"
#include "app/tests/fixture.h"

namespace assay {
namespace {

using Help = CommandLine;
using testing::HasSubstr;

std::vector<std::string> captures_in(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

TEST_F(Help, OfEveryCommandHasExamplesThatParse) {
  ASSERT_EQ(run("--help"), ExitCode::held);
  std::vector<std::string> commands = captures_in(out, R"(\n  ([a-z]+)  +[A-Z])");
  ASSERT_GE(commands.size(), 16);
  commands.emplace_back();
  for (const std::string& command : commands) {
    ASSERT_EQ(run(command + " --help"), ExitCode::held);
    const std::vector<std::string> examples = captures_in(out, R"(\n  assay ([^#\n]*)#)");
    EXPECT_THAT(examples, testing::Contains(testing::StartsWith(command))) << command;
    for (const std::string& example : examples) {
      std::ostringstream said;
      const auto parsed = parse_command_line(captures_in(example, R"((\S+))"), said, said);
      const auto* code = std::get_if<ExitCode>(&parsed);
      EXPECT_TRUE(!code || *code == ExitCode::held) << example << said.str();
    }
  }
}

TEST_F(Help, TheVersionIsANumber) {
  EXPECT_EQ(run("--version"), ExitCode::held);
  EXPECT_THAT(out, testing::MatchesRegex("assay [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

TEST_F(Help, AMistypedWordGetsASuggestion) {
  using enum ExitCode;
  for (const auto& [line, code, advice] :
       {std::tuple{"chekc softmax --cases 3", bad_input,
                   "no command \"chekc\"; did you mean 'check'?"},
        {"check --bakend sim", bad_input,
         "check has no flag \"--bakend\"; did you mean '--backend'?"},
        {"check --max_elements=9", bad_input, "did you mean '--max-elements'?"},
        {"doctor --peers", bad_input, "there are --help, --json\nSee: assay doctor --help"},
        {"doctor cuda", bad_input, "doctor takes no further word"},
        {"--seed 3 check", bad_input, "flags follow the command"},
        {"check sofmax", undecided, "did you mean 'softmax'?"},
        {"emit GELU", undecided, "did you mean 'gelu'?"},
        {"tune sofmax", bad_input, "did you mean 'softmax'?"},
        {"validate --init layrnorm", bad_input, "did you mean 'layernorm'?"},
        {"list elementwise.add8x4_f23", undecided, "did you mean 'elementwise.add8x4_f32'?"},
        {"check convolution", undecided, "`assay list` shows them"}}) {
    EXPECT_EQ(run(line), code) << line;
    EXPECT_THAT(err, HasSubstr(advice)) << line;
  }
}

TEST(Colour, MarksTheVerdictAndEachFailure) {
  EXPECT_EQ(with_colour("a  FAILED  pass: no\nfail: 1 finding\n"),
            "a  \033[1;31mFAILED\033[0m  pass: no\n\033[1;31mfail\033[0m: 1 finding\n");
  EXPECT_EQ(with_colour("pass: 0\n"), "\033[1;32mpass\033[0m: 0\n");
}

TEST(Colour, NeedsATerminalAndYieldsToNoColor) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0) GTEST_SKIP() << "there are no pseudo-terminals";
  const int file = open("/dev/null", O_WRONLY);
  setenv("TERM", "xterm", 1);
  setenv("NO_COLOR", "", 1);
  EXPECT_TRUE(wants_colour(terminal));
  EXPECT_FALSE(wants_colour(file));
  setenv("NO_COLOR", "0", 1);
  EXPECT_FALSE(wants_colour(terminal));
  EXPECT_TRUE(takes_escapes(terminal));
  setenv("TERM", "dumb", 1);
  EXPECT_FALSE(takes_escapes(terminal));
  close(terminal);
  close(file);
}

}  // namespace
}  // namespace assay
