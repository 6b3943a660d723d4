#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <future>
#include <memory>
#include <utility>

#include "lockstep/detail/future/future_state.hpp"
#include "lockstep/detail/pool/pool_id.hpp"
#include "lockstep/errors.hpp"
#include "lockstep/task_queue.hpp"
#include "lockstep/timeout.hpp"

namespace lockstep {

namespace detail {
struct HandleAccess;
}  // namespace detail

/// Names a task to `remove`. It owns nothing, and is safe to keep after its task or pool is gone.
class TaskHandle {
 public:
  TaskHandle() = default;

 private:
  friend detail::HandleAccess;
  TaskHandle(detail::PoolId pool, Ticket ticket) : pool_(pool), ticket_(ticket) {}

  detail::PoolId pool_;
  Ticket ticket_ = no_ticket;
};

/// The result of `submit`. Copies share one result, may be used from any thread, and may outlive
/// the pool. Destroying one neither waits nor cancels.
template <detail::Platform P, class T>
class BasicFuture {
  using Where = detail::Where;

 public:
  BasicFuture() = default;

  /// Waits, then returns the result or throws the task's exception or `TaskCancelled`. A value is
  /// moved out, so a second `get` of it throws `std::future_error`.
  T get(Where where = Where::current()) const {  // NOLINT(modernize-use-nodiscard): may only wait
    return get(Timeout::forever(), where);
  }

  /// The same, but throws `TimeoutError` if `patience` runs out.
  T get(Timeout patience, Where where = Where::current()) const {  // NOLINT(*-use-nodiscard)
    if (!wait_for(patience, where)) throw TimeoutError();
    return state().take_result();
  }

  void wait(Where where = Where::current()) const { state().wait(detail::never, where); }

  /// Whether the future is done.
  [[nodiscard]] bool wait_for(Timeout patience, Where where = Where::current()) const {
    if (!(Timeout::zero() < patience)) return is_done();
    return state().wait(detail::deadline_after<P>(patience), where);
  }

  /// False if the future is already done. Otherwise it is done at once, and its task never starts.
  /// A task that is running goes on, its result unused; `request_stop` sets its stop token.
  bool cancel(bool request_stop = true) const {  // NOLINT(modernize-use-nodiscard)
    return state().cancel(request_stop);
  }

  [[nodiscard]] bool is_done() const { return state().is_done(); }
  [[nodiscard]] bool is_cancelled() const { return state().is_cancelled(); }
  [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }
  [[nodiscard]] TaskHandle handle() const noexcept { return handle_; }

 private:
  friend detail::HandleAccess;
  using State = detail::FutureState<P, T>;

  BasicFuture(std::shared_ptr<State> state, TaskHandle handle)
      : state_(std::move(state)), handle_(handle) {}

  [[nodiscard]] State& state() const {
    if (!state_) throw std::future_error(std::future_errc::no_state);
    return *state_;
  }

  std::shared_ptr<State> state_;
  TaskHandle handle_;
};

namespace detail {
struct HandleAccess {
  static TaskHandle handle(PoolId pool, Ticket ticket) { return {pool, ticket}; }
  static bool is_from(PoolId pool, TaskHandle handle) { return handle.pool_ == pool; }
  static Ticket ticket(TaskHandle handle) { return handle.ticket_; }

  template <Platform P, class T>
  static BasicFuture<P, T> future(std::shared_ptr<FutureState<P, T>> state, TaskHandle handle) {
    return {std::move(state), handle};
  }
};
}  // namespace detail

}  // namespace lockstep

#endif
