// Whether the program's code is running or ours, and the way to the functions that ours hide.
#pragma once

#include <algorithm>
#include <array>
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
/// Set if that was our choice, which a thread would show to be wrong.
inline constinit bool refuses_threads = false;

/// Whether the program has a test framework that we know.
inline constinit bool has_framework = false;

/// Put one at the top of each function that the program calls, so that our own allocations,
/// accesses and system calls are not taken for the program's.
class InMode {
 public:
  explicit InMode(Mode inner = Mode::runtime) { mode = inner; }
  InMode(InMode&&) = delete;
  ~InMode() { mode = outer_; }

 private:
  Mode outer_ = mode;
};

/// The definition that ours hides.
void* next_symbol(const char* name);

template <std::size_t Size>
struct SymbolName {
  consteval SymbolName(const char (&name)[Size]) {  // NOLINT(modernize-avoid-c-arrays): a literal
    std::copy_n(name, Size, text.begin());
  }
  std::array<char, Size> text{};
};

/// Each is looked up before the first run too, since in a run another thread may hold the loader's
/// lock.
template <SymbolName Name>
class Original {
 public:
  static void* address() {
    static_cast<void>(&early);
    return found != nullptr ? found : found = next_symbol(Name.text.data());
  }

 private:
  static inline constinit void* found = nullptr;
  static inline const void* const early = address();
};

#define LOCKSTEP_ORIGINAL(function) \
  (reinterpret_cast<decltype(&(function))>(::lockstep::explore::Original<#function>::address()))

inline std::uintptr_t number_of(const volatile void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

}  // namespace lockstep::explore
