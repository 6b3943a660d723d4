// Reading the table's pages, as people save them and as they get them wrong.
#include "check/table/table.hpp"

#include <gtest/gtest.h>

#include <regex>

#include "faults/catalogue/source_text.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace lockstep::table {
namespace {

/// With `format_first_only`, only the first page changes.
std::vector<Page> edited(const std::string& pattern, const std::string& replacement,
                         std::regex_constants::match_flag_type flags = {}) {
  std::vector<Page> pages = Table::shipped_pages();
  for (Page& page : pages) {
    page.text = std::regex_replace(page.text, std::regex(pattern), replacement, flags);
    if ((flags & std::regex_constants::format_first_only) != 0) break;
  }
  EXPECT_NE(pages[0].text, Table::shipped_pages()[0].text) << pattern;
  return pages;
}

/// Everything in the table but its line numbers.
auto meaning(const Table& table) {
  std::vector<std::tuple<std::string, Op, Bits, Bits, Bits, std::size_t, std::string>> rows;
  rows.reserve(table.rows.size());
  for (const Row& row : table.rows) {
    const Line& line = table.lines[row.line];
    rows.emplace_back(line.full_name(), line.op, row.asks.on, row.changes.on, row.comparisons,
                      row.target, row.guard);
  }
  return rows;
}

TEST(AlgorithmTable, MeansTheSameHoweverItIsSaved) {
  for (const auto& pages :
       {edited("\n", "\r\n"), edited("\n", "  \n\n"), edited(" ", " \t "), edited(R"( ?\| ?)", "|"),
        edited("read", "READ"), edited("RUNNING", "running"), edited("^", "\xEF\xBB\xBF")}) {
    EXPECT_EQ(meaning(Table::read(pages)), meaning(Table::shipped()));
  }
}

TEST(AlgorithmTable, NamesTheCauseAndTheLineOfAMistake) {
  const std::array<std::array<const char*, 3>, 7> mistakes{{
      {R"(\| read core \|)", "| read cor |", "read core"},
      {R"(\| core_worker \| \|)", "| nowhere | |", "has no line"},
      {R"(recheck_queued\(\))", "recheck()", "there is no function"},
      {R"(\| count < core \|)", "| queued < core |", "does not compare a value"},
      {R"(\| \| \| no \| return no_thread \| \|\n)", "", "no row is sure to match"},
      {R"(\| fail head \| \|)", "| fail head |", "five cells"},
      // A guard may use only what its own thread has read.
      {R"(\| read \| read word \| \| core)", "| read | read queue | | core",
       "before it has read it"},
  }};
  for (const auto& [pattern, replacement, cause] : mistakes) {
    try {
      Table::read(edited(pattern, replacement, std::regex_constants::format_first_only));
      ADD_FAILURE() << "no error for " << replacement;
    } catch (const check::InputError& error) {
      EXPECT_TRUE(
          std::regex_search(error.what(), std::regex(R"(^(algorithm|extensions)\.md:\d+: )")))
          << error.what();
      EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, error.what());
    }
  }
}

std::string executor_code() {
  return check::without_comments(check::read_file("src/lockstep/detail/pool/executor.hpp"));
}

TEST(AlgorithmTable, HasTheExecutorsFunctionsInTheirOrder) {
  std::vector<std::string> in_table{"Executor"};
  for (const Line& line : Table::shipped().lines) {
    if (Table::shipped().rows[line.first_row].page == "algorithm.md" &&
        line.function != in_table.back())
      in_table.push_back(line.function);
  }
  // A function begins at the start of a line, or at the indent of a member.
  const std::regex function(R"(\n(?:  )?(?:[^ \n(][^\n(=]* )?(\w+)\()");
  const std::string code = executor_code();
  std::vector<std::string> in_code;
  for (std::sregex_iterator at(code.begin(), code.end(), function), end; at != end; ++at) {
    if ((*at)[1] != "LOCKSTEP_GUARDED_BY") in_code.push_back((*at)[1]);
  }
  EXPECT_EQ(in_code, in_table);
}

TEST(AlgorithmTable, TheExecutorHasNoOtherTypeAndNoPublicData) {
  const std::string code = executor_code();
  const std::regex type(R"(\n *(class|struct|enum|friend) )");
  EXPECT_EQ(std::distance(std::sregex_iterator(code.begin(), code.end(), type), {}), 1);
  const std::size_t first = code.find(" public:");
  std::smatch member;
  const std::string in_public = code.substr(first, code.find(" private:") - first);
  EXPECT_FALSE(std::regex_search(in_public, member, std::regex(R"(\n  [^ }\n][^\n]*;\n)")))
      << member[0];
}

}  // namespace
}  // namespace lockstep::table
