// The one file that compiles the executor for the stress test.
#include <algorithm>

#include "check/run/run.hpp"
#include "check/scenario/files.hpp"
#include "stress/threaded.hpp"

namespace lockstep::stress {

std::uint64_t play(const check::Scenario& scenario, std::uint64_t seed, bool recorded,
                   const std::string& bug) {
  check::Coverage unused;
  check::Monitor monitor(scenario, unused,
                         [&](const model::Breach& breach, check::Monitor::Harm harm) {
                           using enum check::Monitor::Harm;
                           if (harm == off_table ? check::follows_table(bug)
                                                 : harm == visible || !check::counts_only_harm(bug))
                             fail(breach);
                         });
  Round round(seed, scenario.failing_thread_starts, recorded ? &monitor : nullptr);
  check::Run<Threaded> run(scenario, round.monitor);
  round.compare_with_model = [&] {
    Threaded::quietly([&] {
      if (const auto* seen = run.seen()) monitor.compare(seen->peek());
    });
  };
  run.play();
  round.await_rest();
  const auto given = [](const check::TaskRecord& task) { return task.created != 0; };
  return static_cast<std::uint64_t>(std::ranges::count_if(run.judge().tasks, given));
}

}  // namespace lockstep::stress
