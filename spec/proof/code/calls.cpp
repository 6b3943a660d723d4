// The one file that compiles the library for the proof. Each call here is made as the public class
// makes it, and then its result must be the table's.
#include "spec/proof/code/calls.hpp"

#include "spec/proof/code/surroundings.hpp"
// These are the files that ship. They need the stand-ins above.
#include "lockstep/detail/calls/timers.hpp"
#include "lockstep/detail/pool/batch.hpp"
#include "lockstep/detail/pool/setters.hpp"

namespace lockstep::detail {

using P = AskingPlatform;
using Queue = DelayQueue<P>;
using Pool = PoolCore<P, Queue>;

// Two functions of `PoolCore` are single operations of the table, and stand-ins too.

/// It keeps only the last task, so that any number can be drained.
template <>
void Pool::hand_back(Task& task, std::vector<Task>& drained) {
  take(Op::hand_back_head, {});
  require(is(Whose::head, task), "it hands back a task that it does not hold");
  --path->counted;
  drained.clear();
  drained.push_back(std::move(task));
}

/// The function below takes its place, and calls the real `queue_next_run`.
template <>
bool Periodic<P, Queue>::run(const std::stop_token& /*outside*/, Due<P>& /*due*/) {
  code::refuse("a record is run directly");
}

/// For a task with a period of 3 s that was due at 2 s, and has run until 10 s.
static void queue_next_run(Pool& pool) {
  using namespace std::chrono_literals;
  struct Case {
    Timeout period;
    Repeat repeat;
    Instant due;
  };
  const Case taken =
      std::array<Case, 4>{{{3s, Repeat::fixed_delay, 13s},
                           {3s, Repeat::fixed_rate, 5s},
                           {3s, Repeat::fixed_rate_skipping, 11s},
                           {Timeout::forever(), Repeat::fixed_rate, never}}}[choose(4)];
  path->next_run_due = taken.due.count();
  const auto wrapped = std::make_shared<Wrapped>();
  Periodic<P, Queue>(make_task(Whose::own), pool.shared_from_this(), {2s, own_ticket + 1},
                     taken.period, taken.repeat, wrapped)
      .queue_next_run(pool);
  require(wrapped->ready_at == taken.due, "it misstates when the next run is ready");
  path->next_run_due = 0;
}

template <>
std::exception_ptr Pool::run_and_destroy_task(Worker& worker, Task& task) {
  worker.take_own(Op::run_task, {});
  pass_on(task);
  if (Queue::holds_timers() && take(Op::task_repeats, {}) == Answer::yes) {
    queue_next_run(*this);
    path->ticket = no_ticket;
    take(Op::run_after_execute, {});
  }
  path->task_threw = either();
  if (path->task_threw && either()) end_thread();
  return path->task_threw ? make_error<Thrown>() : nullptr;
}

namespace {

using Inside = Threads<P>::Inside;
using Giver = Submission<P, Queue>;

/// In static storage, where the search sees any change to it.
alignas(Pool) std::array<std::byte, sizeof(Pool)> storage;

Pool& pool() { return *std::launder(reinterpret_cast<Pool*>(storage.data())); }

/// Whether `call` threw.
bool throws(const auto& call) { return attempt(call) != nullptr; }

/// `give` returns whether the pool accepted the task.
void give_task(const auto& give, bool is_for_handler = false) {
  Task task = make_task(Whose::own);
  bool accepted = false;
  throws([&] {
    Giver giver(pool());
    giver.is_for_handler_ = path->must_count_as_waiting = is_for_handler;
    accepted = give(giver, task);
  });
  require(path->counted_rejections == (accepted ? 0U : 1U), "it miscounts the rejections");
  require(accepted == (path->rejected == 0), "it says otherwise whether the task was accepted");
  require(accepted ? !task : is(Whose::own, task), "it loses a task, or keeps an accepted one");
}

void execute() {
  give_task([](Giver& giver, Task& task) {
    const auto with_exact_result = [&] {
      code::watch_result_of("execute");
      Admission result;
      const std::exception_ptr error = attempt([&] { result = pool().executor.execute(task); });
      if (path->result == 0) code::reach(Op::reject_task, {});
      const char* name = error              ? "threw"
                         : result.accepted  ? "accepted"
                         : result.no_thread ? "no_thread"
                                            : "refused";
      require(code::watched_result() == name && !(result.accepted && result.no_thread),
              "execute gives another result");
      require(!result.accepted || result.ticket == path->ticket, "execute gives the wrong ticket");
      return result;
    };
    return giver.admit(PoolCall::execute, with_exact_result).accepted;
  });
}

void wait_for_room() {
  give_task([](Giver& giver, Task& task) { return giver.offer(task, Timeout::forever()); },
            /*is_for_handler=*/either());
  require(path->has_waited_for_room, "it does not wait for room");
}

void admit() {
  give_task([](Giver& giver, Task& task) {
    const bool accepted = giver.admit(task);
    require(accepted || path->has_read_turns, "it refuses a task with no look at the strands");
    return accepted;
  });
}

void wake_for_stop() {
  pool().wake_for_stop();
  require(path->lists_woken == 2, "it leaves blocked callers or those of wait_idle asleep");
}

/// Its caller counts the task.
void take_oldest() {
  if (Giver(pool()).remove_head()) --path->counted;
}

void execute_all() {
  std::array<Task, code::longest_batch> tasks;
  const std::span batch(tasks.data(), 1 + choose(tasks.size()));
  for (Task& task : batch) task = make_task(Whose::own);
  BatchAdmission<P, Queue> giver(pool(), {});
  std::size_t accepted = 0;
  code::watch_result_of("recheck_queued");
  const bool threw = throws([&] { accepted = giver.queue_many(batch); });
  require(threw == (path->result != 0 && code::watched_result() == "threw"),
          "a batch hides an error");
  if (threw) accepted = giver.accepted_;
  require(path->counted_rejections == (threw ? 1U : 0U), "it miscounts the rejections");
  for (std::size_t i = 0; i < batch.size(); ++i)
    require((i < accepted) == !batch[i], "those that it accepts are not the first so many");
}

void work(bool with_task) {
  const auto worker = std::make_shared<Pool::Worker>();
  workers->own = worker.get();
  if (with_task) worker->first_task = make_task(Whose::own), ++path->counted;
  if ((path->must_run_on_start = either())) {
    worker->setup.on_start = [] {
      if (take(Op::on_start_throws, {}) == Answer::no) return;
      path->owes_report = true;
      if (either()) end_thread();
      throw Thrown();
    };
  }
  const Inside inside(*pool().threads, with_task ? PoolCall::worker_with_task : PoolCall::worker);
  try {
    WorkerThread<Pool>(pool().shared_from_this(), worker)();
  } catch (...) {
    return require(!std::current_exception(), "an exception leaves a worker's thread");
  }
  require(!path->thread_was_ended, "it goes on after its thread was ended");
}

void shutdown_now() {
  const Inside inside(*pool().threads, PoolCall::shutdown_now);
  code::watch_result_of("try_terminate");
  const bool threw = throws([] { pool().executor.shutdown_now(); });
  require(threw == (path->result == 0),
          "shutdown_now does not throw exactly if it changed nothing");
  require(threw || path->has_stopped_subtasks, "it does not stop the subtasks");
}

void await_termination() {
  const Inside inside(*pool().threads, PoolCall::await_termination);
  const bool has_ended = pool().executor.await_termination({});
  require(has_ended == (path->call.state == static_cast<int>(RunState::terminated)),
          "await_termination gives the wrong result");
}

void take_back_a_task() {
  path->ticket = own_ticket;
  const Inside inside(*pool().threads, PoolCall::take_back);
  const Task task = remove_and_count(pool(), own_ticket);
  require(is(Whose::own, task) == code::has_flag("task"), "remove gives the wrong result");
}

void prestart_a_worker() {
  code::watch_result_of("add_idle_worker");
  bool started = false;
  path->is_prestart = true;
  const bool threw = throws([&] { started = prestart(pool()); });
  require(threw == path->start_threw, "prestart does not throw exactly if the start did");
  require(started == (code::watched_result() == "started"), "prestart gives the wrong result");
}

/// `change` calls a setter.
std::function<void()> setter(PoolCall call, void (*change)()) {
  return [=] {
    const Inside inside(*pool().threads, call);
    throws(change);
  };
}

Size new_core() { return Size::read(table::new_core); }
Size new_max() { return Size::read(table::new_max); }

}  // namespace
}  // namespace lockstep::detail

