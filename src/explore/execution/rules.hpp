// The table of system calls, in parts. A call that is in none of them is refused by name.
#pragma once

#include "explore/execution/system_calls.hpp"

namespace lockstep::explore {

Rules child_rules();
Rules descriptor_rules();
Rules epoll_rules();
Rules exit_rules();
Rules futex_rules();
Rules machine_rules();
Rules mapping_rules();
Rules path_rules();
Rules pipe_rules();
Rules polling_rules();
Rules real_file_rules();
Rules signal_file_rules();
Rules signal_rules();
Rules socket_rules();
Rules time_rules();
Rules timer_rules();
Rules transfer_rules();

inline Rules all_rules() {
  Rules all;
  for (const auto part :
       {child_rules, descriptor_rules, epoll_rules, exit_rules, futex_rules, machine_rules,
        mapping_rules, path_rules, pipe_rules, polling_rules, real_file_rules, signal_file_rules,
        signal_rules, socket_rules, time_rules, timer_rules, transfer_rules}) {
    for (const Rule& rule : part()) all.push_back(rule);
  }
  return all;
}

}  // namespace lockstep::explore
