// One simulated thread, and what its next step will touch.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "schedule.hpp"

namespace lockstep::detail::kernel {

using Instant = std::chrono::nanoseconds;
inline constexpr Instant never = Instant::max();

/// What a thread runs. It is destroyed on that thread.
class Body {
 public:
  Body() = default;
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  virtual ~Body() = default;
  virtual void run() = 0;
};

template <class F>
std::unique_ptr<Body> make_body(F callable) {
  struct Holder final : Body {
    explicit Holder(F&& given) : held(std::move(given)) {}
    void run() override { held(); }
    F held;
  };
  return std::make_unique<Holder>(std::move(callable));
}

/// Anything that threads share. `history` is a hash of the steps that led to its last write.
struct Cell {
  std::uint64_t history = 0;
};

struct MutexCell : Cell {
  std::optional<ThreadId> owner;
};

enum class Op : std::uint8_t { load, store, update, lock, wait, notify, start, join, yield, rest };

/// A `held` thread never moves again.
enum class Status : std::uint8_t { ready, locking, waiting, joining, resting, held };

class Fiber;

struct Context {
  Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  std::unique_ptr<Fiber> fiber;
  ThreadId id = 0;
  Status status = Status::ready;
  Op op = Op::start;
  Wake woken_by = Wake::ready;
  bool abandoned = false;
  bool expired = false;  ///< The ordered clock has reached its deadline.
  Cell* cell = nullptr;
  Cell* also = nullptr;  ///< A second cell that the step writes.
  std::size_t steps_without_change = 0;
  std::size_t steps_at_this_time = 0;
  ThreadId joins = 0;
  Instant deadline = never;
  std::uint64_t history = 0;
  const void* slot = nullptr;
  Where where;
  std::string name;
  std::unique_ptr<Body> body;
  std::array<std::uint32_t, event_kinds> events{};  ///< How many of each kind it has made.
};

}  // namespace lockstep::detail::kernel
