// System calls that go straight to Linux.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <string>
#include <type_traits>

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

/// What the calls below have left in Linux. A copy of our memory would not have it.
struct RealEffects {
  long open_descriptors = 0;
  long files_outside_tree = 0;  ///< Open ones that are in /proc or /sys, or from before the run.
  long others = 0;

  void add(long call, long result) {
    switch (call) {
      case SYS_open:
      case SYS_memfd_create: open_descriptors += result >= 0 ? 1 : 0; break;
      case SYS_close: --open_descriptors; break;
      // These change nothing, or only a descriptor that the run has opened.
      case SYS_access:
      case SYS_fstat:
      case SYS_ftruncate:
      case SYS_getrandom:
      case SYS_getrusage:
      case SYS_lseek:
      case SYS_lstat:
      case SYS_newfstatat:
      case SYS_pread64:
      case SYS_preadv2:
      case SYS_pwrite64:
      case SYS_pwritev2:
      case SYS_readlink:
      case SYS_sendfile: break;
      default: ++others;
    }
  }
};
inline constinit RealEffects real_effects;

// As in Linux itself, each of these returns a result or a negated `errno`.

inline long real_call(const Call& call) {
  long result = call.number;
  const auto& with = call.arguments;
  asm volatile("mov %4, %%r10; mov %5, %%r8; mov %6, %%r9; syscall"
               : "+a"(result)
               : "D"(with[0]), "S"(with[1]), "d"(with[2]), "rm"(with[3]), "rm"(with[4]),
                 "rm"(with[5])
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  real_effects.add(call.number, result);
  return result;
}

template <class... Arguments>
long real_call(long number, Arguments... arguments) {
  return real_call({number, {as_argument(arguments)...}});
}

/// Opening it gives a position of its own in the same file.
inline std::string path_of_descriptor(long real) { return "/proc/self/fd/" + std::to_string(real); }

}  // namespace lockstep::explore
