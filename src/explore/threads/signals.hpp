// Signals within the program. Its handlers and masks are ours to keep: Linux never hears of them.
#pragma once

#include <csignal>

#include "explore/execution/steps.hpp"

namespace lockstep::explore {

/// Notes the handlers that the libraries' constructors have set. Call before setting our own.
void prepare_signals();

/// To this thread, which handles it at once unless it is blocked.
void raise_here(int signal);
/// To whichever thread takes it. It is no step.
void raise_in_process(int signal);

/// A bit for each signal that is pending for this thread or its process.
std::uint64_t pending_here();
/// Takes the lowest of those in `among`.
siginfo_t take_signal(std::uint64_t among);
/// For a scope, this thread blocks `mask`, unless that is null.
class SignalMask {
 public:
  explicit SignalMask(const std::uint64_t* mask);
  SignalMask(SignalMask&&) = delete;
  ~SignalMask() { execution.self->blocked_signals = before_; }

 private:
  std::uint64_t before_ = execution.self->blocked_signals;
};

/// Call after the handlers for crashes are set. A program's own handler then gets a fault first,
/// unless it is a test framework's, which would only hide where the crash was.
void offer_faults_to_program();
/// The one that ended the latest run in a crash.
int fatal_signal();

}  // namespace lockstep::explore
