// What the docs quote must be what the checkout has.
#include <regex>

#include "command.hpp"

namespace lockstep::tests {
namespace {

using Docs = Command;

TEST_F(Docs, QuoteTheirExamplesExactly) {
  const std::string mark = "<!-- examples/";
  int quotes = 0;
  for (const auto& page : std::filesystem::directory_iterator("docs")) {
    if (page.path().extension() != ".md") continue;
    const std::string text = check::read_file(page);
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at), ++quotes) {
      at += mark.size();
      const std::string name = text.substr(at, text.find(' ', at) - at);
      EXPECT_NE(text.find(check::read_file("docs/examples/" + name) + "```", at), std::string::npos)
          << page << " has a stale copy of " << name;
    }
  }
  EXPECT_GE(quotes, 9);
}

/// Line numbers move with any edit, and may change the width of their column.
std::string without_line_numbers(const std::string& text) {
  return std::regex_replace(std::regex_replace(text, std::regex(R"(\.hpp:\d+)"), ".hpp"),
                            std::regex("( |-)+"), "$1");
}

TEST_F(Docs, ShowRealReports) {
  for (const char* page : {"README.md", "docs/verification.md"}) {
    const std::string text = check::read_file(page);
    const std::size_t at = text.find("replay v2.") + std::string_view("replay ").size();
    const std::string token = text.substr(at, text.find('\n', at) - at);
    const auto replayed = run({"replay", token});
    EXPECT_EQ(replayed.status, 1) << replayed.output;
    EXPECT_PRED_FORMAT2(
        testing::IsSubstring,
        without_line_numbers(replayed.output.substr(0, replayed.output.rfind("\n\n"))),
        without_line_numbers(text));
    if (page == std::string_view("README.md")) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, token, check::read_file("docs/red-build.md"));
    }
  }
}

}  // namespace
}  // namespace lockstep::tests
