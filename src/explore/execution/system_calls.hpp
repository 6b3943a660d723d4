// The boundary with Linux. Each system call of the program's is modelled, harmless or refused,
// wherever it is made.
#pragma once

#include <cerrno>

#include "explore/execution/execution.hpp"
#include "explore/host/real_call.hpp"

namespace lockstep::explore {

/// What the program gets. It is called from the signal handler and from the functions that we
/// replace, which are the faster way in.
long perform(const Call& call);

/// For a function of the C library that is one system call: it sets `errno` and gives -1.
template <class... Arguments>
long call_as_libc(long number, Arguments... arguments) {
  const Call call{number, {as_argument(arguments)...}};
  const long result = mode == Mode::program ? (InMode(), perform(call)) : real_call(call);
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

/// Has Linux hand us every system call that is made in `Mode::program`.
void intercept_system_calls();
/// False before Linux 5.11, and in some sandboxes.
bool sees_system_calls();

}  // namespace lockstep::explore
