// A callable that returns a future may be a coroutine, which uses its captures after the call.
#pragma once

#include <list>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "lockstep/detail/task/task_storage.hpp"

namespace lockstep::detail {

using Callables = std::list<std::shared_ptr<void>>;

/// future.hpp gives it `keep_until_ended(future, callables)` for each kind of future.
template <class Result>
struct CallableKeeper {};

template <class F>
concept ReturnsFuture = requires { &CallableKeeper<ResultOf<F>>::keep_until_ended; };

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
    Callables share{callable_};  // Allocated first: once the coroutine runs, nothing may fail.
    ResultOf<F> future = call(*callable_, stop);
    CallableKeeper<ResultOf<F>>::keep_until_ended(future, share);
    return future;
  }

  std::shared_ptr<F> callable_;
};

/// What a task or a job holds for a callable of the user's.
template <class F>
using Stored = std::conditional_t<ReturnsFuture<F>, KeptCallable<F>, F>;

}  // namespace lockstep::detail
