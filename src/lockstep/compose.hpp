// Futures made from futures: continuations, `when_all`, `when_any` and `CompletionQueue`.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "lockstep/completion_queue.hpp"
#include "lockstep/detail/future/continuation.hpp"
#include "lockstep/detail/future/join.hpp"
#include "lockstep/detail/task/parameter.hpp"
#include "lockstep/thread_pool_executor.hpp"

namespace lockstep {
namespace detail {

template <class Future>
struct FutureParts {};

template <Platform P, class T>
struct FutureParts<BasicFuture<P, T>> {
  using Platform = P;
  using Result = T;
};

/// Whether a continuation's first parameter is a stop token. `{}` deduces no `auto`, so this
/// compiles no generic continuation with a token that the continuation did not ask for.
template <class F, class T>
concept ContinuationTakesToken =
    (std::is_void_v<T> && requires(F continuation) {
      continuation({});
    } && std::invocable<F&, std::stop_token>) || (requires(F continuation, T value) {
      continuation({}, std::move(value));
    } && std::invocable<F&, std::stop_token, T>);

template <class F, class T>
concept FollowsVoid = std::is_void_v<T> && std::invocable<F&>;

/// Whether `then` gives `F` the value where it is, and does not move it out. Each question compiles
/// the body of a generic `F`, so it is asked only if the one before leaves the answer open.
template <class F, class T>
concept ReadsInPlace =
    !std::is_void_v<T> && (is_copyable<T>() || !std::is_same_v<ParameterOf<F, T>, T>) &&
    std::invocable<F&, const T&>;

/// What a continuation's callable is passed stays in the closure, since a coroutine may refer to it
/// later.
template <Platform P, class T>
struct Continuations {
  using Source = Result<P, T>;

  template <class Pool, class F>
  static auto then(const BasicFuture<P, T>& future, const Pool& pool, F next, TaskOptions options) {
    auto call = bind(FutureAccess::record(future), std::move(next));
    return start<Continuation<P, ResultOf<decltype(call)>>>(future, pool, std::move(call), options);
  }

  template <class Pool, class F>
  static auto and_then(const BasicFuture<P, T>& future, const Pool& pool, F next,
                       TaskOptions options) {
    auto call = bind(FutureAccess::record(future), std::move(next));
    using Given = FutureParts<ResultOf<decltype(call)>>;
    constexpr bool gives_future = requires { typename Given::Result; };
    static_assert(
        gives_future,
        "Lockstep: the continuation of and_then must return a future; for a value, use then");
    if constexpr (gives_future)
      return start<AndThen<P, typename Given::Result>>(future, pool, std::move(call), options);
  }

  template <class Pool, class F>
  static BasicFuture<P, T> recover(const BasicFuture<P, T>& future, const Pool& pool, F handler,
                                   TaskOptions options) {
    static_assert(std::is_invocable_r_v<T, F&, const std::exception_ptr&> ||
                      std::is_invocable_r_v<T, F&, std::exception_ptr>,
                  "Lockstep: the handler of recover must take a std::exception_ptr, and return "
                  "what the future gives");
    if (is_null(handler)) throw std::invalid_argument("the task is empty");
    Source& record = FutureAccess::record(future);
    record.share_if_copyable();
    auto call = [source = &record, handler = std::move(handler),
                 error = std::exception_ptr()]() mutable -> T {
      error = or_cancelled(source->is_cancelled() ? nullptr : source->error());
      return std::invoke(handler, std::as_const(error));
    };
    return start<Continuation<P, T, /*Recovers=*/true>>(future, pool, std::move(call), options);
  }

 private:
  /// The continuation's input keeps the source for the call, and a coroutine needs it for longer.
  template <class F, class... Arguments>
  using SourceFor = std::conditional_t<requires {
    typename FutureParts<std::remove_cvref_t<std::invoke_result_t<F&, Arguments...>>>::Result;
  }, Handle<Source>, Source*>;

  template <class F>
  static auto bind(Source& source, F next) {
    if (is_null(next)) throw std::invalid_argument("the task is empty");
    if constexpr (ContinuationTakesToken<F, T> && std::is_void_v<T>) {
      return [next = std::move(next)](const std::stop_token& stop) mutable {
        return call(next, stop);
      };
    } else if constexpr (ContinuationTakesToken<F, T>) {
      source.share_if_copyable();
      return [&source, next = std::move(next), token = std::stop_token(),
              value = std::optional<T>()](const std::stop_token& stop) mutable {
        return next(std::move(token = stop), std::move(value.emplace(source.take())));
      };
    } else if constexpr (FollowsVoid<F, T>) {
      return [next = std::move(next)]() mutable { return std::invoke(next); };
    } else if constexpr (ReadsInPlace<F, T>) {
      source.share();
      return [kept = SourceFor<F, const T&>(&source), next = std::move(next)]() mutable {
        return std::invoke(next, kept->read());
      };
    } else if constexpr (std::invocable<F&, T>) {
      return [&source, next = std::move(next), value = std::optional<T>()]() mutable {
        return std::invoke(next, std::move(value.emplace(source.take())));
      };
    } else {
      static_assert(std::invocable<F&, T>,
                    "Lockstep: a continuation must take the future's value, or nothing after a "
                    "Future<void>, with perhaps a std::stop_token first");
      return [] {};
    }
  }

