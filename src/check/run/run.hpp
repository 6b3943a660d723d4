// One run of a scenario, on any platform: start the clients, judge the pool at rest, and wind it
// down.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "check/judge/pool_at_rest.hpp"
#include "check/run/script_runner.hpp"

namespace lockstep::check {

template <TestPlatform P>
class Run {
 public:
  Run(const Scenario& scenario, Monitor* monitor) : seen_(scenario, monitor) {}
  Run(Run&&) = delete;

  /// If `play` never finished, threads are stuck in the pool and it cannot be destroyed.
  ~Run() {
    std::construct_at(&runner_.pool);
    std::construct_at(&seen_.core);
  }

  /// Set at the first rest.
  std::string blocked;
  std::string outcome;

  void play(bool want_outcome = false) {
    runner_.make_pool();
    std::vector<typename P::Thread> clients(seen_.scenario.clients.size());
    for (std::size_t i = 0; i < clients.size(); ++i) {
      clients[i] =
          P::start_client("client " + std::to_string(i + 1), [this, i] { runner_.perform(i); });
    }

    rest();
    blocked = waits();
    if (want_outcome)
      outcome = seen_.judge.outcome(static_cast<int>(at_rest_.state), seen_.workers);
    wind_down();
    for (auto& client : clients) client.join();
    // After a failure, tasks may still be using the pool. And if one destroyed it, nobody waited.
    detail::attempt([this] { seen_.core->threads->join_all(); });
    runner_.pool.reset();
    seen_.core.reset();
  }

  /// Null before the pool is made and after it is gone. Use it quietly.
  [[nodiscard]] const Observed<P>* seen() const { return seen_.core ? &seen_ : nullptr; }
  [[nodiscard]] const Judge& judge() const { return seen_.judge; }

  PoolAtRest<P>& at_rest() { return at_rest_; }

 private:
  [[nodiscard]] std::string waits() const { return runner_.positions.waits(); }
  [[nodiscard]] bool any_waits() const { return runner_.positions.any_under_way(); }

  /// Frees whatever the scenario left waiting, gently at first, and judges the pool at each rest.
  void wind_down() {
    if (at_rest_.state != RunState::terminated || !blocked.empty()) {
      P::note("end of the scenario");
      if (!blocked.empty() || P::failed()) runner_.sync.release();
      {
        const typename detail::Threads<P>::Inside inside(*seen_.core->threads,
                                                         detail::PoolCall::shutdown);
        seen_.core->executor.shutdown();
      }
      rest();
    }
    if (!P::failed() && !any_waits()) return;
    // Each cancellation may let a script go on to another wait.
    std::string before;
    do {
      before = waits();
      free_everything();
    } while (!P::failed() && any_waits() && waits() != before);
    at_rest_.judge_last_waits();
  }

  void free_everything() {
    runner_.sync.release();
    runner_.pool_actions.shutdown_now([this] {
      const typename detail::Threads<P>::Inside inside(*seen_.core->threads,
                                                       detail::PoolCall::shutdown_now);
      return seen_.core->executor.shutdown_now();
    });
    for (std::size_t task = 0; task < seen_.scenario.tasks.size(); ++task) {
      if (const auto future = runner_.sync.await_receipt(task).state())
        runner_.pool_actions.futures.cancel(task, *future, /*request_stop=*/true);
    }
    P::request_stop(runner_.pool_actions.futures.last_resort);
    rest();
  }

  void rest() {
    P::await_rest();
    P::quietly([this] { at_rest_.judge(detail::never); });
  }

  Observed<P> seen_;
  ScriptRunner<P> runner_{seen_};
  PoolAtRest<P> at_rest_{seen_, runner_.sync, runner_.positions};
};

}  // namespace lockstep::check
