// Signals within the program. Its handlers and masks are ours to keep: Linux never hears of them.
#pragma once

#include <csignal>

#include "explore/execution/steps.hpp"

namespace lockstep::explore {

/// Notes the handlers that the libraries' constructors have set. Call before setting our own.
void prepare_signals();

/// To this thread, which handles it at once unless it is blocked.
void raise_here(int signal);
/// To whichever thread takes it, if there is no `target`. It is no step.
void raise_in_process(Process& process, const siginfo_t& about, Thread* target = nullptr);
/// Call when this thread blocks signals or ends, since it may have been woken to take one.
void pass_signals_on();
/// For `target`, or for this process if that is null.
bool is_pending(Thread* target, int signal, sigval value);
bool would_end_process(int signal);
/// Whether they stay until it waits for them.
bool keeps_ended_children(Process& parent);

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

}  // namespace lockstep::explore
