// Reads the table's pages. Letter case, spacing and line ends do not matter.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>

#include "check/table/table.hpp"
#include "support/input_error.hpp"

namespace lockstep::table {
namespace {

using check::in_quotes;
using check::lower_case;
using Words = std::vector<std::string>;

/// With one space between words, and none round them.
std::string tidied(const std::string& text) {
  std::istringstream words(text);
  std::string result;
  for (std::string word_read; words >> word_read;)
    result += (result.empty() ? "" : " ") + word_read;
  return result;
}

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(tidied(part));
  return parts;
}

template <class Names>
std::optional<std::size_t> position(const Names& names, std::string_view wanted) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (lower_case(names[i]) == wanted) return i;
  }
  return std::nullopt;
}

class Reader {
 public:
  explicit Reader(Table& table) : table_(table) {}

  void read(const std::vector<Page>& pages) {
    for (const Page& page : pages) collect(page);
    for (std::size_t row = 0; row < cells_.size(); ++row) read_then(row);
    for (Line& line : table_.lines) read_step(line);
    for (std::size_t row = 0; row < cells_.size(); ++row) read_when(row);
    for (const Line& line : table_.lines) require_a_row_for_each_answer(line);
  }

 private:
  enum Column : std::uint8_t { line_column, operation, when, then, guard };

  [[noreturn]] void refuse(const std::string& why) const {
    throw check::InputError(fmt::format("{}: {}", place_, why));
  }

  void collect(const Page& page) {
    std::istringstream in(lower_case(page.text));
    Row here{.page = page.name};
    const Words heading{"line", "operation", "when", "then", "guard"};
    std::string function;
    bool in_table = false;
    for (std::string read; std::getline(in, read);) {
      ++here.source_line;
      place_ = here.place();
      read = tidied(read);
      if (read.starts_with('#')) {
        function = tidied(read.substr(std::min(read.find_first_not_of('#'), read.size())));
        in_table = false;
      }
      if (!read.starts_with('|') || read.find_first_not_of("|-: ") == std::string::npos) continue;
      const Words cells = split(read.substr(1), '|');
      if (cells == heading) {
        if (find_function(function)) refuse("there is already a function " + function);
        in_table = true;
      } else if (in_table) {
        if (cells.size() != heading.size()) refuse("a row needs five cells");
        add_row(here, function, cells);
      }
    }
  }

  void add_row(Row row, const std::string& function, const Words& cells) {
    auto& lines = table_.lines;
    if (cells_.size() == most_rows) refuse(fmt::format("there are over {} rows", most_rows));
    if (!cells[line_column].empty()) {
      require_name(function);
      require_name(cells[line_column]);
      if (find_line(function, cells[line_column]))
        refuse("there is already a line " + cells[line_column]);
      lines.push_back(
          {.function = function, .name = cells[line_column], .first_row = cells_.size()});
    } else if (lines.empty() || lines.back().function != function || !cells[operation].empty()) {
      refuse("the line has no name");
    }
    row.line = lines.size() - 1;
    row.guard = cells[guard];
    table_.rows.push_back(std::move(row));
    cells_.push_back(cells);
    lines.back().end_row = cells_.size();
  }

  void require_name(const std::string& text) const {
    if (text.empty() ||
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != text.npos)
      refuse(in_quotes(text) + " is not a name of letters, digits and underscores");
  }

