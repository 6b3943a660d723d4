// What `PoolCore` has round the algorithm: threads, the user's code, counters and records. Here the
// user's code does whatever it may do, and counters keep only what one call adds.
#pragma once

#include <unwind.h>

#include "lockstep/task_handle.hpp"
#include "spec/proof/code/queue.hpp"

namespace lockstep::detail::inline stand_in {

/// Unwinds the stack as `pthread_exit` does, with an exception that is not of C++.
inline void end_thread() {
  path->thread_was_ended = true;
  auto* foreign = new _Unwind_Exception();
  foreign->exception_cleanup = [](_Unwind_Reason_Code, _Unwind_Exception* self) { delete self; };
  _Unwind_RaiseException(foreign);
}

/// Only the starts that `add_worker_for` and `prestart` make are asked about later.
inline void throw_from_start(bool is_for_task) {
  if (is_for_task || path->is_prestart) path->start_threw = true;
  throw Thrown();
}

/// The table's function for each way into the algorithm.
struct Entry {
  PoolCall call;
  const char* function;
  bool has_task = false;
};
inline constexpr std::array<Entry, 20> entries{{
    {PoolCall::execute, "call_execute", true},
    {PoolCall::wait_for_room, "wait_for_room", true},
    {PoolCall::beyond_capacity, "queue_beyond_capacity", true},
    {PoolCall::batch, "execute_all"},
    {PoolCall::schedule, "schedule", true},
    {PoolCall::shutdown, "shutdown"},
    {PoolCall::shutdown_now, "shutdown_now"},
    {PoolCall::await_termination, "await_termination"},
    {PoolCall::wake_for_stop, "wake_awaiting_threads"},
    {PoolCall::take_back, "take_back"},
    {PoolCall::take_oldest, "take_oldest"},
    {PoolCall::prestart, "prestart"},
    {PoolCall::set_core, "set_core"},
    {PoolCall::set_max, "set_max"},
    {PoolCall::set_sizes, "set_sizes"},
    {PoolCall::set_keep_alive, "set_keep_alive"},
    {PoolCall::allow_core_timeout, "allow_core_timeout"},
    {PoolCall::worker, "worker_thread"},
    {PoolCall::worker_with_task, "worker_thread", true},
    {PoolCall::add_worker_for_timers, "add_worker_for_timers"},
}};

template <class P>
struct Threads {
  /// One call of the table, from its first line to its return.
  class Inside {
   public:
    Inside(const Threads& /*threads*/, PoolCall call, Where where = Where::current()) {
      const auto* entry = std::ranges::find(entries, call, &Entry::call);
      if (entry == entries.end()) return;  // It is part of the call that it is made in.
      if (path->call.cursor.node != table::returned) {
        require(call == PoolCall::add_worker_for_timers || call == PoolCall::beyond_capacity,
                "it makes a call inside another");
        take(call == PoolCall::beyond_capacity ? Op::call_beyond : Op::call_for_timers, where);
      } else if (call == PoolCall::beyond_capacity) {
        require(path->has_room_beside_turns, "it goes beyond the capacity with no reason");
      }
      outer_ = code::begin_call(entry->function, entry->has_task);
    }
    Inside(Inside&&) = delete;
    ~Inside() {
      if (outer_) code::end_call(*outer_);
    }

   private:
    std::optional<code::Call> outer_;
  };

  static void start(const std::string& /*name*/, PoolCall call, const Size& /*most*/,
                    const auto& body, Where where = Where::current()) {
    require(body.worker_.get() == workers->made, "it starts a worker that it did not make");
    const bool with_task = call == PoolCall::worker_with_task;
    if (take(with_task ? Op::start_with_task : Op::start_thread, where) == Answer::failed)
      throw_from_start(with_task);
    Task& first_task = body.worker_->first_task;
    if (with_task) give_to_pool(first_task);
    require(!first_task, "the new thread has a task that the table does not give it");
    // The new thread may write there from now on.
    if (with_task) first_task = make_task(Whose::others);
  }
};

struct Counter {
  static std::uint64_t load() { return 0; }
  static std::uint64_t fetch_add(std::uint64_t amount) {
    return path->counted_rejections += amount, 0;
  }
  static void store(std::uint64_t /*value*/) { code::refuse("it overwrites a shared counter"); }
};

template <class P>
struct TaskCounts {
  Counter rejected;
  BlockedCallers<P> idle_waiters;
  static void count_offered(std::size_t tasks = 1) {
    require((path->counted += tasks) <= 8, "it counts tasks that it never gives up");
  }
  static void count_not_run(std::size_t tasks = 1) {
    require(path->counted >= tasks, "it counts a task as not run that it does not hold");
    path->counted -= tasks;
  }
  /// A thread that the error handler has ended comes here a second time.
  static void task_completed(const auto& /*queue*/, Where where = Where::current()) {
    const bool threw = std::exchange(path->task_threw, false);
    if (!path->thread_was_ended || code::next_operation() == Op::task_threw)
      take(Op::task_threw, threw ? Answer::yes : Answer::no, where);
    path->may_end_in_error_handler = threw && !path->thread_was_ended;
    path->owes_report = threw || path->thread_was_ended;
  }
};

struct Wrapped {
  Task task;
  Instant ready_at;
};

struct Callbacks {
  struct Factory {
    [[nodiscard]] const Factory* get() const { return this; }
    std::optional<ThreadSetup> operator()(std::uint64_t /*number*/,
                                          Where where = Where::current()) const {
      code::reach(Op::make_worker, where);
      const bool is_for_task = code::is_just_inside("add_worker_for");
      if (take(Op::make_worker, where) == Answer::ok) return ThreadSetup();
      if (either()) throw_from_start(is_for_task);
      return std::nullopt;
    }
  } thread_factory;

