// Runs simulated threads one step at a time, in the order that a strategy chooses. Nothing in this
// folder knows what those threads do.
//
// A step is one operation on shared state and the thread's own code up to its next one. Unlocking
// is not a step of its own: no other thread can tell it from an unlock that came at once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "clock.hpp"
#include "faults.hpp"
#include "move_list.hpp"
#include "outcome.hpp"
#include "recorder.hpp"
#include "state_hash.hpp"
#include "trace.hpp"

namespace lockstep::detail::kernel {

class Observer {
 public:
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
  /// A systematic run has them anyway, and its strategy decides.
  bool has_spurious_wakes = true;
  /// Free a failed run's memory by throwing from waits that can never end. Only for code that
  /// never waits in a `noexcept` function; otherwise such threads are dropped where they stand.
  bool unwind = false;
  /// Drop every thread where it stands, for a client that throws their memory away.
  bool stops_at_failure = false;
  bool record = false;
  /// A schedule of more turns or picks is not kept, so that a long run needs no more memory.
  std::size_t longest_schedule = ~std::size_t{0};
  /// Fail the run if the list of moves that is kept from step to step differs from a fresh one. A
  /// debug build always does.
  bool checks_kept_moves = false;
  /// For a systematic run, if the client can tell. This state makes `Loop::waiting` certain.
  Loops::StateOfThread state_of_thread = nullptr;
  /// A hash of the place of the running thread's next step, if `Where` does not tell.
  std::uint64_t (*place_of_step)(const Context& thread) = nullptr;
  /// For threads with different memory at the same addresses, their stacks too. It is called on the
  /// caller's stack of `run`, before a thread moves whose space is not that of the last.
  void (*enter_space)(const Context& thread) = nullptr;
  Observer* observer = nullptr;
  Trace* trace = nullptr;
};

/// `Context::place`, for a step at this place in the code.
inline std::uint32_t place_of(std::uint64_t code, Op op) {
  return static_cast<std::uint32_t>(mix(code, static_cast<std::uint64_t>(op)));
}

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
  /// For a step that also writes `second`.
  void step(Op op, Cell& cell, Cell& second, Where where);
  /// Holds for this thread's next step, or the end of its next wait.
  void set_intent(Intent intent) {
    if (is_systematic_) current_->intent = intent;
  }
  void set_reach(Reach reach) { set_intent({reach}); }
  /// Says that the step under way has also used `cell`. The reduced search does not hear of it, so
  /// each step that conflicts with this use must conflict with the step as it was declared.
  void touch(Cell& cell, bool writes) { state_.touch(*current_, cell, writes); }
  /// Counts from 0 in each run.
  std::uint32_t number_of(Cell& cell) { return state_.number_of(cell); }
  /// False if it was interrupted, and does not have the mutex.
  bool lock(Cell& mutex, Where where);
  bool try_lock(Cell& mutex, Where where);
  void unlock(Cell& mutex);
  /// Not a step. This is the only way to change the owner of a mutex that a thread may be locking.
  void set_owner(Cell& mutex, std::optional<ThreadId> owner);
  /// Unlocks `mutex`, if any, and waits; the caller locks it again. False on timeout.
  bool wait(Cell& condition, Cell* mutex, Instant deadline, Where where);
  /// Like `wait`, but with no step before it, so no other thread moves after the caller's last
  /// look.
  bool block(Cell& condition, const Wait& wait, Instant deadline, Where where);
  void notify(Cell& condition, bool all, Where where);
  ThreadId start(const std::string& name, std::unique_ptr<Body> body, Where where);
  /// False if it was interrupted.
  bool join(ThreadId thread, Where where);
  /// Ends the thread's `lock`, `join` or `block`, if any. `block` returns as if notified.
  void interrupt(ThreadId thread);
  /// For a thread that has yet to move. Otherwise it has the space of the one that started it.
  void set_space(ThreadId thread, std::uint32_t space) { threads_.find(thread)->space = space; }
  /// This thread never moves again, and the others go on.
  [[noreturn]] void hold();
  /// Returns once no other thread can move and no timeout is pending, or the run has failed.
  void await_rest();
  /// Ends the run now, and drops every thread where it stands.
  [[noreturn]] void stop();

  /// All that a run has done that has had one thread, no fault and no choice of moves.
  struct Position {
    std::size_t steps = 0, changes = 0, streak = 0;
    VirtualClock clock;
    Recorder recorder;
    std::array<std::uint32_t, event_kinds> events{};
  };
  [[nodiscard]] Position position() const;
  /// For the only thread of a run that has just begun, whose client has put back its own state.
  void go_on_from(const Position& position);

