#include "report.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace lockstep::detail::model_test {
namespace {

/// Threads are numbered as they start, so a part with no call has no number.
class Columns {
 public:
  explicit Columns(const History& history) {
    for (const Record& record : history) {
      if (record.part != before && record.part != after)
        columns_.try_emplace(record.part, columns_.size() + 1);
    }
  }

  [[nodiscard]] std::size_t size() const { return columns_.size() + 1; }
  [[nodiscard]] std::size_t of(const Record& record) const {
    return columns_.contains(record.part) ? columns_.at(record.part) : 0;
  }
  static std::string name(std::size_t column) {
    return column == 0 ? "main" : "thread " + std::to_string(column);
  }

 private:
  std::map<std::size_t, std::size_t> columns_;
};

std::string with_result(const Record& record) {
  const bool has_result = record.result.value || record.result.thrown != nullptr;
  return record.text() + (has_result ? ' ' + text_of(record.result) : "");
}

std::string table_of(const History& history, const Columns& columns) {
  std::map<std::uint32_t, std::pair<std::size_t, std::string>> cells;
  for (const Record& record : history) {
    if (record.began == 0) continue;  // An invariant was broken first.
    const bool is_interrupted = record.ended != record.began + 1;
    cells[record.began] = {columns.of(record),
                           is_interrupted ? record.text() + " ..." : with_result(record)};
    if (is_interrupted) cells[record.ended] = {columns.of(record), "... " + text_of(record.result)};
  }
  std::vector<std::size_t> widths(columns.size());
  for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = Columns::name(i).size();
  for (const auto& [time, cell] : cells)
    widths[cell.first] = std::max(widths[cell.first], cell.second.size());
  std::vector<std::size_t> starts{0};
  std::string table;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    table += std::string(starts[i] - table.size(), ' ') + Columns::name(i);
    starts.push_back(starts[i] + widths[i] + 2);
  }
  table += '\n' + std::string(starts.back() - 2, '-') + '\n';
  for (const auto& [time, cell] : cells)
    table += std::string(starts[cell.first], ' ') + cell.second + '\n';
  return table;
}

}  // namespace

std::string report_of(const History& history, const DeadEnd& dead_end) {
  const Columns columns(history);
  std::string order;
  // The table has a long beginning already.
  const std::ptrdiff_t first = std::ranges::count(dead_end.order, before, &Record::part);
  const bool is_long = first > 6;
  if (is_long) order = "main's first " + std::to_string(first) + " calls";
  for (const Record* record : dead_end.order | std::views::drop(is_long ? first : 0))
    order += (order.empty() ? "" : "; ") + with_result(*record);
  std::string text = "no one-at-a-time order of these calls gives their results\n" +
                     table_of(history, columns) + '\n' +
                     (order.empty() ? "No call can come first:\n"
                                    : "The longest order that fits is: " + order + ". Then:\n");
  for (const auto& [record, of_model] : dead_end.refusals) {
    text += "  " + Columns::name(columns.of(*record)) + "'s " + record->text() + ' ' +
            text_of(record->result) + ", but the model " +
            (of_model ? text_of(*of_model) : "would block") + ".\n";
  }
  if (dead_end.order.size() + dead_end.refusals.size() < history.size())
    text += "  Each other call began after one of those had ended.\n";
  return text;
}

std::string report_of(const History& history, const Invariant& broken) {
  return "after these calls, the invariant \"" + broken.name + "\" does not hold\n" +
         table_of(history, Columns(history));
}

std::string plan_of(const History& history) {
  const Columns columns(history);
  std::string text;
  for (const Record& record : history)
    text += (record.index == 0 ? '\n' + Columns::name(columns.of(record)) + ": " : ", ") +
            record.text();
  return text;
}

}  // namespace lockstep::detail::model_test
