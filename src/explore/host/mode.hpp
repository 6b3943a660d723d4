// Whether the program's code is running or ours, and the way to the functions that ours hide.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::explore {

/// Whose code is running. Linux reads this byte at each system call, and the first two values are
/// its own for "let it pass" and "hand it to us".
enum class Mode : std::uint8_t {
  runtime,
  program,
  start_up,  ///< The shared libraries' constructors, before the first run.
};
/// Hidden, as `execution` is, so that the hooks read it without first loading its address.
[[gnu::visibility("hidden")]] inline constinit volatile Mode mode = Mode::start_up;

/// Set if the program runs once, for real. The mode is then `runtime` throughout.
inline constinit bool is_native = false;

/// Whether the program has a test framework that we know.
inline constinit bool has_framework = false;

/// While it is not 0, the program's code is traced. See memory/instruction_trace.hpp.
inline constinit volatile std::size_t instructions_to_trace = 0;
/// In the flags register.
inline constexpr long long trap_flag = 0x100;

[[gnu::noinline]] inline void trace_from_here() {
  // Below the red zone, in which the compiler may keep values.
  asm volatile("sub $128, %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
               :
               : "i"(trap_flag)
               : "cc", "memory");
}

inline void stop_tracing() { instructions_to_trace = 0; }

inline void set_mode(Mode next) {
  mode = next;
  if (instructions_to_trace != 0 && next == Mode::program) [[unlikely]]
    trace_from_here();
}

/// Put one at the top of each function that the program calls, so that our own allocations,
/// accesses and system calls are not taken for the program's.
class InMode {
 public:
  explicit InMode(Mode inner = Mode::runtime) { set_mode(inner); }
  InMode(InMode&&) = delete;
  ~InMode() { set_mode(outer_); }

 private:
  Mode outer_ = mode;
};

/// The definition that ours hides.
void* next_symbol(const char* name);

#define LOCKSTEP_ORIGINAL(function)                                            \
  ([] {                                                                        \
    static constinit void* found = nullptr;                                    \
    if (found == nullptr) found = ::lockstep::explore::next_symbol(#function); \
    return reinterpret_cast<decltype(&(function))>(found);                     \
  }())

inline std::uintptr_t number_of(const volatile void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

}  // namespace lockstep::explore