  std::size_t pick(std::size_t options);
  /// See `Strategy`.
  std::size_t pick_allowed(std::size_t options, const IsAllowed& is_allowed);
  bool pick_seldom();
  void remark(Remark remark) { strategy_->hear(remark); }
  [[nodiscard]] const FixedOrder* fixed_order() const { return strategy_->fixed_order(); }
  /// Whether a thread start that is allowed to fail does so now.
  bool start_fails();
  bool allocation_fails();
  Instant now();
  [[nodiscard]] Instant next_deadline() const { return VirtualClock::next_deadline(threads()); }
  /// For a client that decides by itself when time passes although threads can move.
  void move_clock_to(Instant time);

  /// Says that this thread has just changed something that the client names `kind`. Stored
  /// schedules are tied to these events, so they survive other steps being added.
  void note_event(std::uint32_t kind, std::uint64_t value = 0);
  /// Says that shared data now differs, so that the threads are not merely polling.
  void note_change() {
    clock_.note_change();
    ++changes_;
    if (is_systematic_ && current_ != nullptr) current_->loops.restart();
  }
  /// For an atomic that now has another value.
  void note_change(Cell& atomic) {
    ++atomic.changes;
    note_change();
  }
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
  [[nodiscard]] const Context& running() const { return *current_; }
  /// Requires `Setup::state_of_thread`.
  [[nodiscard]] std::uint64_t state_of_running() const { return setup_.state_of_thread(); }
  [[nodiscard]] bool woke_for_no_reason() const { return current_->woken_by == Wake::spurious; }
  [[nodiscard]] bool is_quiet() const { return quiet_; }
  [[nodiscard]] Clock clock() const { return recorder_.clock(); }
  [[nodiscard]] bool is_systematic() const { return is_systematic_; }
  /// Unlike `now`, it tells the running thread nothing.
  [[nodiscard]] Instant time() const { return clock_.now(); }
  [[nodiscard]] std::size_t steps() const { return steps_; }
  [[nodiscard]] std::size_t changes() const { return changes_; }
  [[nodiscard]] std::size_t switches() const { return recorder_.switches(); }
  [[nodiscard]] std::span<Context* const> threads() const { return threads_.live(); }
  [[nodiscard]] bool can_run(const Context& thread) const { return threads_.can_run(thread); }
  [[nodiscard]] std::size_t faults(Fault fault) const {
    return faults_[static_cast<std::size_t>(fault)];
  }
  const void*& thread_slot() { return current_->slot; }
  /// Stands for every stop token, whose insides the simulator cannot see.
  Cell& stop_tokens() { return stop_tokens_; }

  Scheduler();
  Scheduler(Scheduler&&) = delete;
  ~Scheduler();

 private:
  [[noreturn]] static void throw_not_running();
  static void thread_main();

  void begin_run(Strategy& strategy, const Setup& setup);
  void run_threads();
  ThreadId add_thread(const std::string& name, std::unique_ptr<Body> body, std::uint64_t history);
  void end_thread();
  void take_step(Op op, Cell& cell, Where where);
  void suspend(Status status, Op op, Cell* cell, Where where);
  void note_place();
  void begin_systematic_step();
  void restart_loops();
  void learn(std::uint64_t fact) { state_.learn(*current_, fact); }
  Context* choose_next();
  Context* choose_from_new_list();
  bool wakes_at_pause();
  std::size_t ask_strategy();
  Context* make_move(std::size_t index);
  bool goes_on_past_limit();
  Context* when_nothing_moves();
  void finish_outcome();
  void move_clock_if_threads_only_poll();
  bool move_clock(bool is_at_pause);
  [[nodiscard]] bool may_inject(Fault fault) const;
  std::size_t record_pick(std::size_t picked);
  void recover_from(int signal);

  static constinit LOCKSTEP_PER_SCHEDULER Scheduler* active;

  Setup setup_;
  Strategy* strategy_ = nullptr;
  Outcome outcome_;
  bool quiet_ = false;
  bool is_systematic_ = false;
  bool notes_places_ = false;
  bool changes_space_ = false;
  bool was_stopped_ = false;
  std::unique_ptr<Fiber> host_;
  Context* current_ = nullptr;
  ThreadTable threads_;
  MoveList moves_{threads_};
  std::size_t lockers_ = 0;  ///< Threads that are in `lock`.
  Recorder recorder_;
  VirtualClock clock_;
  StateHash state_;
  std::size_t steps_ = 0;
  std::size_t changes_ = 0;
  std::array<std::size_t, 2> faults_{};
  Cell starts_;
  Cell stop_tokens_;
};

}  // namespace lockstep::detail::kernel
