// invoke_all and invoke_any, built on `submit` alone.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include "lockstep/detail/lock.hpp"
#include "lockstep/future.hpp"

namespace lockstep::detail {

template <class Range>
using ResultOfEach = ResultOf<std::ranges::range_value_t<Range>>;

/// Moves out of a container that the caller gave up, and copies out of anything else.
template <class Range, class Element>
decltype(auto) forward_element(Element& element) {
  if constexpr (std::is_lvalue_reference_v<Range> || std::ranges::view<std::decay_t<Range>>) {
    return (element);
  } else {
    return std::move(element);
  }
}

/// Futures that are cancelled, where still unfinished, however the scope ends.
template <Platform P, class T>
struct Batch {
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() {
    // Last first, so that a worker freed by one cancellation does not start the next task.
    for (std::size_t i = futures.size(); i-- > 0;) {
      if (futures[i].valid()) futures[i].cancel();
    }
  }
  std::vector<BasicFuture<P, T>> futures;
};

template <Platform P, class Pool, class Range>
auto invoke_all(Pool& pool, Range&& callables, Timeout patience) {
  const Instant deadline = deadline_after<P>(patience);
  Batch<P, ResultOfEach<Range>> batch;
  for (auto&& callable : callables) {
    auto& future = batch.futures.emplace_back();
    future = pool.submit(forward_element<Range>(callable));
  }
  for (const auto& future : batch.futures) {
    if (!future.wait_for(deadline == never ? Timeout::forever() : deadline - P::now())) break;
  }
  return batch.futures;
}

/// Finds the first of several tasks to return normally.
template <Platform P>
class Race {
 public:
  void enter() {
    const Lock lock(mutex_);
    ++unfinished_;
  }

  void leave(std::optional<std::size_t> returned) {
    const Lock lock(mutex_);
    if (!winner_) winner_ = returned;
    --unfinished_;
    changed_.notify_all();
  }

  /// Nothing if every task threw or was dropped.
  std::optional<std::size_t> await_winner(Instant deadline) {
    const Lock lock(mutex_);
    for (bool in_time = true; !winner_ && unfinished_ > 0;) {
      if (!in_time) throw TimeoutError();
      in_time = lock.wait(changed_, deadline);
    }
    return winner_;
  }

 private:
  Mutex<P> mutex_;
  typename P::Condition changed_;
  std::size_t unfinished_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
  std::optional<std::size_t> winner_ LOCKSTEP_GUARDED_BY(mutex_);
};

/// Leaves the race when it is destroyed, which happens whether it ran or was dropped.
template <Platform P, class F>
class Entrant {
 public:
  Entrant(F callable, std::shared_ptr<Race<P>> race, std::size_t index)
      : callable_(std::move(callable)), race_(std::move(race)), index_(index) {
    race_->enter();
  }
  Entrant(Entrant&&) noexcept(std::is_nothrow_move_constructible_v<F>) = default;
  Entrant& operator=(Entrant&&) = delete;
  ~Entrant() {
    if (race_) race_->leave(returned_ ? std::optional(index_) : std::nullopt);
  }

  ResultOf<F> operator()(const std::stop_token& stop) {
    returned_ = true;
    try {
      return call(callable_, stop);
    } catch (...) {
      returned_ = false;
      throw;
    }
  }

 private:
  F callable_;
  std::shared_ptr<Race<P>> race_;
  std::size_t index_;
  bool returned_ = false;
};

template <Platform P, class Pool, class Range>
ResultOfEach<Range> invoke_any(Pool& pool, Range&& callables, Timeout patience) {
  using Runner = Entrant<P, std::ranges::range_value_t<Range>>;
  const Instant deadline = deadline_after<P>(patience);
  const auto race = std::make_shared<Race<P>>();
  Batch<P, ResultOfEach<Range>> batch;
  for (auto&& callable : callables) {
    if (is_null(callable)) throw std::invalid_argument("the task is empty");
    auto& future = batch.futures.emplace_back();
    future = pool.submit(Runner(forward_element<Range>(callable), race, batch.futures.size() - 1));
  }
  if (batch.futures.empty()) throw std::invalid_argument("invoke_any needs at least one task");
  return batch.futures[race->await_winner(deadline).value_or(batch.futures.size() - 1)].get();
}

}  // namespace lockstep::detail
