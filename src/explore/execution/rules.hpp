// The table of system calls. A call that has no rule is refused by name.
#pragma once

#include <initializer_list>
#include <vector>

#include "explore/execution/system_calls.hpp"

namespace lockstep::explore {

/// What a call reads and writes that other threads use too. That decides who takes its step.
enum class Uses : std::uint8_t {
  nothing_shared,
  /// The address space, the signal handlers or the random numbers. `perform` takes the step.
  process_tables,
  /// A descriptor, a path, a futex, a clock, a thread or a child. The handler finds it among the
  /// arguments, and takes its step on it.
  named_objects,
  /// Settings of the process that seldom change. `perform` takes a step, except for older tokens.
  settings,
};

using Handler = long (*)(const Call&);
struct Rule {
  long number;
  Handler handler;
};

/// A rule gets into the table only through `that_use`, so none can leave out what it uses.
struct RuleGroup {
  Uses uses;
  std::vector<Rule> rules;
};
using Rules = std::vector<RuleGroup>;

inline RuleGroup that_use(Uses uses, std::initializer_list<Rule> rules) { return {uses, rules}; }
inline RuleGroup that_use(Uses uses, std::initializer_list<long> numbers, Handler handler) {
  RuleGroup group{uses, {}};
  for (const long number : numbers) group.rules.push_back({number, handler});
  return group;
}

/// A handler for a call that always gives this result.
template <long Result>
long always(const Call& /*call*/) {
  return Result;
}

// Each is defined beside its handlers.
Rules descriptor_rules(), epoll_rules(), exit_rules(), futex_rules(), machine_rules(),
    mapping_rules(), path_rules(), pipe_rules(), polling_rules(), process_rules(),
    real_file_rules(), signal_file_rules(), signal_rules(), socket_rules(), time_rules(),
    timer_rules(), transfer_rules(), watch_rules();
inline constexpr std::array rule_lists{
    descriptor_rules, epoll_rules,       exit_rules,   futex_rules,   machine_rules,
    mapping_rules,    path_rules,        pipe_rules,   polling_rules, process_rules,
    real_file_rules,  signal_file_rules, signal_rules, socket_rules,  time_rules,
    timer_rules,      transfer_rules,    watch_rules};

}  // namespace lockstep::explore
