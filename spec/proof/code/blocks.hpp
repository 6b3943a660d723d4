// The executor's building blocks, as the table sees them: each function takes its operation, and
// gives every answer that the operation has. Include this first. The headers that it stands for
// are then empty, and CMakeLists.txt lists them.
#pragma once

#include <optional>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/platform/native_platform.hpp"
#include "lockstep/options.hpp"
#include "lockstep/run_state.hpp"
#include "spec/proof/code/walk.hpp"

// The inner namespace keeps these apart from the real ones, which the same program has.
namespace lockstep::detail::inline stand_in {

namespace code = proof::code;
using code::Answer, code::choose, code::Op, code::path, code::require, code::take;

inline bool either() { return choose(2) == 1; }

// ---- Tasks ----

enum class Whose : std::uint8_t { own = 1, head, failed, others };

inline Task make_task(Whose whose) {
  return {[] {}, {.tag = static_cast<std::uint32_t>(whose)}};
}

inline bool is(Whose whose, const Task& task) {
  return task && task.tag() == static_cast<std::uint32_t>(whose);
}

/// The task goes to another thread, or has met its fate.
inline void pass_on(Task& task, Whose whose = Whose::own) {
  require(is(whose, task), "it passes on a task that it does not hold");
  task.reset();
}

/// The task goes to the queue or to a worker, so this thread no longer answers for its count.
inline void give_to_pool(Task& task) {
  require(path->counted-- != 0, "it gives the pool a task that it has not counted");
  pass_on(task);
}

struct Thrown {};

// ---- The platform ----

struct AskingPlatform : NativePlatform {
  /// The compiled files have only one, which numbers the threads.
  template <class T>
  struct Atomic : std::atomic<T> {
    using std::atomic<T>::atomic;
    static T fetch_add(T /*amount*/) { return 0; }
  };

  struct Mutex {
    /// No lock but the pool's own keeps other threads out.
    static inline const Mutex* main = nullptr;
    void lock(Where where) const {
      if (this == main) take(Op::lock_main, where);
    }
    void unlock() const {
      if (this == main) take(Op::unlock_main, {});
    }
  };

  struct Condition {
    static bool wait_until(const Mutex& /*mutex*/, Instant /*deadline*/, Where where) {
      take(Op::await_end, where);
      take(Op::end_awaiting, where);
      return !(path->time_is_up = either());
    }
    static void notify_all(Where where = Where::current()) { take(Op::wake_awaiting, where); }
    static void notify_one() { code::refuse("it wakes only one awaiting thread"); }
  };

  static Instant now() { return std::chrono::seconds(10); }

  /// For this operation the C++ has an event and no other call.
  static void observe(const Event& event) {
    if (event.kind != EventKind::worker_wanted) return;
    require(std::exchange(path->readings.left, code::Left::unread) == code::Left::some,
            "it wants a worker when none is left to start");
    take(Op::worker_wanted, Answer::yes, event.where);
  }
};

template <class P>
struct Deadline {
  Instant at{};
  static Deadline of(const WaitLimit& /*limit*/) { return {}; }
  [[nodiscard]] bool is_stopped() const { return has_come(); }
  [[nodiscard]] bool has_come() const {
    const bool has = either();
    path->time_is_up = path->time_is_up || has;
    return has;
  }
};

inline bool allows_waiting(const WaitLimit& limit) { return Timeout::zero() < limit.time_left(); }

// ---- The control word ----

struct Word {
  RunState state;
  code::Count count;

  ~Word() { static_cast<volatile RunState&>(state) = {}; }  // As for a `Count`.

  [[nodiscard]] bool is_running() const { return state == RunState::running; }
  [[nodiscard]] bool is_shutdown() const { return state == RunState::shutdown; }
  [[nodiscard]] bool is_stopping() const { return state >= RunState::stop; }
};

enum class Reason : std::uint8_t { not_started, no_more_work, abrupt_exit };

template <class P>
class ControlWord {
 public:
  /// Between calls, any thread may read the word.
  static Word load(Where where = Where::current()) {
    if (path->call.cursor.node == table::returned) return read();
    code::reach(Op::read_word, where);
    Word word = read();
    code::give(Answer::done, where);
    return word;
  }

  static bool try_reserve(Word& seen, Where where = Where::current()) {
    return swap(Op::reserve, seen, where);
  }
  static bool try_retire(Word seen, Where where = Where::current()) {
    return swap(Op::retire, seen, where);
  }
  static bool try_tidy(Word seen, Where where = Where::current()) {
    return swap(Op::tidy, seen, where);
  }

  static void release_slot(Reason reason, Where where = Where::current()) {
    constexpr std::array ops{Op::release_unused, Op::release_when_done, Op::release_abruptly};
    take(ops.at(static_cast<std::size_t>(reason)), where);
  }