namespace lockstep::proof::code {

std::vector<NamedCall> calls() {
  using namespace detail;  // NOLINT(google-build-using-namespace): every call is from there
  return {
      {"shutdown", [] { Inside(*pool().threads, PoolCall::shutdown), pool().executor.shutdown(); }},
      {"shutdown_now", shutdown_now},
      {"await_termination", await_termination},
      {"wake_awaiting_threads", wake_for_stop},
      {"take_back", take_back_a_task},
      {"take_oldest", take_oldest},
      {"prestart", prestart_a_worker},
      {"set_core", setter(PoolCall::set_core, [] { set_sizes(pool(), new_core(), {}); })},
      {"set_max", setter(PoolCall::set_max, [] { set_sizes(pool(), {}, new_max()); })},
      {"set_sizes", setter(PoolCall::set_sizes, [] { set_sizes(pool(), new_core(), new_max()); })},
      {"set_keep_alive",
       setter(PoolCall::set_keep_alive,
              [] { set_keep_alive(pool(), std::chrono::seconds(1 + choose(3))); })},
      {"allow_core_timeout",
       setter(PoolCall::allow_core_timeout, [] { allow_core_timeout(pool(), either()); })},
      {"schedule",
       [] {
         give_task([](Giver& unused, Task& task) {
           unused.count_no_refusal();
           bool accepted = true;
           const TaskHandle handle =
               schedule(pool(), task, {}, [&](Giver& /*refused*/) { accepted = false; });
           require(!accepted || HandleAccess::ticket(handle) == own_ticket,
                   "schedule gives the wrong ticket");
           return accepted;
         });
       },
       /*needs_timers=*/true},
      {"execute", execute},
      {"worker", [] { work(/*with_task=*/either()); }},
      {"admit", admit},
      {"execute_all", execute_all},
      {"wait_for_room", wait_for_room},
  };
}

Subject subject_for(const NamedCall& call, table::Bits kind) {
  using namespace detail;  // NOLINT(google-build-using-namespace): as above
  struct Memory {
    Path path;
    Workers workers;
  };
  const auto memory = std::make_shared<Memory>();
  const auto set_up = [memory, kind] {
    *memory = {};
    memory->path.kind = kind;
    path = &memory->path;
    workers = &memory->workers;
    Options options{.core_pool_size = 1, .grow_before_queueing = kind == table::grows_first};
    // Never destroyed, since the search's heap goes as a whole.
    Pool* const made = std::construct_at(&pool(), options);
    made->target = std::make_shared<detail::Target<P>>();
    new std::shared_ptr<Pool>(made, [](Pool* /*unowned*/) {});
    P::Mutex::main = &made->executor.main_lock_.raw;
  };
  const auto body = [make = call.make] {
    make();
    require(path->counted == 0, "wait_idle would wait for ever for a task that it has counted");
    require(!path->owes_on_exit, "it does not call on_exit");
  };
  return {set_up, body, std::as_writable_bytes(std::span(memory.get(), 1))};
}

}  // namespace lockstep::proof::code
