// What the mutated copy of the library calls at each place that has a mutant.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <span>
#include <type_traits>
#include <utility>

namespace lockstep::mutants {

inline constexpr int none = -1;
/// As the active mutant: none is on, and each notes whether it would have changed anything.
inline constexpr int survey = -2;
inline constexpr std::size_t most_mutants = 4096;

inline int active = [] {
  const char* number = std::getenv("LOCKSTEP_MUTANT");  // NOLINT(concurrency-mt-unsafe): never set
  return number != nullptr ? static_cast<int>(std::strtol(number, nullptr, 10)) : none;
}();
/// Shared, so that what a test does in a forked child counts. Not a static, since the search of
/// every path allows no change to one.
inline const std::span<bool, most_mutants> would_differ(
    static_cast<bool*>(mmap(nullptr, most_mutants, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
    most_mutants);

/// Call only where the mutant would make a difference.
__attribute__((no_sanitize("thread"))) constexpr bool is_on(int mutant) {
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

/// An atomic whose update its mutant makes a load and a store, or a condition whose `notify_all`
/// it makes wake only one waiter.
template <class Object>
struct Weakened {
  int mutant;
  Object& object;

  bool compare_exchange_strong(auto& expected, auto desired) const {
    if (!is_on(mutant)) return object.compare_exchange_strong(expected, desired);
    const auto seen = object.load();
    if (seen == expected) object.store(desired);
    return std::exchange(expected, seen) == seen;
  }
  auto exchange(auto value, auto... order) const {
    return is_on(mutant) ? update([&](auto) { return value; }) : object.exchange(value, order...);
  }
  auto fetch_add(auto amount, auto... order) const {
    return is_on(mutant) ? update([&](auto seen) { return seen + amount; })
                         : object.fetch_add(amount, order...);
  }
  auto fetch_sub(auto amount, auto... order) const {
    return is_on(mutant) ? update([&](auto seen) { return seen - amount; })
                         : object.fetch_sub(amount, order...);
  }
  void notify_all() const { is_on(mutant) ? object.notify_one() : object.notify_all(); }

  auto update(auto change) const {
    const auto seen = object.load();
    object.store(change(seen));
    return seen;
  }
};

template <class Object>
Weakened<Object> weakened(int mutant, Object& object) {
  return {mutant, object};
}

}  // namespace lockstep::mutants
