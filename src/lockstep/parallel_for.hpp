#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <exception>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "lockstep/detail/task/parameter.hpp"
#include "lockstep/task_group.hpp"

namespace lockstep {
namespace detail {

/// How many integers there are from `first` up to `last`, whatever their two types.
template <std::integral First, std::integral Last>
std::uint64_t count_from(First first, Last last) {
  // The plus signs are because the comparison takes no `char` or `bool`.
  if (std::cmp_greater_equal(+first, +last)) return 0;
  const std::uint64_t count = static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first);
  if (std::cmp_less(+first, 0) && std::cmp_less_equal(count, +last))
    throw std::invalid_argument("parallel_for takes fewer than 2^64 items");
  return count;
}

template <class T, class Otherwise>
using IntegerOr = std::conditional_t<std::integral<T>, T, Otherwise>;

}  // namespace detail

/// Calls `body(i)` once for each i from `first` up to `last`, on this thread and on as many workers
/// as make up the pool's core size. If the pool takes no task, this thread does it all. After an
/// exception no more runs of items are begun, and one of the errors is thrown here.
template <class Pool, std::integral Last, class Body, class First = Last, class P = Pool::Platform>
  requires std::convertible_to<const First&, Last>
void parallel_for(const Pool& pool, const First& first, Last last, const Body& body) {
  using Index = detail::IntegerOr<std::remove_cvref_t<detail::ParameterOf<Body, Last>>, Last>;
  static_assert(
      std::invocable<const Body&, Index>,
      "Lockstep: the body of parallel_for must be callable with one index, and not be mutable");
  const auto lowest = static_cast<detail::IntegerOr<First, Last>>(first);
  const std::uint64_t items = detail::count_from(lowest, last);
  if (items == 0) return;
  const auto origin = static_cast<std::uint64_t>(lowest);
  const std::uint64_t threads = std::clamp<std::uint64_t>(pool.core_pool_size(), 1, items);
  detail::Atomic<P, std::uint64_t> next{0};

  const auto work = [&] {
    for (std::uint64_t from = next.load(); from < items; from = next.load()) {
      // Long runs first, to touch `next` seldom, and short ones last, so that threads end together.
      const std::uint64_t to = from + std::max<std::uint64_t>((items - from) / (8 * threads), 1);
      // [claim-by-cas] Two threads that read the same `next` would both run those items.
      if (!next.compare_exchange_strong(from, to)) continue;
      try {
        for (; from < to; ++from) body(static_cast<Index>(origin + from));
      } catch (...) {
        next.store(items);
        throw;
      }
    }
  };
  BasicTaskGroup<P> group(pool);
  if (detail::is_outside_of(*detail::PoolAccess::target(pool))) {
    group.run(work);
    group.wait();
    return;
  }
  for (std::uint64_t helpers = 1; helpers < threads; ++helpers) group.run(work);
  const std::exception_ptr error = detail::attempt_unless_thread_ends(work);
  const std::exception_ptr helpers_error = detail::attempt([&] { group.wait(); });
  if (error || helpers_error) std::rethrow_exception(error ? error : helpers_error);
}

}  // namespace lockstep

#endif