  [[nodiscard]] std::optional<std::size_t> find_line(const std::string& function,
                                                     const std::string& line_name) const {
    for (std::size_t i = 0; i < table_.lines.size(); ++i) {
      const Line& line = table_.lines[i];
      if (line.function == function && (line_name.empty() || line.name == line_name)) return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::size_t> find_function(const std::string& function) const {
    return find_line(function, "");
  }

  std::size_t number_of(const std::string& text, Words& known) const {
    if (const auto index = position(known, text)) return *index;
    require_name(text);
    known.push_back(text);
    return known.size() - 1;
  }

  void change_flag(Flags& flags, const std::string& flag, bool on) {
    const std::size_t number = first_flag + number_of(flag, table_.flags);
    if (number >= first_comparison) refuse("there are too many flags");
    if (bit(number) <= scheduled) refuse("no row may change " + flag);
    (on ? flags.on : flags.off) |= bit(number);
  }

  void read_then(std::size_t index) {
    Row& row = table_.rows[index];
    place_ = row.place();
    Words parts = split(cells_[index][then], ',');
    if (parts.empty() || parts.back().empty()) refuse("the row does not say what comes next");
    const std::string last = parts.back();
    parts.pop_back();
    for (const std::string& part : parts) {
      const bool on = part.starts_with("set ");
      if (!on && !part.starts_with("clear ")) refuse(in_quotes(part) + " is not set or clear FLAG");
      change_flag(row.changes, part.substr(part.find(' ') + 1), on);
    }
    if (last == "return" || last.starts_with("return ")) {
      row.then = Row::Then::give_result;
      row.target =
          number_of(tidied(last.substr(std::string_view("return").size())), table_.results);
    } else if (const auto target = find_line(table_.lines[row.line].function, last)) {
      row.target = *target;
    } else {
      refuse("this function has no line " + in_quotes(last));
    }
  }

  void read_step(Line& line) {
    place_ = table_.rows[line.first_row].place();
    const std::string& text = cells_[line.first_row][operation];
    if (const std::size_t open = text.find('('); open != std::string::npos && text.ends_with(')')) {
      const std::string function = tidied(text.substr(0, open));
      const auto callee = find_function(function);
      if (!callee) refuse("there is no function " + in_quotes(function));
      line.op = Op::call;
      line.callee = *callee;
      for (const std::string& part :
           split(tidied(text.substr(open + 1, text.size() - open - 2)), ',')) {
        const bool off = part.starts_with("not ");
        change_flag(line.arguments, off ? part.substr(4) : part, !off);
      }
      return;
    }
    std::vector<std::string_view> names(operations.size());
    std::ranges::transform(operations, names.begin(), &OpInfo::name);
    const auto op = position(names, text);
    if (!op || static_cast<Op>(*op) == Op::call) refuse(check::unknown("operation", text, names));
    line.op = static_cast<Op>(*op);
  }

  /// What `Row::answer` may be on this line, each with its name.
  [[nodiscard]] std::set<std::pair<std::size_t, std::string>> answers_of(const Line& line) const {
    std::set<std::pair<std::size_t, std::string>> answers;
    if (line.op != Op::call) {
      for (const Answer answer : info(line.op).answers())
        answers.emplace(static_cast<std::size_t>(answer), name(answer));
      return answers;
    }
    for (const Row& row : table_.rows) {
      if (row.then == Row::Then::give_result &&
          table_.lines[row.line].function == table_.lines[line.callee].function) {
        answers.emplace(row.target, table_.results[row.target]);
      }
    }
    return answers;
  }

  void read_when(std::size_t index) {
    Row& row = table_.rows[index];
    place_ = row.place();
    const auto answers = answers_of(table_.lines[row.line]);
    for (const std::string& part : split(cells_[index][when], ',')) {
      const auto answer = std::ranges::find(answers, part, [](const auto& a) { return a.second; });
      const bool off = part.starts_with("not ");
      if (answer != answers.end() && !row.answer) {
        row.answer = answer->first;
      } else if (part.find_first_of("<=>") != std::string::npos) {
        row.comparisons |= bit(first_comparison + read_comparison(part));
      } else if (const auto flag = position(table_.flags, off ? part.substr(4) : part)) {
        (off ? row.asks.off : row.asks.on) |= bit(first_flag + *flag);
      } else {
        refuse(in_quotes(part) + " is not an answer of this operation, a flag or a comparison");
      }
    }
    if (row.then == Row::Then::go && row.target <= row.line && !always_takes_a_step(row.line) &&
        !always_takes_a_step(row.target)) {
      refuse("this row may make a loop with no operation in it");
    }
  }

  [[nodiscard]] bool always_takes_a_step(std::size_t line) const {
    const Line& here = table_.lines[line];
    const Op op = here.op == Op::call ? table_.lines[here.callee].op : here.op;
    return op != Op::none && op != Op::call;
  }

  std::size_t read_comparison(const std::string& text) {
    const std::size_t from = text.find_first_of("<=>");
    const std::size_t to = text.find_last_of("<=>") + 1;
    const auto left = position(value_names, tidied(text.substr(0, from)));
    const auto sign = position(Comparison::signs, text.substr(from, to - from));
    const std::string right = tidied(text.substr(to));
    if (!left || !sign) refuse(in_quotes(text) + " does not compare a value that can be read");

    Comparison comparison{static_cast<Value>(*left), static_cast<Comparison::Sign>(*sign)};
    const char* end = right.data() + right.size();
    if (const auto value = position(value_names, right)) {
      comparison.right = static_cast<Value>(*value);
    } else if (const auto run_state = position(state_names, right)) {
      comparison.number = static_cast<int>(*run_state);
    } else if (const auto read = std::from_chars(right.data(), end, comparison.number);
               read.ec != std::errc() || read.ptr != end) {
      refuse(in_quotes(right) + " is not a value, a run state or a number");
    }
    auto& known = table_.comparisons;
    const auto index =
        static_cast<std::size_t>(std::ranges::find(known, comparison) - known.begin());
    if (index == known.size()) known.push_back(comparison);
    if (index >= most_comparisons) refuse("there are too many different comparisons");
    return index;
  }

  void require_a_row_for_each_answer(const Line& line) {
    place_ = table_.rows[line.end_row - 1].place();
    for (const auto& [answer, text] : answers_of(line)) {
      bool covered = false;
      for (std::size_t index = line.first_row; index < line.end_row; ++index) {
        const Row& row = table_.rows[index];
        covered = covered || (row.answer.value_or(answer) == answer &&
                              (row.asks.on | row.asks.off | row.comparisons) == 0);
      }
      if (!covered) refuse("no row is sure to match after the answer " + in_quotes(text));
    }
  }

  Table& table_;
  std::vector<Words> cells_;  ///< Of each row.
  std::string place_;         ///< Of the row that is being read.
};

}  // namespace

Table Table::read(const std::vector<Page>& pages) {
  Table table;
  Reader(table).read(pages);
  table.expand_calls();
  return table;
}

std::vector<Page> Table::shipped_pages() {
  return {{
              "algorithm.md",
#include "algorithm.inc"
          },
          {
              "extensions.md",
#include "extensions.inc"
          }};
}

const Table& Table::shipped() {
  static const Table table = read(shipped_pages());
  return table;
}

}  // namespace lockstep::table
