// Runs Asio's handlers on a pool. It needs standalone Asio, so lockstep.hpp does not include it.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <asio/execution.hpp>
#include <asio/execution_context.hpp>
#include <asio/io_context.hpp>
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

    /// A full pool queues the handler beyond its capacity, since Asio cannot cope with a refusal.
    template <class Handler>
    void execute(Handler handler) const {
      context_->handlers_.run([context = context_, handler = std::move(handler)]() mutable {
        if (const auto error = detail::attempt_unless_thread_ends([&] { std::move(handler)(); }))
          context->pool_.report(error);
      });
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

  explicit AsioContext(const AnyPool& pool) : pool_(detail::ref_to(pool)), handlers_(pool) {}
  AsioContext(const AsioContext&) = delete;
  AsioContext& operator=(const AsioContext&) = delete;

  /// Waits for the handlers that are running, and destroys the rest.
  ~AsioContext() {
    handlers_.cancel();
    handlers_.wait();
    // Asio shuts its reactor down before it joins the thread that runs it, so we join that first.
    using Scheduler = asio::detail::io_context_impl;
    if (asio::has_service<Scheduler>(*this)) asio::use_service<Scheduler>(*this).shutdown();
    shutdown();
    destroy();
  }

  [[nodiscard]] Executor get_executor() noexcept { return Executor(*this); }

 private:
  const detail::PoolRef<detail::NativePlatform> pool_;
  TaskGroup handlers_;
};

}  // namespace lockstep

#endif
