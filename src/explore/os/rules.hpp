// The table of system calls, in parts. A call that is in none of them is refused by name.
#pragma once

#include "explore/process/system_calls.hpp"

namespace lockstep::explore {

Rules descriptor_rules();
Rules exit_rules();
Rules file_rules();
Rules futex_rules();
Rules machine_rules();
Rules mapping_rules();
Rules signal_rules();
Rules time_rules();

inline Rules all_rules() {
  Rules all;
  for (const auto part : {descriptor_rules, exit_rules, file_rules, futex_rules, machine_rules,
                          mapping_rules, signal_rules, time_rules}) {
    for (const Rule& rule : part()) all.push_back(rule);
  }
  return all;
}

}  // namespace lockstep::explore
