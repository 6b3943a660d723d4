#include "trace.hpp"

#include <array>
#include <string_view>
#include <utility>

namespace lockstep::detail::kernel {
namespace {

std::string source_text(std::string_view file, std::uint32_t line) {
  if (line == 0) return "";
  return std::string(file.substr(file.rfind('/') + 1)) + ':' + std::to_string(line);
}

}  // namespace

std::string source_of(Where where) { return source_text(where.file_name(), where.line()); }
std::string Row::source() const { return source_text(file, line); }

std::string duration_text(std::chrono::nanoseconds duration) {
  constexpr std::array<std::pair<std::int64_t, const char*>, 5> larger_units{
      {{1000, "us"}, {1000, "ms"}, {1000, "s"}, {60, "min"}, {60, "h"}}};
  std::int64_t count = duration.count();
  const char* unit = count == 0 ? "s" : "ns";
  for (const auto& [factor, name] : larger_units) {
    if (count == 0 || count % factor != 0) break;
    count /= factor;
    unit = name;
  }
  return std::to_string(count) + unit;
}

void Trace::add(ThreadId thread, std::string text, Where where, bool major) {
  rows.push_back({thread, std::move(text), where.file_name(), where.line(), major, {}});
  for (const Column& column : columns) rows.back().state.push_back(column.value);
}

std::vector<Row> Trace::digest() const {
  std::vector<Row> kept;
  bool turn_shown = false;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    const bool ends_turn = i + 1 == rows.size() || rows[i + 1].thread != row.thread;
    // Thread 0 only starts the others, unless it is the user's own test.
    if (row.major || (ends_turn && !turn_shown && row.thread != 0)) kept.push_back(row);
    turn_shown = !ends_turn && (turn_shown || row.major);
  }
  return kept;
}

}  // namespace lockstep::detail::kernel
