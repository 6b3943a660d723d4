#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <exception>
#include <type_traits>

#include "lockstep/task_group.hpp"

namespace lockstep {

/// Calls `body(i)` once for each i from `first` up to `last`, on this thread and on as many workers
/// as make up the pool's core size. If the pool takes no task, this thread does it all. After an
/// exception no more runs of items are begun, and one of the errors is thrown here.
template <detail::Platform P, class Queue, std::integral Last, class Body>
void parallel_for(const BasicThreadPoolExecutor<P, Queue>& pool, std::type_identity_t<Last> first,
                  Last last, const Body& body) {
  if (first >= last) return;
  // Unsigned, so that the distance between any two values fits.
  const auto origin = static_cast<std::uint64_t>(first);
  const std::uint64_t items = static_cast<std::uint64_t>(last) - origin;
  const std::uint64_t threads = std::clamp<std::uint64_t>(pool.core_pool_size(), 1, items);
  detail::Atomic<P, std::uint64_t> next{0};

  const auto work = [&] {
    for (std::uint64_t from = next.load(); from < items; from = next.load()) {
      // Long runs first, to touch `next` seldom, and short ones last, so that threads end together.
      const std::uint64_t to = from + std::max<std::uint64_t>((items - from) / (8 * threads), 1);
      // [claim-by-cas] Two threads that read the same `next` would both run those items.
      if (!next.compare_exchange_strong(from, to)) continue;
      try {
        for (; from < to; ++from) body(static_cast<Last>(origin + from));
      } catch (...) {
        next.store(items);
        throw;
      }
    }
  };
  BasicTaskGroup<P> group(pool);
  for (std::uint64_t helpers = 1; helpers < threads; ++helpers) group.run(work);
  const std::exception_ptr error = detail::attempt_unless_thread_ends(work);
  const std::exception_ptr helpers_error = detail::attempt([&] { group.wait(); });
  if (error || helpers_error) std::rethrow_exception(error ? error : helpers_error);
}

}  // namespace lockstep

#endif
