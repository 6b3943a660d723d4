// Runs Asio's handlers on a pool. It needs standalone Asio, so lockstep.hpp does not include it.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <asio/bind_executor.hpp>
#include <asio/execution.hpp>
#include <asio/execution_context.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <asio/system_executor.hpp>
#include <chrono>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <utility>

#include "lockstep/lockstep.hpp"

namespace lockstep {

/// An Asio execution context whose handlers are tasks of a pool. Asio starts one thread of its own
/// to wait for sockets and timers. Destroy the context before the pool, and not from a handler.
class AsioContext : public asio::execution_context {
 public:
  class Executor {
   public:
    explicit Executor(AsioContext& context) noexcept : context_(&context) {}

    /// Throws only `std::bad_alloc`, since Asio calls it on its own thread and in destructors.
    /// After a shutdown the handler is destroyed, and the pool's error handler is told.
    template <class Function>
    void execute(Function function) const {
      Handlers& handlers = *context_->handlers_;
      Task task = Handler<Function>(std::move(function));
      if (const auto error = detail::attempt([&] { handlers.wrap(task); })) handlers.report(error);
      handlers.keep(task);
    }

    [[nodiscard]] asio::execution_context& query(
        asio::execution::context_t /*property*/) const noexcept {
      return *context_;
    }
    static constexpr asio::execution::blocking_t query(
        asio::execution::blocking_t /*property*/) noexcept {
      return asio::execution::blocking_t::never;
    }
    [[nodiscard]] Executor require(
        asio::execution::blocking_t::never_t /*property*/) const noexcept {
      return *this;
    }
    bool operator==(const Executor&) const noexcept = default;

   private:
    AsioContext* context_;
  };
  using executor_type = Executor;  // NOLINT(readability-identifier-naming): Asio's name

  explicit AsioContext(const AnyPool& pool) : handlers_(new Handlers(pool, *this)) {}
  AsioContext(const AsioContext&) = delete;
  AsioContext& operator=(const AsioContext&) = delete;

  /// Waits for the handlers that are running, and then destroys the rest.
  ~AsioContext() {
    handlers_->close();
    // Asio shuts its reactor down before it joins the thread that runs it, so we join that first.
    using Scheduler = asio::detail::io_context_impl;
    if (asio::has_service<Scheduler>(*this)) asio::use_service<Scheduler>(*this).shutdown();
    shutdown();
    handlers_->destroy_tasks();
    destroy();
  }

  [[nodiscard]] Executor get_executor() noexcept { return Executor(*this); }

 private:
  /// Runs even if a hook or a decorator throws first: an `asio::strand` that loses one handler
  /// never runs another.
  template <class Function>
  class Handler : public detail::OwnCallable {
   public:
    explicit Handler(Function&& function) : function_(std::move(function)) {}

    void operator()() {
      if (!std::exchange(has_run_, true)) std::invoke(std::move(function_));
    }
    bool fail(const std::exception_ptr& /*error*/) {
      if (const auto error = detail::attempt_unless_thread_ends([this] { (*this)(); }))
        detail::Within<detail::NativePlatform>::report(error);
      return true;
    }

   private:
    Function function_;
    bool has_run_ = false;
  };

  class Handlers final : public detail::Backlog<detail::NativePlatform> {
   public:
    Handlers(const AnyPool& runs_them, AsioContext& context)
        : Backlog(detail::PoolAccess::target(runs_them), unlimited, unlimited), context_(context) {}

   private:
    static constexpr int unlimited = std::numeric_limits<int>::max();

    /// Asio's own thread asks the pool again, since there may never be another handler to do so.
    bool serve_later() override {
      return !detail::attempt([this] {
        const auto timer = std::make_shared<asio::steady_timer>(context_.get_executor(),
                                                                std::chrono::milliseconds(10));
        const auto again = [this, timer](const asio::error_code& /*none*/) { serve_again(); };
        timer->async_wait(asio::bind_executor(asio::system_executor(), again));
      });
    }

    void abandon(Task& /*handler*/, const std::exception_ptr& cause) override {
      if (cause) count_rejected();
      report(detail::or_cancelled(cause));
    }

    AsioContext& context_;
  };

  const detail::Ref<Handlers> handlers_;
};

}  // namespace lockstep

#endif