  static void advance(RunState target, Where where = Where::current()) {
    constexpr std::array ops{Op::none, Op::shut_down, Op::stop, Op::none, Op::terminate};
    const Op op = ops.at(static_cast<std::size_t>(target));
    require(op != Op::none, "it advances to a state that needs a swap");
    take(op, where);
  }

 private:
  /// This makes the only two assumptions about other threads, which ../code_claims.cpp names.
  static Word read() {
    path->least_state +=
        static_cast<int>(choose(table::state_names.size() - std::size_t(path->least_state)));
    path->call.state = path->least_state;
    Word word{static_cast<RunState>(path->call.state), code::Count::read(table::count)};
    if (path->call.slot != 0) path->readings.orders[table::count] = code::same | code::above;
    return word;
  }

  static bool swap(Op op, Word& seen, Where where) {
    code::reach(op, where);
    require(seen.count.is_latest(table::count) && static_cast<int>(seen.state) == path->call.state,
            "it swaps from a word that is not the last that it read");
    const bool won = either();
    seen =
        won ? Word{op == Op::tidy ? RunState::tidying : seen.state, code::Count::read(table::count)}
            : read();
    path->call.state = static_cast<int>(seen.state);
    code::give(won ? Answer::won : Answer::lost, where);
    return won;
  }
};

// ---- The limits ----

enum class Bound : std::uint8_t { core, max };
using Size = code::Count;

struct Sizes {
  Size core{}, max{};
  bool core_times_out = false;
  [[nodiscard]] Size minimum() const { return core_times_out ? 0 : core; }
};

struct Settings {
  Sizes sizes;
  Timeout keep_alive;
};

inline constexpr std::chrono::seconds the_keep_alive{2};

template <class P>
struct Limits {
  static Size of(Bound bound, Where where = Where::current()) {
    code::reach(bound == Bound::core ? Op::read_core : Op::read_max, where);
    Size size = Size::read(bound == Bound::core ? table::core : table::max);
    code::give(Answer::done, where);
    return size;
  }

  static Sizes sizes(Where where = Where::current()) {
    code::reach(Op::read_sizes, where);
    Sizes sizes{Size::read(table::minimum), Size::read(table::max), either()};
    if (sizes.core_times_out) sizes.core = Size::unknown();
    path->readings.minimum_is_zero = sizes.core_times_out;
    code::give(Answer::done, where);
    return sizes;
  }

  static Size max_unreported() { return Size::unknown(); }
  static Timeout keep_alive() { return the_keep_alive; }

  static Sizes set_sizes(std::optional<Size> core, std::optional<Size> max,
                         Where where = Where::current()) {
    if (take(Op::check_settings, where) == Answer::failed) throw Thrown();
    Sizes old{Size::read(code::Readings::old_core), Size::read(code::Readings::old_max)};
    const auto rise = [](bool rose) { return rose ? Answer::raised : Answer::not_raised; };
    if (core) take(Op::change_core, rise(*core > old.core), where);
    if (max) take(Op::change_max, rise(*max > old.max), where);
    return old;
  }

  static Settings update(const auto& change, Where where = Where::current()) {
    if (take(Op::check_settings, where) == Answer::failed) throw Thrown();
    const Settings before{{.core_times_out = either()}, the_keep_alive};
    Settings after = before;
    change(after);
    const bool turned_on = after.sizes.core_times_out && !before.sizes.core_times_out;
    if (code::next_operation() == Op::keep_alive_fell) {
      code::give(after.keep_alive < before.keep_alive ? Answer::yes : Answer::no, where);
    } else {
      take(Op::change_core_timeout, turned_on ? Answer::turned_on : Answer::not_turned_on, where);
    }
    return before;
  }
};

// ---- Workers ----

/// Where this thread's workers are.
struct Workers {
  void* own = nullptr;
  void* made = nullptr;
};
inline Workers* workers = nullptr;

template <class P, class Queue>
struct Worker {
  Worker() = default;
  Worker(std::uint64_t /*number*/, ThreadSetup&& /*setup*/, Queue& /*queue*/) {
    workers->made = this;
  }
  Worker(Worker&&) = delete;
  ~Worker() {
    if (workers->made == this) workers->made = nullptr;
  }

  ThreadSetup setup;
  Task first_task;
  bool is_locked = false;
  bool awaits_interrupt = false;

  Task begin(Where where = Where::current()) {
    take_own(Op::begin, where);
    if (first_task) --path->counted;
    path->owes_on_exit = true;
    return std::exchange(first_task, {});
  }
  void lock(Where where = Where::current()) { take_own(Op::lock_self, where), is_locked = true; }
  void finish(Where where = Where::current()) { take_own(Op::finish, where), is_locked = false; }
  void interrupt(Where where = Where::current()) { take_own(Op::set_interrupt, where); }
  bool clear_interrupt(Where where = Where::current()) {
    return take_own(Op::clear_interrupt, where) == Answer::was_set;
  }
  void interrupt_if_started(Where where = Where::current()) {
    require(std::exchange(awaits_interrupt, false), "it interrupts a worker that it did not copy");
    take(Op::interrupt_begun, either() ? Answer::interrupted : Answer::not_begun, where);
  }
  [[nodiscard]] bool is_busy() const { return is_locked; }

