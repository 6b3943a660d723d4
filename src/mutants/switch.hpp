// What the mutated copy of the library calls at each place that has a mutant.
#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <type_traits>

namespace lockstep::mutants {

inline constexpr int none = -1;
/// As the active mutant: none is on, and each notes whether it would have changed anything.
inline constexpr int survey = -2;
inline constexpr std::size_t most_mutants = 4096;

inline int active = [] {
  const char* number = std::getenv("LOCKSTEP_MUTANT");  // NOLINT(concurrency-mt-unsafe): never set
  return number != nullptr ? static_cast<int>(std::strtol(number, nullptr, 10)) : none;
}();
inline std::array<bool, most_mutants> would_differ{};

/// Call only where the mutant would make a difference.
constexpr bool is_on(int mutant) {
  if (std::is_constant_evaluated() || mutant == none) return false;
  if (active == survey) would_differ[static_cast<std::size_t>(mutant)] = true;
  return active == mutant;
}

constexpr bool force(int to_true, int to_false, bool value) {
  return value ? !is_on(to_false) : is_on(to_true);
}

// Each ordering, which its mutant makes give the other answer for equal values.
constexpr bool less(int mutant, const auto& a, const auto& b) {
  return (a < b) != (a == b && is_on(mutant));
}
constexpr bool greater(int mutant, const auto& a, const auto& b) {
  return (a > b) != (a == b && is_on(mutant));
}
constexpr bool at_least(int mutant, const auto& a, const auto& b) {
  return (a >= b) != (a == b && is_on(mutant));
}
constexpr bool at_most(int mutant, const auto& a, const auto& b) {
  return (a <= b) != (a == b && is_on(mutant));
}

}  // namespace lockstep::mutants
