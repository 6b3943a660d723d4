#pragma once

#include <cstddef>

namespace lockstep::detail {

/// Text as a template argument of a deleted overload, so that the compiler's first error quotes it.
/// Unlike a `static_assert`, such an overload leaves `requires { call; }` false.
template <std::size_t Size>
struct Sentence {
  // NOLINTBEGIN(modernize-avoid-c-arrays): compilers print only a plain array as text
  consteval Sentence(const char (&given)[Size]) {
    for (std::size_t i = 0; i < Size; ++i) text[i] = given[i];
  }
  char text[Size]{};
  // NOLINTEND(modernize-avoid-c-arrays)
};

inline constexpr Sentence not_a_task =
    "Lockstep: a task must be callable with no arguments, or with a std::stop_token";
inline constexpr Sentence wrong_arguments =
    "Lockstep: the function cannot be called with these arguments, which it gets as rvalues";
inline constexpr Sentence not_a_duration =
    "Lockstep: a time needs a unit, so give a std::chrono duration such as 5s";
inline constexpr Sentence needs_pool =
    "Lockstep: a continuation needs the pool that runs it, as in then(pool, f)";

}  // namespace lockstep::detail
