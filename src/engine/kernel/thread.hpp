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

#include "cell.hpp"
#include "loops.hpp"

namespace lockstep::detail::kernel {

using Instant = std::chrono::nanoseconds;
inline constexpr Instant never = Instant::max();

/// What a thread runs. A body is destroyed on its own thread.
class Body {
 public:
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

enum class Op : std::uint8_t { load, store, update, lock, wait, notify, start, join, yield, rest };

/// A `held` thread never moves again.
enum class Status : std::uint8_t { ready, locking, waiting, joining, resting, held };

/// What a step can affect, or be affected by.
enum class Reach : std::uint8_t { its_cells, everything, end_of_run };

/// What a client says of a step beyond its operation and cell, for an exhaustive search.
struct Intent {
  Reach reach = Reach::its_cells;
  /// It may take effect before steps that have run, as far as they are on weak memory too.
  bool is_on_weak_memory = false;
  /// If not 0, it writes only if its cell `may_hold` one of these values.
  std::uint32_t expects = 0;
};

/// What a wait touches, for an exhaustive search.
struct Wait {
  Cell* guard = nullptr;              ///< Threads that would wake the waiter step on this cell.
  std::optional<Op> recheck{};        ///< What the thread does to `guard` when it is woken.
  bool shows_spurious_wakes = false;  ///< Otherwise the thread would just wait again.
};

class Fiber;

struct Context {
  Context();
  Context(Context&&) = delete;
  ~Context();

  std::unique_ptr<Fiber> fiber;
  ThreadId id = 0;
  std::uint32_t space = 0;  ///< See `Setup::enter_space`.
  Status status = Status::ready;
  Op op = Op::start;
  Wake woken_by = Wake::ready;
  bool abandoned = false;
  bool expired = false;  ///< The ordered clock has reached its deadline.
  Cell* cell = nullptr;
  Cell* also = nullptr;  ///< A second cell that the step writes.
  Intent intent;
  bool is_in_wait = false;  ///< Then `wait` says what its next step touches, and not `cell`.
  std::uint32_t place = 0;  ///< A hash of its next step's place in the code, if the strategy asks.
  std::size_t steps_without_change = 0;
  std::size_t steps_at_this_time = 0;
  ThreadId joins = 0;
  Instant deadline = never;
  std::uint64_t history = 0;
  const void* slot = nullptr;
  Where where;
  Wait wait;
  Loops loops;
  std::string name;
  std::unique_ptr<Body> body;
  std::array<std::uint32_t, event_kinds> events{};  ///< How many of each kind it has made.
};

}  // namespace lockstep::detail::kernel
