// Runs simulated threads one step at a time, in the order that a strategy chooses. Nothing in this
// folder knows what those threads do.
//
// A step is one operation on shared state and the thread's own code up to its next one. Unlocking
// is not a step of its own: no other thread can tell it from an unlock that came at once.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "faults.hpp"
#include "random.hpp"
#include "strategy.hpp"
#include "trace.hpp"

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

struct Failure {
  std::string kind;  ///< One of the kinds below, or the client's own.
  std::string message;
};
inline constexpr std::string_view deadlock = "deadlock";
inline constexpr std::string_view step_limit = "step-limit";
inline constexpr std::string_view uncaught = "exception";
inline constexpr std::string_view crash = "crash";

struct Outcome {
  std::optional<Failure> failure;
  // The schedules are filled in on failure, or if `Setup::record` is set.
  Recording recording;    ///< By events: the one to store.
  Recording exact;        ///< By steps: the one to edit and compare while the code stays the same.
  std::size_t steps = 0;  ///< Up to the failure, if there was one.
  std::size_t switches = 0;
};

class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;
  // These may read shared state: operations made in them are not steps.
  virtual void after_step() = 0;
  /// With the ordered clock, when no thread can move until `next`.
  virtual void before_clock_moves(Instant next) = 0;
};

struct Setup {
  std::size_t max_steps = 100'000;
  std::size_t stack_bytes = std::size_t{512} * 1024;
  std::array<std::size_t, 2> most_faults{};  ///< For each `Fault`.
  /// Whether the ordered clock also moves when threads do nothing but poll.
  bool polling_moves_clock = true;
  /// Free a failed run's memory by throwing from waits that can never end. Only for code that
  /// never waits in a `noexcept` function; otherwise such threads are dropped where they stand.
  bool unwind = false;
  /// Drop every thread where it stands, for a client that throws their memory away.
  bool stops_at_failure = false;
  bool record = false;
  Observer* observer = nullptr;
  Trace* trace = nullptr;
};

class Fiber;

class Scheduler {
 public:
  /// Runs `main` as thread 0 until every thread has ended or is stuck.
  static Outcome run(std::unique_ptr<Body> main, Strategy& strategy, const Setup& setup);
  /// Throws `std::logic_error` outside a run.
  static Scheduler& current() {
    if (active == nullptr) throw_not_running();
    return *active;
  }
  static bool is_running() { return active != nullptr; }

  /// Returns when it is this thread's turn to perform `op` on `cell`.
  void step(Op op, Cell& cell, Where where) {
    if (!quiet_) take_step(op, cell, where);
  }
  void lock(MutexCell& mutex, Where where);
  bool try_lock(MutexCell& mutex, Where where);
  void unlock(MutexCell& mutex);
  /// Not a step. It is the only way to change the owner of a mutex that a thread may be locking.
  void set_owner(MutexCell& mutex, std::optional<ThreadId> owner);
  /// Unlocks `mutex`, if any, and waits; the caller locks it again. False on timeout.
  bool wait(Cell& condition, MutexCell* mutex, Instant deadline, Where where);
  /// Like `wait`, but with no step before it, so no other thread moves after the caller's last
  /// look.
  bool block(Cell& condition, Instant deadline, Where where);
  void notify(Cell& condition, bool all, Where where);
  ThreadId start(const std::string& name, std::unique_ptr<Body> body, Where where);
  void join(ThreadId thread, Where where);
  /// Returns once no other thread can move and no timeout is pending, or the run has failed.
  void await_rest();
  /// Ends the run now, and drops every thread where it stands.
  [[noreturn]] void stop();

  std::size_t pick(std::size_t options);
  /// Whether a thread start that is allowed to fail does so now.
  bool start_fails();
  bool allocation_fails();
  Instant now();

  /// Says that this thread has just changed something that the client names `kind`. Stored
  /// schedules are tied to these events, so they survive other steps being added.
  void note_event(std::uint32_t kind, std::uint64_t value = 0);
  /// Says that shared data now differs, so that the threads are not merely polling.
  void note_change() { steps_without_change_ = 0; }
  /// Fails the run if another thread is about to use `cell`.
  void note_destroyed(const Cell& cell);

  /// The first failure counts. The run then winds down, unrecorded, so that its memory is freed.
  [[gnu::cold]] void fail(std::string kind, std::string message);
  [[nodiscard]] bool failed() const { return outcome_.failure.has_value(); }

  /// Operations made by `action` are not steps, so it must not wait.
  template <class Action>
  void quietly(Action action) {
    const bool was_quiet = std::exchange(quiet_, true);
    action();
    quiet_ = was_quiet;
  }

