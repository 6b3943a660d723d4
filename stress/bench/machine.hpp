#pragma once

#include <sched.h>

#include <filesystem>
#include <list>
#include <string>

#include "stress/bench/loads.hpp"
#include "support/child.hpp"

namespace lockstep::bench {

/// Keeps every processor busy, or this process on one, for a scope.
class MachineState {
 public:
  explicit MachineState(Machine machine) {
    sched_getaffinity(0, sizeof allowed_, &allowed_);
    // Other processes, so that their time is not counted as the pool's.
    for (int i = 0; machine == Machine::busy && i < CPU_COUNT(&allowed_); ++i)
      spinners_.emplace_back(process::Command{"sh", "-c", "while :; do :; done"},
                             process::Errors::shown);
    if (machine != Machine::one_core) return;
    std::size_t first = 0;
    while (!CPU_ISSET(first, &allowed_)) ++first;
    cpu_set_t one{};
    CPU_SET(first, &one);
    confine_every_thread(one);
  }
  MachineState(const MachineState&) = delete;
  MachineState& operator=(const MachineState&) = delete;
  ~MachineState() { confine_every_thread(allowed_); }

 private:
  /// oneTBB keeps its workers from one run to the next.
  static void confine_every_thread(const cpu_set_t& processors) {
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
      sched_setaffinity(std::stoi(thread.path().filename()), sizeof processors, &processors);
  }

  cpu_set_t allowed_{};
  std::list<process::Child> spinners_;
};

}  // namespace lockstep::bench
