// A port's atomics, locks, conditions, threads and clock, as operations of the kernel.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "conform/link.hpp"
#include "engine/kernel/scheduler.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::conform {

/// One of the adapter's threads, and the kernel's thread that stands for it.
struct PortThread {
  std::string name;   ///< In the protocol.
  std::string shown;  ///< In reports, where it is the same in each run.
  bool is_worker = false;
  kernel::ThreadId id = 0;
  bool has_ended = false;
  std::string place{};  ///< Of its latest operation, as FILE:LINE.
  std::string doing{};  ///< That operation, or what it waits for in the scenario.
  Words commands{};     ///< Their verbs, outermost first.
  Words tasks{};
};

class PortPlatform {
 public:
  /// `run_thread` is the body of each thread that the port starts.
  PortPlatform(kernel::Trace* trace, std::function<void(PortThread&)> run_thread)
      : trace_(trace), run_thread_(std::move(run_thread)) {}

  std::deque<PortThread> threads;

  void start(PortThread& thread, std::function<void(PortThread&)> body);
  /// For `kernel::Setup`.
  static std::uint64_t place_of_step(const kernel::Context& thread);

  /// Takes the step of a line `ask THREAD PLACE OPERATION...`, and returns the answer.
  std::string perform(PortThread& thread, const Words& line);
  /// For the lines `unlock THREAD LOCK` and `saw THREAD TEXT...`.
  void hear(const Words& line);

  [[nodiscard]] bool any_lock_is_held() const;
  /// Adds a row to the trace, if there is one.
  void log(std::string text, const std::string& place = "") const;

 private:
  std::string wait(PortThread& thread, const Words& line);
  std::string spawn(const Words& line);
  void lock(const std::string& name);

  kernel::Trace* const trace_;
  const std::function<void(PortThread&)> run_thread_;
  std::map<std::string, kernel::Cell> cells_;
  std::size_t workers_ = 0;
};

}  // namespace lockstep::conform
