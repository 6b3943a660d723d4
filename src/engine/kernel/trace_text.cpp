// Lays rows out as text.
#include <algorithm>
#include <map>

#include "trace.hpp"

namespace lockstep::detail::kernel {
namespace {

constexpr std::size_t screen = 100;

/// In characters, taking the text for UTF-8.
std::size_t width(const std::string& text) {
  return static_cast<std::size_t>(std::ranges::count_if(
      text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }));
}

void pad_to(std::string& line, std::size_t column) {
  line.append(column - std::min(column, width(line)), ' ');
}

}  // namespace

std::string Trace::text(const std::vector<Row>& shown, std::size_t most_rows) const {
  const auto skipped = [&](std::size_t i) {
    return shown.size() > most_rows && i >= most_rows / 2 && i < shown.size() - (most_rows / 2);
  };
  std::map<ThreadId, std::size_t> column;
  std::size_t text_width = 0;
  std::size_t source_width = 6;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (skipped(i)) continue;
    column[shown[i].thread] = 0;
    text_width = std::max({text_width, width(shown[i].text), width(threads[shown[i].thread])});
    source_width = std::max(source_width, width(shown[i].source()));
  }
  if (column.empty()) return "";

  // A row has one cell, so where columns are narrow its text may run on under the next heading.
  const auto state_text = [this](const auto& text_of) {
    std::string text;
    for (std::size_t i = 0, at = 0; i < columns.size(); at += columns[i++].width + 1) {
      pad_to(text, at);
      text += text_of(i);
    }
    return text;
  };
  const std::string state_heading =
      state_text([this](std::size_t i) { return columns[i].heading; });
  const std::size_t fixed = text_width + source_width + state_heading.size() + 4;
  const std::size_t spare = screen - std::min(screen, fixed);
  const std::size_t gaps = std::max<std::size_t>(column.size() - 1, 1);
  const std::size_t pitch = std::max<std::size_t>(std::min(spare / gaps, text_width + 2), 11);
  const std::size_t source_at = (pitch * (column.size() - 1)) + text_width + 2;
  const std::size_t state_at = source_at + source_width + 2;

  std::string heading;
  std::size_t next = 0;
  for (auto& [thread, at] : column) {
    at = pitch * next++;
    if (at != 0) heading += ' ';
    pad_to(heading, at);
    heading += threads[thread];
  }
  pad_to(heading, source_at);
  heading += "source";
  pad_to(heading, state_at);
  heading += state_heading;

  std::string out = heading + '\n' + std::string(width(heading), '-') + '\n';
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (skipped(i)) {
      if (!skipped(i - 1)) {
        out += "... " + std::to_string(shown.size() - (most_rows / 2 * 2)) + " rows left out ...\n";
      }
      continue;
    }
    const Row& row = shown[i];
    std::string line(column[row.thread], ' ');
    line += row.text;
    pad_to(line, source_at);
    line += row.source();
    pad_to(line, state_at);
    out += line + state_text([&](std::size_t n) { return row.state[n]; }) + '\n';
  }
  return out;
}

}  // namespace lockstep::detail::kernel
