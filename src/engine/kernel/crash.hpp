// Turns a crash in a simulated thread into a failure of its run, so that it gets a token.
#pragma once

namespace lockstep::detail::kernel {

/// While one exists, fatal signals are caught. Outside a run they still do what they did before.
class CatchCrashes {
 public:
  /// `at_crash` is called in the handler, while the stack that crashed is still there.
  explicit CatchCrashes(void (*at_crash)() = nullptr);
  CatchCrashes(CatchCrashes&&) = delete;
  ~CatchCrashes();
};

/// Drops standard error for a scope. Shrinking repeats a failed `assert` hundreds of times.
class MuteErrors {
 public:
  explicit MuteErrors(bool mute);
  MuteErrors(MuteErrors&&) = delete;
  ~MuteErrors();

 private:
  int saved_ = -1;
};

/// Calls `action`. Returns 0, or the signal that cut it short with no unwinding.
int call_until_crash(void (*action)());

}  // namespace lockstep::detail::kernel
