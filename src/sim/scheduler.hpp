// Runs simulated threads one step at a time, in the order that a strategy chooses.
//
// A step is one operation on shared state and the thread's own code up to its next one. Unlocking
// is not a step of its own: no other thread can tell it from an unlock that came at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lockstep/detail/platform.hpp"
#include "random.hpp"
#include "strategy.hpp"
#include "trace.hpp"

namespace lockstep::sim::detail {

using lockstep::detail::Instant;
using lockstep::detail::never;

/// Anything that threads share. `history` is a hash of the steps that led to its last write.
struct Cell {
  std::uint64_t history = 0;
};

struct MutexCell : Cell {
  std::optional<ThreadId> owner;
};

enum class Op : std::uint8_t { load, store, update, lock, wait, notify, start, join, yield, rest };

struct Failure {
  std::string kind;  ///< A promise, or one of the kinds below.
  std::string message;
};
inline constexpr std::string_view deadlock = "deadlock";
inline constexpr std::string_view step_limit = "step-limit";
inline constexpr std::string_view uncaught = "exception";

struct Outcome {
  std::optional<Failure> failure;
  Recording recording;    ///< The schedule is filled in on failure, or if `Setup::record` is set.
  std::size_t steps = 0;  ///< Up to the failure, if there was one.
  std::size_t switches = 0;
};

class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;
  virtual void on_event(ThreadId thread, const Event& event) = 0;
  /// May read shared state: operations made here are not steps.
  virtual void after_step() = 0;
};

struct Setup {
  std::size_t max_steps = 100'000;
  std::size_t failing_starts = 0;
  /// Free a failed run's memory by throwing from waits that can never end. Only for code that
  /// never waits in a `noexcept` function; otherwise such threads are dropped where they stand.
  bool unwind = false;
  bool record = false;
  Observer* observer = nullptr;
  Trace* trace = nullptr;
};

class Fiber;

class Scheduler {
 public:
  /// Runs `main` as thread 0 until every thread has ended or is stuck.
  static Outcome run(Task main, Strategy& strategy, const Setup& setup);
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
  /// Unlocks `mutex`, if any, and waits; the caller locks it again. False on timeout.
  bool wait(Cell& condition, MutexCell* mutex, Instant deadline, Where where);
  void notify(Cell& condition, bool all, Where where);
  ThreadId start(const std::string& name, Task body, Where where);
  void join(ThreadId thread, Where where);
  /// Returns once no other thread can move and no timeout is pending, or the run has failed.
  void await_rest();

  std::size_t pick(std::size_t options);
  /// Whether a thread start that is allowed to fail does so now.
  bool start_fails();
  Instant now();
  void observe(const Event& event);

  /// The first failure counts. The run then winds down, unrecorded, so that its memory is freed.
  void fail(std::string kind, std::string message);
  [[nodiscard]] bool failed() const { return outcome_.failure.has_value(); }

  /// Operations made by `action` are not steps, so it must not wait.
  template <class Action>
  void quietly(Action action) {
    const bool was_quiet = std::exchange(quiet_, true);
    action();
    quiet_ = was_quiet;
  }

  [[nodiscard]] bool tracing() const { return setup_.trace != nullptr && !quiet_; }
  void log(std::string text, Where where, bool major);

  [[nodiscard]] ThreadId self() const { return current_->id; }
  [[nodiscard]] std::size_t failed_starts() const { return failed_starts_; }
  const void*& thread_slot() { return current_->slot; }
  /// Stands for every stop token, whose insides the simulator cannot see.
  Cell& stop_tokens() { return stop_tokens_; }

  Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

 private:
  enum class Status : std::uint8_t { ready, locking, waiting, joining, resting };

  struct Context {
    std::unique_ptr<Fiber> fiber;
    ThreadId id = 0;
    Status status = Status::ready;
    Op op = Op::start;
    Wake woken_by = Wake::ready;
    bool abandoned = false;
    Cell* cell = nullptr;
    ThreadId joins = 0;
    Instant deadline = never;
    std::uint64_t history = 0;
    const void* slot = nullptr;
    Where where;
    std::string name;
    Task body;
  };

  [[noreturn]] static void throw_not_running();
  static void thread_main();

  void begin_run(Strategy& strategy, const Setup& setup);
  ThreadId add_thread(const std::string& name, Task body, std::uint64_t history);
  void end_thread();
  void take_step(Op op, Cell& cell, Where where);
  void suspend(Status status, Op op, Cell* cell, Where where);
  void learn(std::uint64_t fact);
  void touch(Cell& cell, bool writes);
  Context* choose_next();
  std::optional<std::size_t> list_moves(bool skip_current);
  [[nodiscard]] bool can_run(const Context& thread) const;
  Context* when_nothing_moves();
  void record(const Move& move, bool is_default);
  void keep_schedule();
  [[nodiscard]] std::string describe_waits() const;

  static constinit thread_local Scheduler* active;

  Setup setup_;
  Strategy* strategy_ = nullptr;
  Outcome outcome_;
  bool quiet_ = false;
  std::unique_ptr<Fiber> host_;
  Context* current_ = nullptr;
  std::vector<std::unique_ptr<Context>> contexts_;
  std::vector<Context*> live_;  ///< In order of thread.
  std::vector<Context*> spare_;
  std::vector<std::optional<std::uint64_t>> ended_;  ///< Each ended thread's history.
  std::vector<Move> moves_;
  std::vector<Context*> movers_;
  Schedule schedule_;
  std::size_t needed_turns_ = 0;  ///< The turns after these are what the default would do.
  std::uint64_t state_ = 0;
  std::uint64_t fingerprint_ = 0;
  std::size_t steps_ = 0;
  std::size_t streak_ = 0;
  std::size_t early_timeouts_ = 0;
  std::size_t spurious_wakes_ = 0;
  std::size_t failed_starts_ = 0;
  Instant now_{};
  Cell starts_;
  Cell stop_tokens_;
};

}  // namespace lockstep::sim::detail
