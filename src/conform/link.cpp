#include "conform/link.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/input_error.hpp"

namespace lockstep::conform {
namespace {

using check::InputError;
using Io = process::Child::Io;

constexpr std::size_t longest_line = 1000;
constexpr std::chrono::seconds time_to_start{20};

}  // namespace

Words split(const std::string& line) {
  constexpr const char* spaces = " \t\r\n\v\f";
  Words words;
  for (std::size_t end = 0, at = 0;
       (at = line.find_first_not_of(spaces, end)) != std::string::npos;) {
    end = line.find_first_of(spaces, at);
    words.push_back(line.substr(at, end - at));
  }
  return words;
}

Link::Link(const process::Command& command, std::ofstream& trace)
    : trace_(trace), child_(command, process::Errors::shown) {
  const auto hello = receive(Clock::now() + time_to_start);
  if (!hello) {
    throw InputError(fmt::format("the adapter said nothing for {} s; does it flush its output?",
                                 time_to_start.count()));
  }
  const Words& words = *hello;
  if (words.size() < 2 || words[0] != "hello")
    refuse(words, "its first line must be: hello 1 FEATURE...");
  if (words[1] != "1") refuse(words, "this release speaks version 1 of the protocol");
  const std::vector<std::string_view> known{
      "hand_off",     "caller_runs", "discard",        "discard_oldest", "block",
      "core_timeout", "grow",        "shutdown_now",   "futures",        "remove",
      "setters",      "hooks",       "factory",        "queue",          "timeouts",
      "always_grows", "prestarts",   "survives_throw", "platform"};
  for (auto word = words.begin() + 2; word != words.end(); ++word) {
    if (std::ranges::count(known, *word) == 0)
      refuse(words, check::unknown("feature", *word, known));
    features_.insert(*word);
  }
}

void Link::send(const std::string& line) {
  if (trace_.is_open()) trace_ << "> " << line << '\n' << std::flush;
  const Io io = child_.write(line + '\n', Clock::now() + patience);
  if (io == Io::closed) ended();
  if (io == Io::late) throw InputError("the adapter has stopped reading its input");
}

std::optional<Words> Link::receive(Clock::time_point deadline) {
  for (std::string line;;) {
    const Io io = child_.read_line(line, deadline, longest_line);
    if (io == Io::late) return std::nullopt;
    if (io == Io::closed) ended();
    if (io == Io::too_long)
      throw InputError(fmt::format("the adapter wrote a line of more than {} bytes", longest_line));
    if (trace_.is_open()) trace_ << "< " << line << '\n' << std::flush;
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (Words words = split(line); !words.empty()) return words;
  }
}

void Link::ping() {
  send("ping");
  for (const auto deadline = Clock::now() + patience;;) {
    const auto line = receive(deadline);
    if (!line)
      throw InputError(
          fmt::format("the adapter hangs: no answer to ping in {} s", patience.count()));
    if (line->front() == "pong") return;
  }
}

void Link::refuse(const Words& line, const std::string& why) {
  throw InputError(fmt::format("the adapter wrote {}: {}",
                               check::in_quotes(fmt::format("{}", fmt::join(line, " "))), why));
}

void Link::ended() {
  const int status = child_.finish(Clock::now() + std::chrono::seconds(1));
  throw InputError(fmt::format("the adapter ended too soon, with status {}", status));
}

}  // namespace lockstep::conform
