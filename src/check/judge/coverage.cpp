#include "check/judge/coverage.hpp"

#include <algorithm>

namespace lockstep::check {

Coverage& Coverage::operator+=(const Coverage& other) {
  for (std::size_t i = 0; i < transitions.size(); ++i) transitions[i] += other.transitions[i];
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] += other.rows[i];
  wake_ups_passed_on += other.wake_ups_passed_on;
  blocks_freed += other.blocks_freed;
  return *this;
}

const std::vector<std::string_view>& guard_names() {
  static const auto names = [] {
    std::vector<std::string_view> found;
    for (const table::Row& row : table::Table::shipped().rows) {
      if (!row.guard.empty() && std::ranges::count(found, row.guard) == 0)
        found.emplace_back(row.guard);
    }
    found.emplace_back("looker-passes-on");
    return found;
  }();
  return names;
}

std::vector<std::uint64_t> Coverage::guards() const {
  const auto& table_rows = table::Table::shipped().rows;
  std::vector<std::uint64_t> counts(guard_names().size());
  for (std::size_t guard = 0; guard < counts.size(); ++guard) {
    for (std::size_t row = 0; row < table_rows.size(); ++row) {
      if (table_rows[row].guard == guard_names()[guard]) counts[guard] += rows[row];
    }
  }
  counts.back() = wake_ups_passed_on;
  return counts;
}

}  // namespace lockstep::check
