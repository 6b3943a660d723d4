#include <fmt/format.h>

#include "check/scenario/files.hpp"
#include "check/scenario/generator.hpp"
#include "engine/kernel/search/shrink.hpp"
#include "engine/kernel/strategies/replay.hpp"
#include "spec/proof/table_run.hpp"

namespace lockstep::proof {
namespace {

using check::Scenario;
using check::Verb;

class SmallScenario {
 public:
  SmallScenario(std::uint64_t seed, table::Bits kind, bool with_faults) : random_(seed) {
    check::PoolSpec& pool = scenario.pool;
    pool.max = 1 + below(2);
    pool.core = below(pool.max + 1);
    pool.keep_alive_ms = 2;
    pool.allow_core_timeout = random_.one_in(4);
    pool.grow_before_queueing = (kind & table::grows_first) != 0;
    pool.scheduled = (kind & table::scheduled) != 0;
    pool.periodic_after_shutdown = pool.scheduled && random_.one_in(2);
    if (!pool.scheduled && !random_.one_in(3)) pool.queue = below(2);
    if (pool.queue && random_.one_in(2)) pool.rejection = check::Policy::block;
    if (pool.rejection == check::Policy::block && random_.one_in(4)) pool.block_timeout_ms = 1;
    if (random_.one_in(12)) pool.rejection = check::Policy::discard_oldest;
    if (with_faults) scenario.failing_thread_starts = 1 + below(2);
    pool.on_start_throws = with_faults && random_.one_in(2);
    if (with_faults && random_.one_in(3)) scenario.failing_allocations = 1;

    // A race usually needs several steps of the same few kinds.
    constexpr std::array rare{Verb::prestart,
                              Verb::remove,
                              Verb::set_core,
                              Verb::set_max,
                              Verb::set_sizes,
                              Verb::set_keep_alive,
                              Verb::allow_core_timeout,
                              Verb::execute_all,
                              Verb::resume_on,
                              Verb::await_termination,
                              Verb::await_termination_timed,
                              Verb::sleep};
    const Verb other = rare[below(rare.size())];
    const std::array verbs{Verb::execute,
                           pool.scheduled ? Verb::schedule : Verb::execute,
                           pool.scheduled ? Verb::schedule : Verb::execute,
                           pool.scheduled ? Verb::fixed_delay : Verb::execute,
                           other,
                           other,
                           Verb::shutdown,
                           random_.one_in(2) ? Verb::shutdown_now : Verb::execute};
    scenario.clients.resize(1 + below(3));
    for (check::Steps& steps : scenario.clients) {
      for (std::uint32_t left = 1 + below(3); left > 0; --left)
        add_step(verbs[below(verbs.size())], steps);
    }
  }

  Scenario scenario;

 private:
  std::uint32_t below(std::size_t bound) { return std::uint32_t(random_.below(bound)); }

  void add_step(Verb verb, check::Steps& steps) {
    switch (info(verb).operand) {
      case check::Operand::none: return steps.push_back({verb});
      case check::Operand::new_task: return steps.push_back({verb, add_task(is_timer(verb))});
      case check::Operand::two_new_tasks:
        return steps.push_back({verb, add_task(false), add_task(false)});
      case check::Operand::task:
        if (!scenario.tasks.empty()) steps.push_back({verb, below(scenario.tasks.size())});
        return;
      default: steps.push_back({verb, below(3)});
    }
  }

  std::uint32_t add_task(bool is_timer) {
    const auto number = static_cast<std::uint32_t>(scenario.tasks.size());
    scenario.tasks.push_back({std::string(1, static_cast<char>('a' + number))});
    check::Steps steps;
    if (is_timer) steps.push_back({Verb::delay, below(4)});
    constexpr std::array verbs{Verb::throws, Verb::throw_after, Verb::end_thread,
                               Verb::wait_for_stop, Verb::execute};
    const Verb verb = verbs[below(verbs.size())];
    // Each run of a periodic task would give the pool the same task.
    if (random_.one_in(2) && (verb != Verb::execute || !is_timer)) add_step(verb, steps);
    scenario.tasks[number].steps = std::move(steps);
    return number;
  }

  kernel::Random random_;
};

class Searcher {
 public:
  explicit Searcher(const table::Table& table)
      : table_(table), reached_{std::vector<bool>(table.rows.size())} {}

  TableSearch run(std::size_t runs, const std::vector<table::Bits>& kinds) {
    constexpr std::size_t runs_of_each = 20;
    // Those with no failing starts or allocations come first, since their reports are plainer.
    for (std::size_t n = 0; n < runs / runs_of_each; ++n) {
      const SmallScenario small(n, kinds[n % kinds.size()],
                                /*with_faults=*/n >= runs / runs_of_each / 2);
      if (const auto outcome = sample(small.scenario, runs_of_each, ""))
        return shrink(small.scenario, *outcome);
    }
    return {"", "", reached_};
  }

  TableSearch run(std::size_t runs, const Scenario& scenario) {
    if (const auto outcome = sample(scenario, runs, "")) return shrink(scenario, *outcome);
    return {"", "", reached_};
  }

 private:
  kernel::Program program(const Scenario& scenario, kernel::Trace* trace = nullptr) {
    return [this, &scenario, trace](kernel::Strategy& strategy) {
      return run_table(table_, scenario, strategy, reached_, trace);
    };
  }

  std::optional<kernel::Outcome> sample(const Scenario& scenario, std::size_t runs,
                                        const std::string& promise) {
    for (; runs > 0; --runs) {
      const std::size_t length = 20 * scenario.step_count();
      auto outcome = program(scenario)(*make_sampler(kernel::Sampling::blend, ++seed_, length + 1));
      if (outcome.failure && (promise.empty() || outcome.failure->kind == promise)) return outcome;
    }
    return std::nullopt;
  }

  TableSearch shrink(Scenario scenario, kernel::Outcome outcome) {
    const std::string promise = outcome.failure.value_or(kernel::Failure{}).kind;
    for (bool shrank = true; std::exchange(shrank, false);) {
      for (const Scenario& candidate : check::smaller(scenario)) {
        const auto again = sample(candidate, 1000, promise);
        if (!again) continue;
        scenario = check::tidy(candidate, /*rename=*/true);
        outcome = *again;
        shrank = true;
        break;
      }
    }
    kernel::Replay replay(shrink_schedule(program(scenario), outcome).exact.schedule);
    kernel::Trace trace;
    const auto failure = program(scenario, &trace)(replay).failure.value_or(kernel::Failure{});
    return {promise,
            fmt::format("This run breaks {}: {}.\n\n{}\n\n{}", promise, failure.message,
                        to_json(scenario), trace.text(trace.digest(), 80)),
            reached_};
  }

  const table::Table& table_;
  Reached reached_;
  std::uint64_t seed_ = 0;
};

}  // namespace

TableSearch search_table(const table::Table& table, std::size_t runs,
                         const std::vector<table::Bits>& kinds) {
  return Searcher(table).run(runs, kinds);
}

TableSearch search_table(const table::Table& table, std::size_t runs, const Scenario& scenario) {
  return Searcher(table).run(runs, scenario);
}

}  // namespace lockstep::proof