  template <class Base, class Pool, class F>
  static auto start(const BasicFuture<P, T>& source, const Pool& pool, F call,
                    TaskOptions options) {
    auto* const continuation =
        new Job<P, F, Base>(std::in_place, std::move(call), PoolAccess::target(pool),
                            &FutureAccess::record(source), options);
    auto future = FutureAccess::future(continuation);
    continuation->start(TakesStopToken<F>);
    return future;
  }
};

template <Platform P, class T, class Collect>
BasicFuture<P, T> join(std::vector<Handle<Record<P>>> sources, Until until, Collect collect) {
  auto* const record = new Join<P, T, Collect>(std::move(sources), until, collect);
  auto future = FutureAccess::future(record);
  record->start();
  return future;
}

template <class Range>
using PartsOfEach = FutureParts<std::ranges::range_value_t<Range>>;

template <Platform P, class T>
Record<P>* to_copy_from(const BasicFuture<P, T>& future) {
  FutureAccess::record(future).share_if_copyable();
  return &FutureAccess::record(future);
}

template <class Range>
auto all_of_range(Range&& futures, Until until) {
  using P = PartsOfEach<Range>::Platform;
  using T = PartsOfEach<Range>::Result;
  using Values = std::conditional_t<std::is_void_v<T>, void, std::vector<OrMonostate<T>>>;
  std::vector<Handle<Record<P>>> sources;
  if constexpr (std::ranges::sized_range<Range>) sources.reserve(std::ranges::size(futures));
  for (const auto& future : futures) sources.emplace_back(to_copy_from(future));
  return join<P, Values>(std::move(sources), until, [](const auto& source_at, std::size_t count) {
    std::vector<OrMonostate<T>> values;
    values.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      values.push_back(static_cast<Result<P, T>&>(source_at(i)).take());
    return values;
  });
}

template <Platform P, class... T>
auto all_of_list(Until until, const BasicFuture<P, T>&... futures) {
  using Values = std::tuple<OrMonostate<T>...>;
  return join<P, Values>({to_copy_from(futures)...}, until, [](const auto& source_at, std::size_t) {
    auto next = [&, i = std::size_t{0}]() mutable -> Record<P>& { return source_at(i++); };
    return Values{static_cast<Result<P, T>&>(next()).take()...};
  });
}

template <Platform P>
BasicFuture<P, std::size_t> any_of(std::vector<Handle<Record<P>>> sources) {
  if (sources.empty()) throw std::invalid_argument("when_any needs at least one future");
  return join<P, std::size_t>(std::move(sources), Until::one_is_done,
                              [](const auto& /*source_at*/, std::size_t index) { return index; });
}

}  // namespace detail

/// Done when all of `futures` are, with their values in a vector, or else with the first error in
/// the list.
template <std::ranges::input_range Range, class P = detail::PartsOfEach<Range>::Platform>
auto when_all(Range&& futures) {
  return detail::all_of_range(std::forward<Range>(futures), detail::Until::all_are_done);
}

/// The same, in a tuple. A `void` result is a `std::monostate` there.
template <detail::Platform P, class... T>
auto when_all(const BasicFuture<P, T>&... futures) {
  return detail::all_of_list(detail::Until::all_are_done, futures...);
}

/// Like `when_all`, but done at the first error or cancellation, with that error. The others go on.
template <std::ranges::input_range Range, class P = detail::PartsOfEach<Range>::Platform>
auto when_all_succeed(Range&& futures) {
  return detail::all_of_range(std::forward<Range>(futures), detail::Until::all_or_failure);
}

template <detail::Platform P, class... T>
auto when_all_succeed(const BasicFuture<P, T>&... futures) {
  return detail::all_of_list(detail::Until::all_or_failure, futures...);
}

/// The index of the first of `futures` to be done, however it ended. The others go on.
template <std::ranges::input_range Range, class P = detail::PartsOfEach<Range>::Platform>
BasicFuture<P, std::size_t> when_any(Range&& futures) {
  std::vector<detail::Handle<detail::Record<P>>> sources;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): the range may have no size
  for (const auto& future : futures) sources.emplace_back(&detail::FutureAccess::record(future));
  return detail::any_of<P>(std::move(sources));
}

template <detail::Platform P, class... T>
BasicFuture<P, std::size_t> when_any(const BasicFuture<P, T>&... futures) {
  return detail::any_of<P>({&detail::FutureAccess::record(futures)...});
}

}  // namespace lockstep

#endif
