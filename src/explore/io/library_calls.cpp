// The C library's functions for descriptors. They are faster than a signal for each system call,
// and only here is it known that a buffer is the program's own.

#include <sys/socket.h>
#include <unistd.h>

#include <climits>

#include "explore/execution/system_calls.hpp"
#include "explore/memory/races.hpp"

namespace lockstep::explore {
namespace {

/// Otherwise the program's numbers are the real ones, and its calls go to Linux unseen.
bool has_our_descriptors() { return mode == Mode::program && sees_system_calls(); }

long checked_transfer(long result, const void* buffer, std::size_t size, unsigned kind,
                      const void* caller) {
  const InMode in_runtime;
  if (result > 0)
    check_access(buffer, std::min(size, static_cast<std::size_t>(result)), kind, caller);
  return result;
}

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-macro-parentheses)
extern "C" {

// Linux has read a buffer by the time that the write is released, so that is checked first.
#define LOCKSTEP_WRITES(name, number, parameters, ...)                               \
  ssize_t name parameters {                                                          \
    if (!has_our_descriptors()) return LOCKSTEP_ORIGINAL(name)(file, __VA_ARGS__);   \
    checked_transfer(LONG_MAX, from, size, plain_read, __builtin_return_address(0)); \
    return call_as_libc(number, file, __VA_ARGS__);                                  \
  }
LOCKSTEP_WRITES(write, SYS_write, (int file, const void* from, std::size_t size), from, size)
LOCKSTEP_WRITES(pwrite, SYS_pwrite64, (int file, const void* from, std::size_t size, off_t at),
                from, size, at)
LOCKSTEP_WRITES(send, SYS_sendto, (int file, const void* from, std::size_t size, int flags), from,
                size, flags)

#define LOCKSTEP_READS(name, number, parameters, ...)                                    \
  ssize_t name parameters {                                                              \
    if (!has_our_descriptors()) return LOCKSTEP_ORIGINAL(name)(file, __VA_ARGS__);       \
    return checked_transfer(call_as_libc(number, file, __VA_ARGS__), to, size, is_write, \
                            __builtin_return_address(0));                                \
  }
LOCKSTEP_READS(read, SYS_read, (int file, void* to, std::size_t size), to, size)
LOCKSTEP_READS(pread, SYS_pread64, (int file, void* to, std::size_t size, off_t at), to, size, at)
LOCKSTEP_READS(recv, SYS_recvfrom, (int file, void* to, std::size_t size, int flags), to, size,
               flags)

// From here on, the arguments are only passed on, so one signature serves for several functions.
#define LOCKSTEP_ONE_CALL(name)                                                                  \
  long lockstep_##name(long, long, long, long) asm(#name);                                       \
  long lockstep_##name(long a, long b, long c, long d) {                                         \
    if (has_our_descriptors()) return call_as_libc(SYS_##name, a, b, c, d);                      \
    return reinterpret_cast<decltype(&lockstep_##name)>(Original<#name>::address())(a, b, c, d); \
  }
LOCKSTEP_ONE_CALL(close)
LOCKSTEP_ONE_CALL(ioctl)
LOCKSTEP_ONE_CALL(sched_setaffinity)
LOCKSTEP_ONE_CALL(timerfd_settime)

// Without our descriptors these would wait for real, reach a network or make a process.
#define LOCKSTEP_NEEDS_DISPATCH(name)                                                              \
  long lockstep_##name(long, long, long, long, long, long) asm(#name);                             \
  long lockstep_##name(long a, long b, long c, long d, long e, long f) {                           \
    if (mode == Mode::program && !sees_system_calls()) {                                           \
      mode = Mode::runtime;                                                                        \
      refuse(#name ", where Linux cannot hand us system calls,");                                  \
    }                                                                                              \
    return reinterpret_cast<decltype(&lockstep_##name)>(Original<#name>::address())(a, b, c, d, e, \
                                                                                    f);            \
  }
LOCKSTEP_NEEDS_DISPATCH(epoll_create1)
LOCKSTEP_NEEDS_DISPATCH(eventfd)
LOCKSTEP_NEEDS_DISPATCH(execv)
LOCKSTEP_NEEDS_DISPATCH(execve)
LOCKSTEP_NEEDS_DISPATCH(execvp)
LOCKSTEP_NEEDS_DISPATCH(fork)
LOCKSTEP_NEEDS_DISPATCH(pipe)
LOCKSTEP_NEEDS_DISPATCH(pipe2)
LOCKSTEP_NEEDS_DISPATCH(popen)
LOCKSTEP_NEEDS_DISPATCH(posix_spawn)
LOCKSTEP_NEEDS_DISPATCH(posix_spawnp)
LOCKSTEP_NEEDS_DISPATCH(socket)
LOCKSTEP_NEEDS_DISPATCH(socketpair)
LOCKSTEP_NEEDS_DISPATCH(system)
}
// NOLINTEND(bugprone-macro-parentheses)
