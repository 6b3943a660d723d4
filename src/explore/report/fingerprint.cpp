#include "explore/report/fingerprint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>
#include <set>

#include "explore/report/names.hpp"

namespace lockstep::explore {
namespace {

/// Its innermost functions. A wait is told by several, since the first are often wrappers.
std::string site_of(const Symbols& symbols, const Step& step, std::size_t depth) {
  std::vector<Frame> frames = symbols.frames(step.stack);
  std::erase_if(
      frames, std::ranges::any_of(frames, &Frame::is_users)
                  ? +[](const Frame& one) { return !one.is_users(); }
                  : +[](const Frame& one) { return one.line == 0; });
  std::string site;
  for (const Frame& frame : std::span(frames).first(std::min(depth, frames.size())))
    site += site.empty() ? name_with_file(frame) : " from " + short_name(frame.function);
  return site;
}

/// Those in a cycle of locks if there is one, since the others only happen to wait.
std::vector<const Step*> waits_at_fault(const Story& story) {
  std::vector<const Step*> in_cycle;
  std::vector<const Step*> others;
  for (const auto& [thread, wait] : story.waits) {
    std::optional<ThreadId> holder = wait.other;
    for (std::size_t hops = 0; holder && holder != thread && hops < story.waits.size(); ++hops)
      holder = story.waits.contains(*holder) ? story.waits.at(*holder).other : std::nullopt;
    if (holder == thread) in_cycle.push_back(&wait);
    if (!wait.text.ends_with(" to end")) others.push_back(&wait);
  }
  return in_cycle.empty() ? others : in_cycle;
}

std::string without_numbers(const std::string& message) {
  std::string line = message.substr(0, message.find('\n'));
  if (line.starts_with("assert(") || line.starts_with("the program exits")) return line;
  static const std::regex thread(R"(^(main|thread \d+) )");
  static const std::regex number(R"(\b\d\w*)");
  return std::regex_replace(std::regex_replace(line, thread, "a thread "), number, "N");
}

}  // namespace

std::string fingerprint_of(const kernel::Failure& failure, const Story& story,
                           const std::string& test_case) {
  const Symbols symbols(story.modules);
  const bool is_in_memory =
      failure.kind == data_race || failure.kind == use_after_free || failure.kind == leak;
  std::set<std::string> sites;
  std::string what =
      is_in_memory || failure.kind == kernel::deadlock || failure.kind == kernel::step_limit
          ? ""
          : without_numbers(failure.message);
  if (failure.kind == kernel::deadlock) {
    for (const Step* wait : waits_at_fault(story)) sites.insert(site_of(symbols, *wait, 4));
  }
  for (const Step& step : story.steps) {
    if (!step.is_culprit || failure.kind == kernel::step_limit) continue;
    sites.insert(site_of(symbols, step, 1));
    if (const auto variable = symbols.variable_at(number_of(step.thing.address)))
      what = "on " + short_name(variable->name);
    if (failure.message != "a check fails") continue;
    const std::vector<Frame> frames = symbols.frames(step.stack);
    if (const auto users = std::ranges::find_if(frames, &Frame::is_users); users != frames.end())
      what = SourceLines().at(*users);
  }
  sites.erase("");
  if (sites.empty()) sites.insert(test_case.empty() ? story.modules.front().name() : test_case);
  return fmt::format("{}: {}{}{}", failure.kind, fmt::join(sites, " and "),
                     what.empty() ? "" : ", ", what);
}

}  // namespace lockstep::explore
