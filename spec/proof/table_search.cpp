#include <fmt/format.h>

#include "check/judge/monitor.hpp"
#include "check/scenario/files.hpp"
#include "check/scenario/generator.hpp"
#include "engine/kernel/search/shrink.hpp"
#include "engine/kernel/strategies/replay.hpp"
#include "spec/proof/table_run.hpp"

namespace lockstep::proof {
namespace {

using check::Scenario;
using check::Verb;

/// The next generated scenario, from `seed` on, that has this kind of pool and only the table's
/// calls.
Scenario next_scenario(std::uint64_t& seed, table::Bits kind, bool with_faults) {
  using enum Verb;
  constexpr std::array verbs{execute,
                             execute_all,
                             resume_on,
                             schedule,
                             fixed_delay,
                             delay,
                             remove,
                             prestart,
                             shutdown,
                             shutdown_now,
                             await_termination,
                             await_termination_timed,
                             set_core,
                             set_max,
                             set_sizes,
                             set_keep_alive,
                             allow_core_timeout,
                             sleep,
                             throws,
                             throw_after,
                             end_thread,
                             wait_for_stop};
  for (;;) {
    Scenario scenario = check::generate(++seed, verbs);
    // A run of the table cannot free a task that waits for its own pool to end.
    for (check::TaskSpec& task : scenario.tasks)
      std::erase(task.actions, check::Action{await_termination});
    const bool has_faults = scenario.failing_thread_starts + scenario.failing_allocations != 0;
    if (check::kind_of(scenario.pool) == kind && has_faults == with_faults) return scenario;
  }
}

class Searcher {
 public:
  explicit Searcher(const table::Table& table)
      : table_(table), reached_{std::vector<bool>(table.rows.size())} {}

  TableSearch run(std::size_t runs, const std::vector<table::Bits>& kinds) {
    constexpr std::size_t runs_of_each = 20;
    // Those with no failing starts or allocations come first, since their reports are plainer.
    for (std::size_t n = 0; n < runs / runs_of_each; ++n) {
      const Scenario scenario = next_scenario(scenario_seed_, kinds[n % kinds.size()],
                                              /*with_faults=*/n >= runs / runs_of_each / 2);
      if (const auto outcome = sample(scenario, runs_of_each, ""))
        return shrink(scenario, *outcome);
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
      const std::size_t length = 20 * scenario.action_count();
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
  std::uint64_t seed_ = 0, scenario_seed_ = 0;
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
