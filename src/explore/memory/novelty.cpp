#include "explore/memory/novelty.hpp"

#include <unordered_set>

#include "explore/execution/execution.hpp"
#include "explore/memory/frames.hpp"

namespace lockstep::explore {
namespace {

struct Reached {
  std::unordered_set<std::uint64_t> places, writes;
  std::size_t novelty = 0;
};

}  // namespace

void watch_code(bool is_on) {
  const InMode in_runtime;
  of_execution<Reached>() = {};
  execution.watches_code = is_on;
}

std::size_t take_novelty() { return std::exchange(of_execution<Reached>().novelty, 0); }

void note_reached(const void* code, const volatile void* address, bool writes) {
  const InMode in_runtime;
  auto& reached = of_execution<Reached>();
  // Without optimisation, every atomic and container has its accesses in the same few functions.
  const std::uint64_t place = kernel::mix(hash_of_callers(), number_of(code));
  // A ring that wraps reaches no new code, but one place writes to an address for the second time.
  const bool is_on_stack =
      number_of(address) - execution.self->stack_bottom < execution.self->stack_bytes;
  const bool writes_again = writes && !is_on_stack &&
                            !reached.writes.insert(kernel::mix(place, number_of(address))).second;
  if (reached.places.insert(place + (writes_again ? 1 : 0)).second)
    reached.novelty += writes_again ? 4 : 1;
}

}  // namespace lockstep::explore