  struct {
    static std::shared_ptr<Wrapped> wrap(Task& /*task*/) { return nullptr; }
  } wrapper;

  static void fail(Task& task, const std::exception_ptr& error, Where where = Where::current()) {
    require(error != nullptr, "it fails a task with no error");
    const bool is_head = is(Whose::head, task);
    take(is_head ? Op::fail_head : Op::fail_task, where);
    require(path->counted != 0, "it fails a task that `wait_idle` no longer waits for");
    pass_on(task, is_head ? Whose::head : Whose::own);
    task = make_task(Whose::failed);
  }

  /// The error handler may end its thread, when it hears of a task.
  static void report(const std::exception_ptr& error) {
    report_or_abort(error);
    if (std::exchange(path->may_end_in_error_handler, false) && either()) end_thread();
  }
  static void report_or_abort(const std::exception_ptr& error) {
    require(error && std::exchange(path->owes_report, false), "it reports what is no error");
  }
  static void call_and_report(const std::function<void()>& /*on_exit*/) {
    code::reach(Op::none, {});
    require(std::exchange(path->owes_on_exit, false), "it calls on_exit out of turn");
  }
  static void call_terminated(Where where = Where::current()) {
    take(Op::run_terminated_hook, where);
  }
};

enum class UnderWay : std::uint8_t { unbounded };

template <class P>
struct Target {
  struct Given {
    std::exception_ptr refusal;
  };
  static Given give(Task& /*task*/, UnderWay /*how*/) {
    code::refuse("it gives the pool a stand-in");
  }

  bool is_bounded = true;
  Counter turns_gone;
  /// A caller who finds the queue full only of strands' turns leaves as if its deadline had come.
  struct {
    static std::uint64_t load() {
      path->has_read_turns = true;
      return (path->has_room_beside_turns = Deadline<P>().has_come()) ? 1 : 0;
    }
  } turns_made;
  struct StopList {
    static void stop_all() {
      require(code::next_operation() == Op::wake_blocked, "it stops the subtasks out of turn");
      path->has_stopped_subtasks = true;
    }
  };
  const StopList* stop_list = nullptr;
};

template <class T>
using Ref = std::shared_ptr<T>;

template <class P>
struct WakeOnStop {
  WakeOnStop(const Deadline<P>& /*deadline*/, const auto& /*awaited*/) {}
};

template <class P>
struct PoolParts {
  explicit PoolParts(Options& options) : grows_first(options.grow_before_queueing) {}

  ControlWord<P> control;
  Limits<P> limits;
  BlockedCallers<P> blocked_callers;
  const bool grows_first;
  const std::shared_ptr<Threads<P>> threads = std::make_shared<Threads<P>>();
  WaitingWorkers<P> waiting_workers;
  TaskCounts<P> tasks;
  Callbacks callbacks;
  const PoolId id{};
};

// The compiled functions name these only where no function of the table goes.
template <class P>
struct Within;
template <class P>
struct Due;

/// The record of a periodic task.
template <class P, class Callable>
struct Job {
  Job(std::in_place_t /*tag*/, Task /*task*/, Target<P>* /*target*/) {}
  virtual ~Job() = default;
  virtual bool run(const std::stop_token& stop, Due<P>& due) = 0;
  [[nodiscard]] bool is_cancelled(Where where = Where::current()) const {
    return take(Op::next_run_wanted, where) == Answer::no;
  }
};

template <class P>
struct Runner {
  explicit Runner(const void* /*record*/) {}
  void operator()() const {}
};

}  // namespace lockstep::detail::inline stand_in
