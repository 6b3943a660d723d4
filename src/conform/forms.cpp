#include "conform/forms.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <regex>

namespace lockstep::conform {
namespace {

bool is_point(const Words& point) {
  static const std::regex form(
      "factory|start|exit|terminated|empty|wait "
      "(un)?timed|(run|before|after|failed|offer|offered|took) \\w+");
  return std::regex_match(join(point), form);
}

/// What a command may answer.
const std::regex& form_of_result(const std::string& verb) {
  static const std::regex call("ok|rejected|threw");
  static const std::regex yes_or_no("yes|no");
  static const std::map<std::string, std::regex> forms{
      {"counters", std::regex("(running|stopping|terminated)( \\d{1,15}){4}")},
      {"shutdown_now", std::regex("ok( \\w+)*")},
      {"future", std::regex("pending|returned|threw|cancelled")},
      {"stopped", yes_or_no},
      {"cancel", yes_or_no},
      {"remove", yes_or_no}};
  return forms.contains(verb) ? forms.at(verb) : call;
}

}  // namespace

std::string join(const Words& words) { return fmt::format("{}", fmt::join(words, " ")); }

std::string pool_line(const check::PoolSpec& pool) {
  return fmt::format("pool {} {} {} {} {}{}{}", pool.core, pool.max,
                     pool.queue ? std::to_string(*pool.queue) : "unbounded", pool.keep_alive_ms,
                     check::policy_names[static_cast<std::size_t>(pool.rejection)],
                     pool.allow_core_timeout ? " core_timeout" : "",
                     pool.grow_before_queueing ? " grow" : "");
}

Words point_in(const Words& line) {
  Words point(line.begin() + 2, line.end());
  if (!is_point(point)) Link::refuse(line, "there is no such point");
  return point;
}

Words result_in(const Words& line, const std::string& verb) {
  Words result(line.begin() + 2, line.end());
  if (!std::regex_match(join(result), form_of_result(verb)))
    Link::refuse(line, "that is not a result of " + verb);
  return result;
}

}  // namespace lockstep::conform
