#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <atomic>
#include <cstdint>

#include "lockstep/task_queue.hpp"

namespace lockstep {

namespace detail {
/// Differs for every pool that the process ever makes, which an address does not. Each shared
/// library may have a counter of its own, so the counter's address is part of it.
struct PoolId {
  const void* counter = nullptr;
  std::uint64_t number = 0;
  bool operator==(const PoolId&) const = default;

  static PoolId next() {
    static std::atomic<std::uint64_t> pools{0};
    return {&pools, pools.fetch_add(1)};
  }
};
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

struct detail::HandleAccess {
  static TaskHandle handle(PoolId pool, Ticket ticket) { return {pool, ticket}; }
  static bool is_from(PoolId pool, TaskHandle handle) { return handle.pool_ == pool; }
  static Ticket ticket(TaskHandle handle) { return handle.ticket_; }
};

}  // namespace lockstep

#endif
