// Two scenarios in three draw their own few kinds of action and setting, and leave the others out:
// a race usually needs several actions of the same kinds. The third is an *even mix*, in which
// every kind is as likely as any other, so that rare ones meet too.
#include "check/scenario/generator.hpp"

#include <rapidcheck/Gen.h>
#include <rapidcheck/Random.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>
#include <functional>
#include <initializer_list>

namespace lockstep::check {
namespace {

constexpr std::size_t most_tasks = 7;

class Builder {
 public:
  explicit Builder(const rc::Random& random, std::span<const Verb> only = {})
      : random_(random), only_(only) {}

  Scenario build() {
    is_even_mix_ = only_.empty() && chance(33);
    scenario_.gates = {"g", "h"};
    is_even_mix_ ? draw_even_mix() : draw_few_kinds();
    aim_references();
    scenario_.pool.plain_queue =
        chance(25) && !scenario_.pool.priority_queue && !scenario_.pool.scheduled;
    scenario_.pool.on_start_throws = chance(40) && scenario_.failing_thread_starts > 0;
    if (setting_is_on(8)) scenario_.failing_allocations = one_of({1, 1, 2, 3});
    return tidy(scenario_, /*rename=*/true);
  }

 private:
  void draw_even_mix() {
    std::array<Verb, 5> drawn{};
    for (Verb& verb : drawn) verb = static_cast<Verb>(below(verbs.size()));
    draw_pool(/*needs_timers=*/std::ranges::any_of(drawn, needs_scheduled_pool));
    scenario_.clients.resize(one_of({1, 2, 2, 3}));
    // So that there is a future for an action to name, and a task for it to be in.
    scenario_.clients[0].push_back(draw_operands(Verb::submit));
    for (const Verb verb : drawn) {
      const std::size_t clients = scenario_.clients.size();
      const bool is_in_task = info(verb).task_only || chance(50);
      const std::size_t script =
          is_in_task ? clients + below(scenario_.tasks.size()) : below(clients);
      const Action action = draw_operands(verb);
      scenario_.script(script).push_back(action);
    }
    std::erase_if(scenario_.clients, std::mem_fn(&Actions::empty));
  }

  void draw_few_kinds() {
    draw_pool(/*needs_timers=*/false);
    for (std::size_t i = 0; i < verbs.size(); ++i) {
      if (chance(percent_for(static_cast<Verb>(i)))) mix_.push_back(static_cast<Verb>(i));
    }
    const auto needs_future = [](Verb verb) {
      return verb != Verb::remove && !Action{verb}.referred().empty();
    };
    if (std::ranges::any_of(mix_, needs_future) && chance(60)) mix_.push_back(Verb::submit);
    const std::uint32_t longest = one_of({2, 2, 3, 3, 4});
    scenario_.clients.resize(one_of({1, 2, 2, 2, 2, 3, 3, 3, 4}));
    for (Actions& actions : scenario_.clients)
      actions = draw_actions(1 + below(longest), &Weights::in_client);

    const std::uint32_t percent_with_body = one_of({0, 40, 70, 100});
    // NOLINTNEXTLINE(modernize-loop-convert): a body may add tasks
    for (std::size_t task = 0; task < scenario_.tasks.size(); ++task) {
      if (!chance(percent_with_body)) continue;
      Actions body = draw_actions(one_of({1, 1, 1, 2}), &Weights::in_task);
      scenario_.tasks[task].actions = std::move(body);
    }
  }

  std::uint32_t below(std::size_t bound) {
    return static_cast<std::uint32_t>(random_.next() % bound);
  }
  bool chance(std::uint32_t percent) { return below(100) < percent; }
  bool setting_is_on(std::uint32_t percent) { return chance(is_even_mix_ ? 30 : percent); }
  std::uint32_t one_of(std::initializer_list<std::uint32_t> values) {
    return values.begin()[below(values.size())];
  }

  [[nodiscard]] std::uint32_t percent_for(Verb verb) const {
    if (!only_.empty() && std::ranges::count(only_, verb) == 0) return 0;
    if (verb == Verb::priority && scenario_.pool.priority_queue) return 100;
    if (!scenario_.pool.scheduled) return info(verb).weights.percent;
    // A cancelled timer that is queued again shows only if it stays there, behind a long task.
    if (is_periodic(verb) || verb == Verb::cancel || verb == Verb::wait_for_stop) return 55;
    if (verb == Verb::with_timeout) return 15;
    return verb == Verb::schedule || verb == Verb::delay ? 80 : info(verb).weights.percent;
  }

