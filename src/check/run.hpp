// One run of a scenario, on any stage: start the clients, judge the pool at rest, and wind it down.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "check/actors.hpp"
#include "check/witness.hpp"

namespace lockstep::check {

template <Stage P>
class Run {
 public:
  Run(const Scenario& scenario, Monitor* monitor)
      : witness_(scenario, monitor), actors_(witness_) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  /// If `play` never finished, threads are stuck in the pool and it cannot be destroyed.
  ~Run() {
    std::construct_at(&actors_.pool);
    std::construct_at(&witness_.core);
  }

  /// Set at the first rest.
  std::string blocked;
  std::string outcome;

  void play(bool want_outcome = false) {
    actors_.pool = std::make_shared<typename Actors<P>::Pool>(witness_.options());
    witness_.core = detail::PoolAccess::core(*actors_.pool);
    std::vector<typename P::Thread> clients(witness_.scenario.clients.size());
    for (std::size_t i = 0; i < clients.size(); ++i) {
      clients[i] =
          P::start_client("client " + std::to_string(i + 1), [this, i] { actors_.perform(i); });
    }

    rest();
    blocked = witness_.ledger.waits();
    if (want_outcome) outcome = witness_.ledger.outcome(static_cast<int>(state_));
    wind_down();
    for (auto& client : clients) client.join();
    // After a failure, tasks may still be using the pool. And if one has destroyed it, nobody
    // waited.
    detail::attempt([this] { witness_.core->threads.join_all(); });
    actors_.pool.reset();
    witness_.core.reset();
  }

  /// Call quietly. Nothing while there is no pool.
  [[nodiscard]] std::optional<PoolState> peek() const {
    return witness_.core ? std::optional(witness_.peek()) : std::nullopt;
  }

  [[nodiscard]] const Ledger& ledger() const { return witness_.ledger; }
  [[nodiscard]] std::string waits() const { return witness_.ledger.waits(); }

 private:
  /// Frees whatever the scenario left waiting, gently at first, and judges the pool at each rest.
  void wind_down() {
    if (state_ != RunState::terminated || !blocked.empty()) {
      P::note("end of the scenario");
      if (!blocked.empty() || P::failed()) actors_.board.release();
      witness_.core->shutdown();
      rest();
    }
    if (!P::failed() && witness_.ledger.waits().empty()) return;
    // Each cancellation may let a script go on to another wait.
    std::string before;
    do {
      before = waits();
      free_everything();
    } while (!P::failed() && !waits().empty() && waits() != before);
    if (!waits().empty())
      P::fail({"terminates", "every task is stopped or cancelled, yet " + before});
  }

  void free_everything() {
    actors_.board.release();
    actors_.shutdown_now(*witness_.core);
    for (std::size_t task = 0; task < witness_.scenario.tasks.size(); ++task) {
      const auto future = actors_.board.await_receipt(task).future;
      if (future.valid()) actors_.cancel(task, future, /*request_stop=*/true);
    }
    rest();
  }

  void rest() {
    P::await_rest();
    P::quietly([this] {
      if (P::failed()) return;
      if (const auto breach = judge()) P::fail(*breach);
      if (witness_.monitor != nullptr) witness_.monitor->at_rest(witness_.ledger.workers);
    });
  }

  std::optional<model::Breach> judge() {
    if (auto breach = judge_futures()) return breach;
    const PoolState pool = witness_.peek();
    state_ = pool.run_state;
    const detail::Sizes sizes = witness_.core->limits.sizes();
    const detail::WorkerCounts counts = witness_.core->counts();
    const model::Rest rest{.run_state = static_cast<int>(pool.run_state),
                           .queued = pool.queued,
                           .core = std::int64_t(sizes.core),
                           .max = std::int64_t(sizes.max),
                           .core_times_out = sizes.core_times_out};
    const Snapshot snapshot{rest, std::int64_t(counts.size), std::int64_t(counts.active),
                            std::int64_t(counts.completed)};
    if (auto breach = witness_.ledger.judge(snapshot, P::starts_failed())) return breach;
    return judge_waits();
  }

  std::optional<model::Breach> judge_futures() {
    for (std::size_t task = 0; task < witness_.scenario.tasks.size(); ++task) {
      TaskRecord& record = witness_.ledger.tasks[task];
      const auto future = actors_.board.peek(task).future;
      if (!future.valid() || record.destroyed == 0) continue;
      if (!future.is_done()) {
        return model::Breach{"futures-complete",
                             "task " + witness_.scenario.tasks[task].name +
                                 " is gone, but its future is pending for ever"};
      }
      // Being told of a failed start through the future is a fate.
      const bool told = record.runs == 0 && !future.is_cancelled() && P::starts_failed();
      if (told && detail::attempt([&] { future.get(); })) record.refusal.set(failed);
    }
    return std::nullopt;
  }

  /// A wait that should have ended is the pool's fault, and not the scenario's.
  std::optional<model::Breach> judge_waits() {
    const Ledger& ledger = witness_.ledger;
    const std::size_t clients = witness_.scenario.clients.size();
    for (std::size_t script = 0; script < ledger.position.size(); ++script) {
      const Step* step = ledger.current_step(script);
      if (step != nullptr && step->verb == Verb::get) {
        const auto future = actors_.board.peek(step->first).future;
        if (future.valid() && future.is_done()) {
          return model::Breach{"futures-complete", "a future is done, yet get still waits for it"};
        }
      }
      if (step != nullptr && step->verb == Verb::wait_for_stop) {
        if (ledger.stop_returned != 0 && ledger.tasks[script - clients].given_to_worker != 0) {
          return model::Breach{"interrupts", "shutdown_now has returned, yet task " +
                                                 witness_.scenario.tasks[script - clients].name +
                                                 " sees no stop request"};
        }
      }
    }
    return std::nullopt;
  }

  Witness<P> witness_;
  Actors<P> actors_;
  RunState state_ = RunState::running;
};

}  // namespace lockstep::check
