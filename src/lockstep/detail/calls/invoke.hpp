// invoke_all and invoke_any.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <stdexcept>
#include <utility>
#include <vector>

#include "lockstep/completion_queue.hpp"
#include "lockstep/detail/calls/pool_target.hpp"
#include "lockstep/detail/future/job.hpp"
#include "lockstep/detail/pool/batch.hpp"

namespace lockstep {

/// Whether `invoke_any` waits for the tasks that it cancels, as it must if they use its caller's
/// stack.
enum class Losers : std::uint8_t { run_on, are_awaited };

}  // namespace lockstep

namespace lockstep::detail {

template <class Range>
using ResultOfEach = ResultOf<std::ranges::range_value_t<Range>>;

/// Futures that are cancelled, where still unfinished, however the scope ends.
template <Platform P, class T>
struct Batch {
  explicit Batch(Losers how = Losers::run_on) : losers(how) {}
  Batch(Batch&&) = delete;
  ~Batch() {
    cancel_unfinished();
    if (losers == Losers::run_on) return;
    for (const auto& future : futures) {
      if (future.valid()) attempt([&] { future.await_end(); });
    }
  }

  void cancel_unfinished() {
    // Last first, so that a worker freed by one cancellation does not start the next task.
    for (std::size_t i = futures.size(); i-- > 0;) {
      if (futures[i].valid()) futures[i].cancel();
    }
  }

  const Losers losers;
  std::vector<BasicFuture<P, T>> futures;
};

/// Submits `callable`, unless `deadline` passes first. Then the future is cancelled.
template <Platform P, class Queue, class F>
auto submit_until(PoolCore<P, Queue>& pool, F&& callable, const Deadline<P>& deadline) {
  return submit_job(pool.target.get(), std::forward<F>(callable), {},
                    [&](Task& task, Record<P>* job) {
                      try {
                        if (!deadline.has_come())
                          return submit(pool, std::move(task), job, deadline);
                      } catch (const RejectedExecution&) {
                        // A policy that waits for room gives up at the deadline, which is a timeout
                        // and no error.
                        if (!deadline.has_come()) throw;
                      }
                      return TaskHandle();
                    });
}

template <Platform P, class Queue, class Range>
auto invoke_all(PoolCore<P, Queue>& pool, Range&& callables, const WaitLimit& limit) {
  const auto deadline = Deadline<P>::of(limit);
  Batch<P, ResultOfEach<Range>> batch;
  for (auto&& callable : callables) {
    auto& future = batch.futures.emplace_back();
    future = submit_until(pool, forward_element<Range>(callable), deadline);
  }
  for (const auto& future : batch.futures) {
    if (!future.wait(deadline.limit())) break;
  }
  batch.cancel_unfinished();
  return std::exchange(batch.futures, {});
}

template <Platform P, class Queue, class Range>
ResultOfEach<Range> invoke_any(PoolCore<P, Queue>& pool, Range&& callables, const WaitLimit& limit,
                               Losers losers) {
  const auto deadline = Deadline<P>::of(limit);
  Batch<P, ResultOfEach<Range>> batch(losers);
  BasicCompletionQueue<P, ResultOfEach<Range>> results;
  std::size_t failures = 0;
  const auto next_success = [&](bool may_wait) {
    for (;; ++failures) {
      auto future = results.take(may_wait ? deadline.limit() : Timeout::zero());
      if (!future || !FutureAccess::record(*future).has_failed()) return future;
    }
  };
  for (auto&& callable : callables) {
    auto& future = batch.futures.emplace_back();
    future = submit_until(pool, forward_element<Range>(callable), deadline);
    results.add(future);
    if (const auto winner = next_success(/*may_wait=*/false)) return winner->get();
    if (deadline.has_come()) deadline.throw_why();
  }
  if (batch.futures.empty()) throw std::invalid_argument("invoke_any needs at least one task");
  if (const auto winner = next_success(/*may_wait=*/true)) return winner->get();
  if (failures < batch.futures.size()) deadline.throw_why();
  return batch.futures.back().get();
}

}  // namespace lockstep::detail
