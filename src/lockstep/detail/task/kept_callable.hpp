// A callable that returns a future may be a coroutine, which uses its captures after the call.
#pragma once

#include <list>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "lockstep/detail/task/task_storage.hpp"

namespace lockstep::detail {

/// What one call was given by reference.
struct KeptCall {
  std::shared_ptr<void> callable;
  std::stop_token stop;
};
using KeptCalls = std::list<KeptCall>;

/// Shares the callable with each coroutine that it starts.
template <class F>
class KeptCallable {
 public:
  explicit KeptCallable(const F& callable) : callable_(std::make_shared<F>(callable)) {}
  explicit KeptCallable(F&& callable) : callable_(std::make_shared<F>(std::move(callable))) {}

  ResultOf<F> operator()(const std::stop_token& stop)
    requires TakesStopToken<F>
  {
    return run(stop);
  }
  ResultOf<F> operator()() { return run({}); }

  F& callable() { return *callable_; }

 private:
  ResultOf<F> run(const std::stop_token& stop) {
    KeptCalls kept{
        {callable_, stop}};  // Allocated first: once the coroutine runs, nothing may fail.
    ResultOf<F> future = call(*callable_, kept.front().stop);
    FutureCalls<ResultOf<F>>::keep_until_ended(future, kept);
    return future;
  }

  std::shared_ptr<F> callable_;
};

/// What a task or a job holds for a callable of the user's.
template <class F>
using Stored = std::conditional_t<ReturnsFuture<F>, KeptCallable<F>, F>;

}  // namespace lockstep::detail