  [[nodiscard]] bool tracing() const { return setup_.trace != nullptr && !quiet_; }
  [[gnu::cold]] void log(std::string text, Where where, bool major);

  [[nodiscard]] ThreadId self() const { return current_->id; }
  [[nodiscard]] bool woke_for_no_reason() const { return current_->woken_by == Wake::spurious; }
  [[nodiscard]] bool is_quiet() const { return quiet_; }
  [[nodiscard]] Clock clock() const { return exact_.clock; }
  [[nodiscard]] std::size_t switches() const { return outcome_.switches; }
  [[nodiscard]] std::size_t faults(Fault fault) const {
    return faults_[static_cast<std::size_t>(fault)];
  }
  const void*& thread_slot() { return current_->slot; }
  /// Stands for every stop token, whose insides the simulator cannot see.
  Cell& stop_tokens() { return stop_tokens_; }

  Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

 private:
  enum class Status : std::uint8_t { ready, locking, waiting, joining, resting };

  static constexpr std::size_t no_move = ~std::size_t{0};

  struct Context {
    std::unique_ptr<Fiber> fiber;
    ThreadId id = 0;
    Status status = Status::ready;
    Op op = Op::start;
    Wake woken_by = Wake::ready;
    bool abandoned = false;
    bool expired = false;  ///< The ordered clock has reached its deadline.
    Cell* cell = nullptr;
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

  [[noreturn]] static void throw_not_running();
  static void thread_main();

  void begin_run(Strategy& strategy, const Setup& setup);
  ThreadId add_thread(const std::string& name, std::unique_ptr<Body> body, std::uint64_t history);
  void end_thread();
  void take_step(Op op, Cell& cell, Where where);
  void suspend(Status status, Op op, Cell* cell, Where where);
  void learn(std::uint64_t fact);
  void touch(Cell& cell, bool writes);
  Context* choose_next();
  Context* choose_from_new_list(bool must_yield);
  std::size_t ask_strategy();
  Context* make_move(std::size_t index, bool must_yield);
  bool goes_on_past_limit();
  std::size_t list_moves(bool skip_current);
  [[nodiscard]] bool can_run(const Context& thread) const;
  Context* when_nothing_moves();
  void record(const Move& move, bool is_default);
  void record_step_of_turn(ThreadId thread);
  void begin_turn(const Move& move);
  void keep_schedule();
  void count_step_for_clock();
  bool move_clock(bool is_at_pause);
  [[nodiscard]] bool threads_only_poll() const;
  [[nodiscard]] bool may_inject(Fault fault) const;
  std::size_t record_pick(std::size_t picked);
  void recover_from(int signal);
  [[nodiscard]] std::string describe_waits() const;

  static constinit LOCKSTEP_PER_SCHEDULER Scheduler* active;

  Setup setup_;
  Strategy* strategy_ = nullptr;
  Outcome outcome_;
  bool quiet_ = false;
  bool hashes_state_ = false;
  std::unique_ptr<Fiber> host_;
  Context* current_ = nullptr;
  std::vector<std::unique_ptr<Context>> contexts_;
  std::vector<Context*> live_;  ///< In order of thread.
  std::vector<Context*> spare_;
  std::vector<std::optional<std::uint64_t>> ended_;  ///< Each ended thread's history.
  std::vector<Move> moves_;
  std::vector<Context*> movers_;
  Choice choice_{};  ///< Among `moves_`. Kept from step to step, since little of it changes.
  /// The current thread's place in `moves_`, for as long as the other threads' moves there are
  /// still right. Most steps change none of those, and listing them is the largest cost of a step.
  std::size_t own_move_ = no_move;
  std::size_t lockers_ = 0;  ///< Threads that are in `lock`.
  Schedule exact_;
  std::vector<Turn> turns_by_event_;  ///< One for each turn of `exact_`.
  bool step_is_recorded_ = false;
  std::size_t needed_turns_ = 0;  ///< The turns after these are what the default would do.
  std::uint64_t state_ = 0;
  std::uint64_t hash_of_steps_ = 0;
  std::uint64_t hash_of_events_ = 0;
  std::uint64_t hash_of_first_events_ = 0;
  std::size_t events_noted_ = 0;
  std::size_t steps_ = 0;
  std::size_t streak_ = 0;
  std::size_t early_timeouts_ = 0;
  std::size_t spurious_wakes_ = 0;
  std::size_t steps_without_change_ = 0;
  std::size_t clock_moved_at_ = 0;
  std::array<std::size_t, 2> faults_{};
  Instant now_{};
  Cell starts_;
  Cell stop_tokens_;
};

}  // namespace lockstep::detail::kernel
