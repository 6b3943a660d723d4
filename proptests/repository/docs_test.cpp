// What the docs quote must be what the checkout has.
#include <regex>
#include <set>

#include "faults/catalogue/source_text.hpp"
#include "proptests/commands/command.hpp"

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
  EXPECT_GE(quotes, 3);
}

/// The place of the text in the fenced block that has `part`.
std::pair<std::size_t, std::size_t> block_with(const std::string& page, const std::string& part) {
  const std::size_t at = page.find(part);
  const std::size_t begin = page.rfind("```\n", at) + 4;
  return {begin, page.find("```", at) - begin};
}

// With LOCKSTEP_REFRESH_DOCS set, this writes the reports into the pages.
TEST_F(Docs, ShowRealReports) {
  const std::string replay = "./run replay ";
  std::string text = check::read_file("README.md");
  const std::size_t at = text.find(replay + "v2.") + replay.size();
  const std::string token = text.substr(at, text.find('\n', at) - at);
  const auto replayed = run({"replay", token});
  ASSERT_EQ(replayed.status, 1) << replayed.output;
  std::string report = replayed.output.substr(0, replayed.output.rfind("\n\n") + 2);
  report += replay + token + '\n';
  const auto [begin, size] = block_with(text, token);
  if (std::getenv("LOCKSTEP_REFRESH_DOCS") == nullptr) {  // NOLINT(concurrency-mt-unsafe)
    EXPECT_EQ(text.substr(begin, size), report) << "set LOCKSTEP_REFRESH_DOCS=1";
  } else {
    check::write_file("README.md", text.replace(begin, size, report));
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, token, check::read_file("docs/red-build.md"));
}

std::set<std::string> matches(const std::string& text, const std::string& pattern) {
  const std::regex regex(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), regex, 1), {}};
}

TEST_F(Docs, ExplainEachNameThatThePortersFilesUseAndDoNotDefine) {
  std::string code;
  for (const char* file :
       {"pool/executor", "pool/control_word", "pool/worker", "queue/plain_queue"})
    code += check::without_comments(
        check::read_file("src/lockstep/detail/" + std::string(file) + ".hpp"));
  // Types, macros, calls on the parts round the executor, and the platform's names.
  std::set<std::string> names =
      matches(code, R"([^\w:]((?:pool_|limits_|workers_)\.\w+|P::\w+|[A-Z]\w+))");
  for (const std::string& defined : matches(code, R"((?:class|struct|using) (\w+))"))
    names.erase(defined);
  EXPECT_GE(names.size(), 50U);
  const std::string guide = check::read_file("docs/porting.md");
  for (const std::string& name : names)
    EXPECT_NE(guide.find('`' + name + '`'), std::string::npos) << name;
}

/// As GitHub makes it from a heading.
std::string anchor_of(const std::string& heading) {
  std::string anchor = std::regex_replace(heading, std::regex(R"(&\w+;|[^\w -])"), "");
  for (char& letter : anchor) letter = letter == ' ' ? '-' : char(std::tolower(letter));
  return anchor;
}

TEST_F(Docs, LinkOnlyToFilesAndHeadingsThatExist) {
  std::vector<std::filesystem::path> pages{"./README.md", "./CHANGELOG.md"};
  for (const char* folder : {"docs", "spec", "src"}) {
    for (const auto& page : std::filesystem::recursive_directory_iterator(folder))
      if (page.path().extension() == ".md") pages.push_back(page);
  }
  for (const auto& page : pages) {
    for (const std::string& link : matches(check::read_file(page), R"(\w`?\]\(([^):\s]+)\))")) {
      const std::size_t hash = link.find('#');
      const auto target = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
      ASSERT_TRUE(exists(target)) << page << " links to " << link;
      if (hash == std::string::npos) continue;
      const auto headings = matches(check::read_file(target), "\n#+ (.*)");
      EXPECT_EQ(std::ranges::count(headings, link.substr(hash + 1), anchor_of), 1)
          << page << " links to " << link;
    }
  }
}

}  // namespace
}  // namespace lockstep::tests
