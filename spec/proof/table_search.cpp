#include <fmt/format.h>

#include "kernel/search/shrink.hpp"
#include "kernel/strategies/replay.hpp"
#include "scenario/files.hpp"
#include "scenario/generator.hpp"
#include "spec/proof/table_run.hpp"

namespace lockstep::proof {
namespace {

using check::Scenario;
using check::Verb;

Scenario small_scenario(std::uint64_t seed, bool with_faults) {
  kernel::Random random(seed);
  const auto below = [&](std::size_t bound) { return std::uint32_t(random.below(bound)); };
  Scenario scenario;
  check::PoolSpec& pool = scenario.pool;
  pool.max = 1 + below(2);
  pool.core = below(pool.max + 1);
  if (random.one_in(2)) pool.queue = below(2);
  pool.allow_core_timeout = random.one_in(4);
  if (random.one_in(4)) pool.rejection = check::Policy::discard_oldest;
  if (with_faults) scenario.failing_thread_starts = 1 + below(2);
  if (with_faults && random.one_in(4)) scenario.failing_allocations = 1;

  scenario.clients.resize(1 + below(3));
  for (check::Steps& steps : scenario.clients) {
    for (std::uint32_t left = 1 + below(3); left > 0; --left) {
      constexpr std::array others{Verb::shutdown, Verb::shutdown, Verb::shutdown_now,
                                  Verb::prestart, Verb::remove};
      const Verb verb = random.below(5) < 3 ? Verb::execute : others[below(others.size())];
      const auto tasks = static_cast<std::uint32_t>(scenario.tasks.size());
      if (verb == Verb::remove && tasks == 0) continue;
      steps.push_back({verb, verb == Verb::execute  ? tasks
                             : verb == Verb::remove ? below(tasks)
                                                    : 0});
      if (verb != Verb::execute) continue;
      scenario.tasks.push_back({std::string(1, static_cast<char>('a' + tasks))});
      if (random.one_in(4))
        scenario.tasks.back().steps = {{random.one_in(3) ? Verb::end_thread : Verb::throws}};
    }
  }
  return scenario;
}

class Searcher {
 public:
  explicit Searcher(const table::Table& table) : table_(table), taken_(table.rows.size()) {}

  TableSearch run(std::size_t runs) {
    constexpr std::size_t runs_of_each = 20;
    for (std::size_t n = 0; n < runs / runs_of_each; ++n) {
      const Scenario scenario = small_scenario(n, /*with_faults=*/n >= runs / runs_of_each / 3);
      if (const auto outcome = sample(scenario, runs_of_each, ""))
        return shrink(scenario, *outcome);
    }
    return {"", "", taken_};
  }

 private:
  kernel::Program program(const Scenario& scenario, kernel::Trace* trace = nullptr) {
    return [this, &scenario, trace](kernel::Strategy& strategy) {
      return run_table(table_, scenario, strategy, taken_, trace);
    };
  }

  std::optional<kernel::Outcome> sample(const Scenario& scenario, std::size_t runs,
                                        const std::string& promise) {
    for (; runs > 0; --runs) {
      const std::size_t length = 10 * scenario.step_count();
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
                        to_json(scenario), trace.table(trace.digest(), 80)),
            taken_};
  }

  const table::Table& table_;
  std::vector<bool> taken_;
  std::uint64_t seed_ = 0;
};

}  // namespace

TableSearch search_table(const table::Table& table, std::size_t runs) {
  return Searcher(table).run(runs);
}

}  // namespace lockstep::proof
