// The boundary with Linux. Each system call of the program's is modelled, harmless or refused,
// wherever it is made.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <type_traits>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

template <class T>
long as_argument(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

struct Call {
  long number;
  std::array<long, 6> arguments;

  template <class T>
  [[nodiscard]] T get(std::size_t index) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(arguments[index]);
    } else {
      return static_cast<T>(arguments[index]);
    }
  }
  [[nodiscard]] std::string name() const;
};

// As in Linux itself, each of these returns a result or a negated `errno`.

inline long real_call(const Call& call) {
  long result = call.number;
  const auto& with = call.arguments;
  asm volatile("mov %4, %%r10; mov %5, %%r8; mov %6, %%r9; syscall"
               : "+a"(result)
               : "D"(with[0]), "S"(with[1]), "d"(with[2]), "rm"(with[3]), "rm"(with[4]),
                 "rm"(with[5])
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return result;
}

template <class... Arguments>
long real_call(long number, Arguments... arguments) {
  return real_call({number, {as_argument(arguments)...}});
}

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

struct Rule {
  long number;
  long (*handler)(const Call&);
};
using Rules = std::vector<Rule>;

/// A handler for a call that always gives this result.
template <long Result>
long always(const Call& /*call*/) {
  return Result;
}

/// Has Linux hand us every system call that is made in `Mode::program`. A forked child must call it
/// again.
void intercept_system_calls();
/// False before Linux 5.11, and in some sandboxes.
bool sees_system_calls();

}  // namespace lockstep::explore
