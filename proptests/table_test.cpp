// Reading spec/algorithm.md, as people save it and as they get it wrong.
#include "table/table.hpp"

#include <gtest/gtest.h>

#include <regex>

#include "support/input_error.hpp"

namespace lockstep::table {
namespace {

std::string edited(const std::string& pattern, const std::string& replacement,
                   std::regex_constants::match_flag_type flags = {}) {
  const std::string text(Table::shipped_text());
  std::string result = std::regex_replace(text, std::regex(pattern), replacement, flags);
  EXPECT_NE(result, text) << pattern;
  return result;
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
  for (const std::string& text :
       {edited("\n", "\r\n"), edited("\n", "  \n\n"), edited(" ", " \t "), edited(R"( ?\| ?)", "|"),
        edited("read", "READ"), edited("RUNNING", "running"),
        "\xEF\xBB\xBF" + std::string(Table::shipped_text())}) {
    EXPECT_EQ(meaning(Table::read(text)), meaning(Table::shipped()));
  }
}

TEST(AlgorithmTable, NamesTheCauseAndTheLineOfAMistake) {
  const std::array<std::array<const char*, 3>, 7> mistakes{{
      {R"(\| read core \|)", "| read cor |", "read core"},
      {R"(\| core_worker \| \|)", "| nowhere | |", "has no line"},
      {R"(recheck_queued\(\))", "recheck()", "there is no function"},
      {R"(\| count < core \|)", "| queued < core |", "does not compare a value"},
      {R"(\| \| \| no \| read_again \| \|\n)", "", "no row is sure to match"},
      {R"(\| reject task \| \|)", "| reject task |", "five cells"},
      // A guard may use only what its own thread has read.
      {R"(\| read \| read word \| \| core)", "| read | read queue | | core",
       "before it has read it"},
  }};
  for (const auto& [pattern, replacement, cause] : mistakes) {
    try {
      Table::read(edited(pattern, replacement, std::regex_constants::format_first_only));
      ADD_FAILURE() << "no error for " << replacement;
    } catch (const check::InputError& error) {
      EXPECT_TRUE(std::regex_search(error.what(), std::regex(R"(^algorithm\.md:\d+: )")))
          << error.what();
      EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, error.what());
    }
  }
}

}  // namespace
}  // namespace lockstep::table