  void draw_pool(bool needs_timers) {
    PoolSpec& pool = scenario_.pool;
    pool.max = one_of({1, 1, 1, 2, 2, 2, 3});
    pool.core = below(pool.max + 1);
    pool.scheduled = needs_timers || chance(is_even_mix_ ? 20 : 12);
    if (pool.scheduled) {
      pool.periodic_after_shutdown = chance(40);
      pool.drop_delayed_at_shutdown = chance(40);
    } else {
      if (chance(is_even_mix_ ? 70 : 50)) pool.queue = one_of({0, 0, 1, 1, 2});
      pool.grow_before_queueing = setting_is_on(17);
      pool.priority_queue = setting_is_on(9) && pool.queue != 0U;
    }
    pool.keep_alive_ms = one_of({10, 10, 10, 0});
    if (is_even_mix_ || chance(pool.queue ? 60 : 25))
      pool.rejection = static_cast<Policy>(below(policy_names.size()));
    if (pool.rejection == Policy::block && chance(40)) pool.block_timeout_ms = 10;
    pool.allow_core_timeout = setting_is_on(pool.scheduled ? 30 : 12) && pool.keep_alive_ms > 0;
    pool.terminated_throws = setting_is_on(3);
    if (chance(25)) scenario_.failing_thread_starts = one_of({1, 1, 2, 3});
    pool.remove_on_cancel = setting_is_on(20);
    pool.idle_spin = setting_is_on(8);
    pool.decorated = setting_is_on(5);
  }

  Actions draw_actions(std::uint32_t count, std::uint32_t Weights::* weight) {
    std::uint32_t total = 0;
    for (const Verb verb : mix_) total += info(verb).weights.*weight;
    Actions actions;
    for (; count > 0; --count) {
      const Verb* drawn = mix_.data();
      for (std::uint32_t at = below(total); at >= info(*drawn).weights.*weight; ++drawn)
        at -= info(*drawn).weights.*weight;
      const bool starts_task = !Action{*drawn}.started().empty();
      if (!starts_task || scenario_.tasks.size() < most_tasks)
        actions.push_back(draw_operands(*drawn));
    }
    return actions;
  }

  Action draw_operands(Verb verb) {
    switch (info(verb).operand) {
      case Operand::new_task: return {verb, new_task(verb)};
      case Operand::two_new_tasks: return {verb, new_task(verb), new_task(verb)};
      case Operand::future_and_new_task: return {verb, 0, new_task(verb)};
      case Operand::gate: return {verb, one_of({0, 0, 1})};
      case Operand::size: return {verb, below(4)};
      case Operand::number: return {verb, one_of({1, 10, 20})};
      case Operand::flag: return {verb, one_of({0, 1, 1})};
      default: return {verb};
    }
  }

  std::uint32_t new_task(Verb verb) {
    const auto task = static_cast<std::uint32_t>(scenario_.tasks.size());
    scenario_.tasks.emplace_back();
    starts_.push_back(verb);
    return task;
  }

  /// Points `get`, `cancel` and the like at a task. `tidy` drops those that have none to suit them.
  void aim_references() {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (Action& action : scenario_.script(i)) {
        if (action.referred().empty()) continue;
        // A continuation follows an earlier task, so that none waits for itself.
        const std::size_t end = action.started().empty() ? starts_.size() : action.second;
        std::vector<std::uint32_t> suitable;
        for (std::uint32_t task = 0; task < end; ++task) {
          if (can_refer(action.verb, starts_[task])) suitable.push_back(task);
        }
        const auto draw = [&] {
          return suitable.empty() ? std::uint32_t(starts_.size())
                                  : suitable[below(suitable.size())];
        };
        action.first = draw();
        if (action.referred().size() == 2) action.second = draw();
      }
    }
  }

  rc::Random random_;
  std::span<const Verb> only_;
  Scenario scenario_;
  bool is_even_mix_ = false;
  std::vector<Verb> mix_;
  std::vector<Verb> starts_;  ///< By task.
};

}  // namespace

rc::Gen<Scenario> scenarios() {
  return [](const rc::Random& random, int size) {
    Scenario grown = Builder(random).build();
    // At the nominal size it stays whole.
    rc::Random cuts = rc::Random(random).split();
    while (size < rc::kNominalSize && std::cmp_greater(grown.action_count(), 2 + (size / 4))) {
      std::vector<Scenario> simpler = smaller(grown);
      if (simpler.empty()) break;
      grown = std::move(simpler[cuts.next() % simpler.size()]);
    }
    return rc::shrinkable::shrinkRecur(std::move(grown), [](const Scenario& scenario) {
      return rc::seq::fromContainer(smaller(scenario));
    });
  };
}

Scenario generate(std::uint64_t seed, std::span<const Verb> only) {
  return Builder(rc::Random(seed), only).build();
}

}  // namespace lockstep::check
