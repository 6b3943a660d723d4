#include "conform/transcript.hpp"

#include <fmt/format.h>

namespace lockstep::conform {

void Transcript::note(const std::string& line) {
  constexpr std::size_t most_lines = 60;
  lines_.push_back({line});
  if (lines_.size() <= most_lines) return;
  lines_.erase(lines_.begin() + 1);  // The first describes the pool.
  ++left_out_;
}

void Transcript::called(const std::string& thread, const std::string& command) {
  if (command != "stopped") note(fmt::format("{} calls {}", thread, command));
}

void Transcript::returned(const std::string& thread, const std::string& command,
                          const std::string& result) {
  if (command == "stopped" && result == "no") return;
  const std::string call = fmt::format("{} {} -> ", thread, command);
  const bool was_alone = lines_.back().text == fmt::format("{} calls {}", thread, command);
  if (was_alone) lines_.pop_back();
  if (was_alone && command == "counters" && lines_.back().text.starts_with(call)) {
    lines_.back() = {call + result, lines_.back().repeats + 1};
  } else {
    note(was_alone || command == "stopped"
             ? call + result
             : fmt::format("{} returns from {} -> {}", thread, command, result));
  }
}

Words Transcript::lines() const {
  Words text;
  for (const Line& line : lines_)
    text.push_back(line.repeats == 1
                       ? line.text
                       : fmt::format("{} (the last of {} readings)", line.text, line.repeats));
  if (left_out_ != 0)
    text.insert(text.begin() + 1, fmt::format("({} lines are left out)", left_out_));
  return text;
}

}  // namespace lockstep::conform
