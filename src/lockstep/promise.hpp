// Futures that your own code completes.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <atomic>
#include <cstddef>
#include <exception>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "lockstep/future.hpp"

namespace lockstep {

namespace detail {
/// The record of a future that has no task. Any threads may race to complete it.
template <Platform P, class T>
class Promised final : public Result<P, T> {
 public:
  using Result<P, T>::Result;

  /// Gives the future what `make` returns or throws. False, with no call, if it is done.
  template <class Make>
  bool set(const Make& make) {
    return complete([&] { this->produce(make); });
  }
  bool set_error(const std::exception_ptr& error) {
    return complete([&] { this->error_ = error; });
  }

  std::atomic<std::size_t> promises{1};

 private:
  template <class Store>
  bool complete(const Store& store) {
    // A thread that gets the result may destroy the promise.
    const Ref<Record<P>> self(this);
    if (!claim_to_set()) return this->sleep(Stage::done), false;
    Due<P> due;
    if_thread_ends(store, [&] { this->give_up(nullptr, due); });
    this->finish(due);
    return true;
  }

  bool claim_to_set() {
    const Lock lock(this->mutex_);
    return !this->is(this->claimed) && (this->add_flags(this->claimed | this->setting), true);
  }

  /// With no token, cancelling would stop nothing, and would spoil a future that others may use.
  [[nodiscard]] bool can_be_stopped() const override { return this->stop_.stop_possible(); }
};
}  // namespace detail

/// Completes a future from a callback, on any thread. Copies share one future, and the first of
/// them to set a result wins. Destroying the last copy cancels a future that has none.
template <detail::Platform P, class T>
class BasicPromise {
 public:
  BasicPromise() = default;
  BasicPromise(const BasicPromise& other) noexcept : state_(other.state_) {
    if (state_) ++state_->promises;
  }
  BasicPromise(BasicPromise&&) noexcept = default;
  BasicPromise& operator=(BasicPromise other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~BasicPromise() {
    if (!state_ || --state_->promises != 0 || state_->is_done()) return;
    detail::Due<P> due;
    state_->cancel(detail::Stop::task, due);
  }

  /// Each call gives a copy of the same future.
  [[nodiscard]] BasicFuture<P, T> future() const {
    return detail::FutureAccess::future<P, T>(&state());
  }

  /// Set when the future is cancelled.
  [[nodiscard]] std::stop_token stop_token() const { return state().stop_source().get_token(); }

  // NOLINTBEGIN(modernize-use-nodiscard): a caller may not care who won

  /// False if the future is already done. If making the value throws, the future has that error.
  template <class Value = T>
    requires std::constructible_from<T, Value>
  bool set_value(Value&& value) const {
    return state().set([&]() -> T { return T(std::forward<Value>(value)); });
  }

  bool set_value() const
    requires std::is_void_v<T>
  {
    return state().set([] {});
  }

  /// False if the future is already done. Throws `std::invalid_argument` for a null `error`.
  bool set_exception(const std::exception_ptr& error) const {
    if (!error) throw std::invalid_argument("the exception is null");
    return state().set_error(error);
  }

  // NOLINTEND(modernize-use-nodiscard)

 private:
  [[nodiscard]] detail::Promised<P, T>& state() const {
    if (!state_) throw std::future_error(std::future_errc::no_state);
    return *state_;
  }

  detail::Handle<detail::Promised<P, T>> state_ = new detail::Promised<P, T>;
};

}  // namespace lockstep

#endif