  // NOLINTNEXTLINE(modernize-use-nodiscard): most steps have only one answer
  Answer take_own(Op op, Where where) const {
    require(workers->own == this, "it acts as a worker that is not its own");
    return take(op, where);
  }
};

struct WorkerCounts {
  std::size_t size = 1, active = 0;
};

template <class P, class Worker>
struct WorkerSet {
  using WorkerPtr = std::shared_ptr<Worker>;

  /// A list of any length, which is not known until its end.
  struct Copy {
    struct Iterator {
      const WorkerPtr& worker;
      const WorkerPtr& operator*() const { return worker; }
      void operator++() const { require(!worker->awaits_interrupt, "it passes over a worker"); }
      bool operator==(std::default_sentinel_t /*end*/) const {
        if (worker && (worker->awaits_interrupt = either())) return false;
        return take(Op::interrupt_begun, Answer::none_left, {}), true;
      }
    };
    [[nodiscard]] Iterator begin() const { return {any}; }
    [[nodiscard]] std::default_sentinel_t end() const { return {}; }
    WorkerPtr any;
  };

  static void add(const WorkerPtr& worker, bool with_task, Where where = Where::current()) {
    take_for(*worker, Op::join_set, where);
    require(with_task == static_cast<bool>(worker->first_task), "it misstates the first task");
  }
  static void remove(Worker& worker, Where where = Where::current()) {
    take_for(worker, Op::leave_set, where);
    require(!is(Whose::failed, worker.first_task), "it keeps a task that it has failed");
  }

  static void interrupt_idle(Where where = Where::current()) {
    take(Op::list_workers, where);
    while (take(Op::interrupt_idle, where) != Answer::none_left) {
    }
  }

  static void interrupt_one_idle(Where where = Where::current()) {
    take(Op::list_workers, where);
    for (Answer answer = Answer::busy; answer == Answer::busy || answer == Answer::not_begun;)
      answer = take(Op::interrupt_idle, where);
  }

  static Copy copy(Where where = Where::current()) {
    if (take(Op::allocate, where) == Answer::failed) throw Thrown();
    take(Op::copy_workers, where);
    return {std::make_shared<Worker>()};
  }

  static WorkerCounts counts(Where where = Where::current()) {
    return {.active = take(Op::are_all_busy, where) == Answer::yes ? 1U : 0U};
  }

  static void take_for(const Worker& worker, Op op, Where where) {
    require(&worker == (workers->made != nullptr ? workers->made : workers->own),
            "it names the wrong worker");
    take(op, where);
  }
};

// ---- Blocked callers ----

template <class P>
struct BlockedCallers {
  static void wake_one(Where where = Where::current()) { take(Op::wake_blocked, where); }
  /// The table lets any sleeper wake for no reason.
  static void wake_all() {
    if (code::next_operation() == Op::lock_main) ++path->lists_woken;
  }

  class Caller {
   public:
    explicit Caller(BlockedCallers& /*all*/) {}
    Caller(Caller&&) = delete;
    ~Caller() {
      if (has_slept_) take(Op::pass_on, {});
    }

    static void prepare(Where where = Where::current()) {
      take(Op::prepare, where);
      path->has_waited_for_room = true;
    }

    bool wait(Instant /*deadline*/, Where where = Where::current()) {
      if (take(Op::allocate, where) == Answer::failed) throw Thrown();
      if (take(Op::fall_asleep, where) == Answer::changed) return true;
      has_slept_ = true;
      return take(Op::wake_up, where) == Answer::woken && !(path->time_is_up = either());
    }

   private:
    bool has_slept_ = false;
  };
};

template <class P>
struct WaitingWorkers {
  class Waiter {
   public:
    Waiter(WaitingWorkers& /*all*/, const auto& /*wake*/)
        : is_counted_(take(Op::count_as_waiting, {}) == Answer::yes) {
      require(std::exchange(path->must_count_as_waiting, false),
              "it counts a caller who may not wait");
      if (is_counted_) take(Op::release_waiting, {});
    }
    Waiter(Waiter&&) = delete;
    ~Waiter() {
      if (is_counted_) take(Op::stop_waiting, {});
    }
    [[nodiscard]] bool is_released(Where where = Where::current()) const {
      require(exists_, "it asks a waiter that it has not made");
      return is_counted_ && take(Op::is_released, where) == Answer::yes;
    }

   private:
    bool is_counted_;
    bool exists_ = true;
  };

  static void slot_was_released(Where where = Where::current()) {
    take(Op::release_waiting, where);
  }
};

}  // namespace lockstep::detail::inline stand_in
