// Promela has no calls, so a function `f` has a variable `from_f` that says which line called it.
#include "spec/proof/promela.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace lockstep::proof {
namespace {

using table::bit;
using table::Bits;
using table::Line;
using table::Op;
using table::Row;

std::string identifier(std::string_view words, bool capitals) {
  std::string text;
  for (const char c : words) {
    const int letter = capitals ? std::toupper(c) : std::tolower(c);
    text += c == ' ' ? "_" : c == '+' ? "plus" : c == '-' ? "minus" : std::string(1, char(letter));
  }
  return text;
}

class Generator {
 public:
  explicit Generator(const table::Table& table) : table_(table), live_(table.lines.size()) {
    for (const table::Node& node : table.nodes) live_[node.line] |= node.live;
    for (std::size_t line = 0; line < table.lines.size(); ++line) {
      auto& callers = callers_[table.lines[line].function];
      for (std::size_t other = 0; other < table.lines.size(); ++other) {
        if (table.lines[other].op == Op::call && table.lines[other].callee == line)
          callers.push_back(other);
      }
    }
  }

  [[nodiscard]] std::string definitions() const {
    std::string text;
    for (std::size_t i = 1; i < table::answer_names.size(); ++i)
      text += fmt::format("#define {} {}\n", identifier(table::answer_names[i], true), i);
    std::vector<std::string> locals;
    locals.reserve(callers_.size() + table_.flags.size());
    for (const auto& [function, callers] : callers_) locals.push_back("byte from_" + function);
    for (const std::string& flag : table_.flags) locals.push_back("bool is_" + flag);
    return text + fmt::format(
                      "#define DONE 0\n#define TABLE_LOCALS {}\n#define FORGET_ALL {}untried = 0\n",
                      fmt::join(locals, "; "), forget_all_but(0));
  }

  [[nodiscard]] std::string lines() const {
    std::string text;
    for (std::size_t line = 0; line < table_.lines.size(); ++line) text += line_text(line);
    for (const auto& [function, callers] : callers_) {
      text += fmt::format("leave_{0}:\n  if\n  :: from_{0} == 0 -> goto call_returns\n", function);
      for (std::size_t i = 0; i < callers.size(); ++i) {
        text += fmt::format("  :: from_{0} == {1} -> from_{0} = 0; goto rows_{2}\n", function,
                            i + 1, callers[i]);
      }
      text += "  fi;\n";
    }
    return text;
  }

 private:
  [[nodiscard]] std::string label(std::size_t line) const {
    const bool is_first =
        line == 0 || table_.lines[line - 1].function != table_.lines[line].function;
    return is_first ? "enter_" + table_.lines[line].function : fmt::format("line_{}", line);
  }

  [[nodiscard]] std::string set(table::Flags flags) const {
    std::string text;
    for (std::size_t i = 0; i < table_.flags.size(); ++i) {
      const Bits flag = bit(table::first_flag + i);
      if (((flags.on | flags.off) & flag) != 0)
        text += fmt::format("is_{} = {}; ", table_.flags[i], (flags.on & flag) != 0);
    }
    return text;
  }

  [[nodiscard]] std::string forget_all_but(Bits live) const {
    const Bits never_set = table::task | table::grows_first | table::resized;
    return "answer = 0; " + set({.off = ~live & ~never_set}) +
           ((live & bit(table::state)) == 0 ? "seen_state = 0; " : "") +
           ((live & bit(table::count)) == 0 ? "seen_count = 0; " : "");
  }

  [[nodiscard]] std::string before_race(std::size_t index) const {
    const Op op = table_.lines[index].op;
    const bool in_list = op == Op::interrupt_idle || op == Op::interrupt_begun;
    const std::string pause = fmt::format("{}let_others_move{}", forget_all_but(live_[index]),
                                          op == Op::lock_main ? "" : "; seen = true");
    // The end of the list is the thread's own business.
    if (in_list) return fmt::format("if :: untried != 0 -> {} :: else fi;\n  ", pause);
    return fmt::format("{}{}{};\n  ", op == Op::stop ? "" : "untried = 0; ",
                       is_take(op) ? "before_take(); " : "", pause);
  }

  [[nodiscard]] std::string line_text(std::size_t index) const {
    const Line& line = table_.lines[index];
    std::string text = fmt::format("{}: /* {} */\n  ", label(index), line.full_name());
    if (line.op == Op::call) {
      const std::string& callee = table_.lines[line.callee].function;
      const auto& callers = callers_.at(callee);
      text +=
          fmt::format("{}from_{} = {}; goto enter_{};\nrows_{}:\n  ", set(line.arguments), callee,
                      std::ranges::find(callers, index) - callers.begin() + 1, callee, index);
    } else if (line.op != Op::none) {
      if (info(line.op).can_race) text += before_race(index);
      text += identifier(info(line.op).name, false) + "();\n  ";
    }
    return text + rows_text(line, line.first_row) + ";\n";
  }

  [[nodiscard]] std::string rows_text(const Line& line, std::size_t index) const {
    const Row& row = table_.rows[index];
    if (row.is_outside_proof()) return rows_text(line, index + 1);
    std::string then = set(row.changes) +
                       (row.then == Row::Then::go
                            ? "skip; goto " + label(row.target)
                            : fmt::format("answer = {}; goto leave_{}", row.target, line.function));
    const std::vector<std::string> tests = conditions(line, row);
    // The reader has made sure that some row matches, so the last needs no test.
    if (tests.empty() || index + 1 == line.end_row) return then;
    return fmt::format("if :: {} -> {}\n  :: else -> {} fi", fmt::join(tests, " && "), then,
                       rows_text(line, index + 1));
  }

  [[nodiscard]] std::vector<std::string> conditions(const Line& line, const Row& row) const {
    std::vector<std::string> tests;
    if (row.answer && line.op == Op::call) {
      tests.push_back(fmt::format("answer == {}", *row.answer));
    } else if (row.answer && *row.answer != 0) {
      tests.push_back("answer == " + identifier(table::answer_names[*row.answer], true));
    }
    for (std::size_t i = 0; i < table_.flags.size(); ++i) {
      const Bits flag = bit(table::first_flag + i);
      const std::string value = flag == table::task ? "(task != NO_TASK)" : "is_" + table_.flags[i];
      if ((row.asks.on & flag) != 0) tests.push_back(value);
      if ((row.asks.off & flag) != 0) tests.push_back('!' + value);
    }
    constexpr std::array values{"seen_state", "seen_count", "CORE", "MAX", "MINIMUM"};
    constexpr std::array signs{"<", "<=", "==", ">=", ">"};
    for (std::size_t i = 0; i < table_.comparisons.size(); ++i) {
      if ((row.comparisons & bit(table::first_comparison + i)) == 0) continue;
      const table::Comparison& test = table_.comparisons[i];
      tests.push_back(fmt::format("{} {} {}", values[test.left], signs[test.sign],
                                  test.right ? values[*test.right] : std::to_string(test.number)));
    }
    return tests;
  }

  const table::Table& table_;
  std::vector<Bits> live_;  ///< At each line, whoever called its function.
  std::map<std::string, std::vector<std::size_t>> callers_;
};

}  // namespace

Promela to_promela(const table::Table& table) {
  const Generator generator(table);
  return {generator.definitions(), generator.lines()};
}

}  // namespace lockstep::proof
