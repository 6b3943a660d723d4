#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <vector>

#include "check/parts/test_platform.hpp"
#include "check/scenario/scenario.hpp"
#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/future.hpp"

namespace lockstep::check {

/// What a task returns: its index.
using Result = std::uint32_t;

template <TestPlatform P>
bool has_failed(const detail::Record<P>& future) {
  return future.is_done() && future.has_failed();
}

/// How a scenario's threads wait for one another: gates, stop requests, and each other's futures.
template <TestPlatform P>
class ScriptSync {
 public:
  /// What the call that gave a task to the pool returned. It is empty if the call threw.
  struct Receipt {
    TaskHandle handle;
    BasicFuture<P, Result> future;
    BasicFuture<P, void> periodic{};  ///< In place of `future`.
    bool posted = false;

    /// Of whichever future it has, if any.
    [[nodiscard]] detail::Ref<detail::Record<P>> state() const {
      if (periodic.valid()) return &detail::FutureAccess::record(periodic);
      return future.valid() ? &detail::FutureAccess::record(future) : nullptr;
    }
  };

  explicit ScriptSync(const Scenario& scenario)
      : gates_(scenario.gates.size()), receipts_(scenario.tasks.size()) {}

  void open(std::size_t gate) {
    change([&] { gates_[gate] = true; });
  }
  void wait(std::size_t gate) {
    wait_until([&] { return static_cast<bool>(gates_[gate]); });
  }

  void post(std::size_t task, Receipt receipt) {
    receipt.posted = true;
    change([&] { receipts_[task] = std::move(receipt); });
  }

  Receipt await_receipt(std::size_t task) {
    Receipt receipt;
    wait_until([&] { return (receipt = receipts_[task]).posted; });
    return receipt;
  }

  /// Call quietly.
  Receipt peek(std::size_t task) {
    const detail::Lock lock(mutex_);
    return receipts_[task];
  }

  /// For the record of a future that is done, and that no script will keep.
  void no_longer_needs(detail::Record<P>& record) {
    const detail::Lock lock(mutex_);
    unneeded_.emplace_back(&record);
  }

  /// Call quietly.
  bool any_unneeded_is_kept() {
    const detail::Lock lock(mutex_);
    return std::ranges::any_of(unneeded_, [](const auto& record) { return record->count() != 1; });
  }

  void wait_for_stop(const std::stop_token& stop) {
    const auto wake = [this] { change([] {}); };
    auto callback = std::make_unique<std::stop_callback<decltype(wake)>>(stop, wake);
    wait_until([&] { return P::stop_requested(stop); });
    P::may_block([&] { callback.reset(); });
  }

  /// Only in the simulator, where it needs no lock.
  [[nodiscard]] bool is_released() const { return released_; }

  /// Ends every wait, now and later.
  void release() {
    change([this] { released_ = true; });
  }

 private:
  template <class Change>
  void change(Change apply) {
    const detail::Lock lock(mutex_);
    apply();
    changed_.notify_all();
  }

  template <class Ready>
  void wait_until(Ready ready) {
    const detail::Lock lock(mutex_);
    while (!ready() && !released_) lock.wait(changed_);
  }

  detail::Mutex<P> mutex_;  ///< Guards all below.
  typename P::Condition changed_;
  std::vector<bool> gates_;
  std::vector<Receipt> receipts_;
  std::vector<detail::Ref<detail::Record<P>>> unneeded_;
  bool released_ = false;
};

}  // namespace lockstep::check
