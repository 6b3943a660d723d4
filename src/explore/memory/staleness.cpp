#include "explore/memory/staleness.hpp"

#include "explore/memory/machine_code.hpp"
#include "explore/memory/older_tokens.hpp"
#include "explore/memory/running_order.hpp"
#include "explore/memory/total_order.hpp"

namespace lockstep::explore {
namespace {

/// The places that one access may take.
class Places {
 public:
  Places(Location& location, const UseAfter& use_after)
      : location_(location), use_after_(use_after) {}

  bool is_allowed(std::size_t age) {
    const AtomicUse use = use_after_(location_.at(age));
    if (is_in_vain_ || (use.writes && location_.at(age - 1).is_update)) return false;
    std::size_t first = SIZE_MAX;
    Instant earliest = kernel::never;
    for (std::size_t missed = 0; missed < age; ++missed) {
      first = std::min(first, location_.at(missed).logged_as);
      earliest = std::min(earliest, location_.at(missed).made_at);
    }
    // Without a cycle, the access might as well have run earlier. A weak load of a new store need
    // not have, which finds faults sooner. With the others, a report would only be harder to read,
    // or would have a thread wake before its time.
    const bool is_weak_load = !use.is_seq_cst && !use_after_(location_.at(0)).writes && !use.writes;
    const bool needs_cycle = !is_weak_load || earliest < scheduler().time();
    const bool needs_total_order = use.is_seq_cst || execution.self->view.last_fence != 0;
    const kernel::FixedOrder* const fixed = scheduler().fixed_order();
    if (!needs_cycle && !needs_total_order && fixed == nullptr) return true;
    if (first < log_.first()) return false;

    log_.add(&location_, rank_of(location_.at(age)) + above_for_trial, use);
    const bool is_needed = (fixed == nullptr || is_chosen_order(log_, first, *fixed)) &&
                           (!needs_cycle || closes_a_cycle(log_, first));
    const bool is_possible = is_needed && (!needs_total_order || keeps_total_order(log_, first)) &&
                             (!use.was_declared_to_write || stands_for_failed_swap());
    log_.remove_last();
    // An exhaustive search asks for each age in turn. What does not lead to this one leads to no
    // older.
    is_in_vain_ = fixed != nullptr && !is_needed && !location_.has_had_stale_access &&
                  is_weak_load && !needs_cycle;
    return is_possible;
  }

 private:
  Location& location_;
  const UseAfter& use_after_;
  AccessLog& log_ = of_execution<AccessLog>();
  bool is_in_vain_ = false;
};

std::size_t stores_it_may_miss(Location& location) {
  const bool has_doubts = (execution.options->precautions & doubts_stale_loads) != 0;
  std::size_t missed = 0;
  for (; missed + 1 < location.kept(); ++missed) {
    const Store& store = location.at(missed);
    if (store.is_seen_by(execution.self->view)) break;
    if (has_doubts && store.runs_of_prebuilt_code != runs_of_prebuilt_code()) {
      execution.left_out_stale_load = true;
      break;
    }
  }
  return missed;
}

}  // namespace

std::size_t pick_age(Location& location, const UseAfter& use_after, bool is_seq_cst) {
  if (!execution.options->has_newest_rules) return pick_age_for_older_token(location, is_seq_cst);
  // A cycle of sequentially consistent accesses would break their total order.
  if (is_seq_cst && of_execution<AccessLog>().last_weak < location.at(0).logged_as) return 0;
  std::size_t oldest = stores_it_may_miss(location);
  while (oldest > 0 && location.at(oldest - 1).is_update && use_after(location.at(oldest)).writes)
    --oldest;
  Places places(location, use_after);
  const std::size_t age = scheduler().pick_allowed(
      oldest + 1, [&places](std::size_t option) { return places.is_allowed(option); });
  if (age != 0 && has_prebuilt_code()) execution.has_doubtful_load = true;
  return age;
}

bool stands_for_failed_swap() {
  const kernel::FixedOrder* const fixed = scheduler().fixed_order();
  return fixed == nullptr || is_chosen_order_of_reads(of_execution<AccessLog>(), *fixed);
}

}  // namespace lockstep::explore
