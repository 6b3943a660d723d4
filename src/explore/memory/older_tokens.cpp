#include "explore/memory/older_tokens.hpp"

#include <map>

#include "explore/memory/total_order.hpp"

namespace lockstep::explore {
namespace {

struct OlderRules {
  View of_fences;
  std::size_t step_of_fence = 0;
  /// By reader and writer: the latest store that was read without acquiring from it.
  std::map<std::pair<ThreadId, ThreadId>, std::size_t> heard;
};

bool was_seen_by(const Store& store, const View& view) {
  return store.is_seen_by(view) ||
         (store.seq_cst_step != 0 && store.seq_cst_step < view.last_fence);
}

bool seq_cst_load_may_miss(Location& location, std::size_t age) {
  auto& rules = of_execution<OlderRules>();
  auto& log = of_execution<AccessLog>();
  const Store& store = location.at(age);
  if (was_seen_by(store, rules.of_fences)) return false;
  if (store.seq_cst_step == 0) return true;
  const bool could_differ = store.order.is_seq_cst()
                                ? rules.heard[{execution.self->id, store.writer}] > store.logged_as
                                : scheduler().is_systematic();
  if (!execution.options->has_rare_reorderings || !could_differ || store.logged_as < log.first() ||
      store.seq_cst_step < rules.step_of_fence)
    return false;
  log.add(&location, rank_of(location.at(age + 1)) + above_for_trial,
          {.reads = true, .is_seq_cst = true});
  const bool keeps_order = keeps_total_order(log, store.logged_as);
  log.remove_last();
  return keeps_order;
}

}  // namespace

std::size_t pick_age_for_older_token(Location& location, bool is_seq_cst) {
  constexpr std::size_t most_kept = 6;
  std::size_t missed = 0;
  for (; !location.is_mixed() && missed + 1 < std::min(location.kept(), most_kept); ++missed) {
    const Store& store = location.at(missed);
    if (was_seen_by(store, execution.self->view) || store.made_at < scheduler().time()) break;
    if (is_seq_cst && !seq_cst_load_may_miss(location, missed)) break;
  }
  return scheduler().pick(missed + 1);
}

void note_use_for_older_token(Store& store, MemoryOrder order, bool reads) {
  if (order.is_seq_cst() && store.seq_cst_step == 0) store.seq_cst_step = execution.steps;
  if (!reads || (store.order.releases() && order.acquires())) return;
  std::size_t& heard = of_execution<OlderRules>().heard[{execution.self->id, store.writer}];
  heard = std::max(heard, store.logged_as);
}

void note_fence_for_older_token() {
  auto& rules = of_execution<OlderRules>();
  execution.self->view.join(rules.of_fences, /*only_visibility=*/true);
  rules.of_fences.join(execution.self->view);
  rules.step_of_fence = execution.steps;
}

}  // namespace lockstep::explore
