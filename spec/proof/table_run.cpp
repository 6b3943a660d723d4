#include "spec/proof/table_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "spec/proof/run_judge.hpp"

namespace lockstep::proof {
namespace {

using check::Verb;
using kernel::Instant;
using kernel::Scheduler;
using std::chrono::milliseconds;
using table::Answer;
using table::Op;

constexpr int most_repeats = 2;
/// The time by which a timer is early. Any would do.
constexpr Instant early_by = milliseconds(1);

/// Empty if the table has no such call.
std::string_view function_of(Verb verb, bool blocks) {
  switch (verb) {
    case Verb::execute: return blocks ? "wait_for_room" : "call_execute";
    case Verb::resume_on: return "queue_beyond_capacity";
    case Verb::fixed_delay: return "schedule";
    case Verb::remove: return "take_back";
    case Verb::await_termination_timed: return "await_termination";
    default:
      const auto* start =
          std::ranges::find(table::starts, info(verb).name, &table::Start::function);
      return start == table::starts.end() ? "" : start->function;
  }
}

class TableRun final : public kernel::Observer {
 public:
  TableRun(const table::Table& table, const check::Scenario& scenario, Reached& reached,
           kernel::Trace* trace)
      : table_(table),
        scenario_(scenario),
        pool_(scenario.pool),
        reached_(reached),
        trace_(trace),
        machine_(table, (pool_.grow_before_queueing ? table::grows_first : 0) |
                            (pool_.scheduled ? table::scheduled : 0)),
        tasks_(scenario.tasks.size()) {
    s_[capacity] = pool_.queue.value_or(check::limit::actions);
    s_[core_size] = s_[lowest_core] = pool_.core;
    s_[max_size] = s_[ceiling] = pool_.max;
    s_[core_times_out] = pool_.allow_core_timeout ? 1 : 0;
    s_[lowest_minimum] = minimum_size(s_);
    if (trace_ != nullptr)
      trace_->columns = {{"state", 10, "RUNNING"}, {"count", 5, "0"}, {"queue", 5, "0"}};
  }

  void play() {
    for (std::size_t i = 0; i < scenario_.clients.size(); ++i)
      start(fmt::format("client {}", i + 1), [this, i] { perform(scenario_.clients[i], nullptr); });
    scheduler().await_rest();
    judge_.at_rest(/*timeouts_pending=*/false);
    reached_.outcomes.insert(judge_.outcome());
    is_over_ = true;
    run(machine_.add_thread("wake_awaiting_threads", false, 0));
    perform({{Verb::shutdown}}, nullptr);
    scheduler().await_rest();
    judge_.at_rest(/*timeouts_pending=*/false);
  }

 private:
  struct Move {
    Action action;
    std::int64_t input;
  };

  static Scheduler& scheduler() { return Scheduler::current(); }
  static Instant now() { return scheduler().time(); }
  static void start(const std::string& name, const auto& body) {
    scheduler().quietly([&] { scheduler().start(name, kernel::make_body(body), {}); });
  }

  void after_step() override {}
  void before_clock_moves(Instant /*next*/) override { judge_.at_rest(/*timeouts_pending=*/true); }

  // ---- Calls ----

  /// `worker` is set for the actions of a task.
  void perform(const check::Actions& actions, RunThread* worker) {
    for (const check::Action& action : actions) {
      if (action.verb == Verb::sleep)
        scheduler().block(sleeping_, {}, now() + milliseconds(action.first), {});
      if (action.verb == Verb::wait_for_stop && worker != nullptr) wait_until_it_can_move(*worker);
      const std::string_view function =
          function_of(action.verb, pool_.rejection == check::Policy::block);
      if (function.empty() || (function == "schedule" && !pool_.scheduled)) continue;
      if (trace_ != nullptr) scheduler().log(scenario_.text(action), {}, true);
      run(begin_call(function, action, worker != nullptr));
      if (action.verb == Verb::execute && pool_.rejection == check::Policy::discard_oldest)
        run(machine_.add_thread("take_oldest", false, 0));
    }
  }

  RunThread& begin_call(std::string_view function, const check::Action& action,
                        bool is_made_by_worker) {
    const bool has_task =
        std::ranges::find(table::starts, function, &table::Start::function)->holds != 0;
    RunThread& thread = machine_.add_thread(function, has_task, 0);
    thread.call = action;
    thread.is_made_by_worker = is_made_by_worker;
    if (has_task || action.verb == Verb::remove) thread.own = action.first;
    if (has_task) thread.task = action.first;
    if (action.verb == Verb::execute_all) thread.to_offer = {action.first, action.second};
    if (action.verb == Verb::await_termination_timed) thread.gives_up_at = now() + milliseconds(1);
    if (has_task && pool_.block_timeout_ms)
      thread.gives_up_at = now() + milliseconds(*pool_.block_timeout_ms);
    machine_.take(thread, {Op::call, has_task ? Answer::ok : Answer::done, thread.own == 0U}, 0,
                  nullptr, [](std::size_t) {});
    judge_.call_begins(thread);
    return thread;
  }

  void run(RunThread& thread) {
    for (Op op = machine_.op_at(thread); op != Op::none; op = machine_.op_at(thread)) {
      if (op == Op::take_timed) thread.wakes_at = now() + keep_alive();
      if (info(op).can_race) scheduler().step(kernel::Op::update, shared_, {});
      if (op == Op::run_task) run_task(thread);
      wait_until_it_can_move(thread);
      const auto move = choose_move(thread, free_answer(thread, op));
      RunJudge::require(move.has_value(), "one-fate",
                        "a thread has no answer that the step's meaning allows");
      take(thread, move.value_or(Move{}));
    }
    judge_.call_ends(thread);
  }

  void run_task(RunThread& worker) {
    if (worker.task) worker.own = worker.task;
    judge_.task_begins(worker);
    worker.is_in_task = true;
    const std::size_t task = worker.own.value_or(0);
    if (tasks_.repeats[task] == 0) perform(scenario_.tasks[task].actions, &worker);
    worker.is_in_task = false;
  }

  // ---- Waiting ----

  bool can_move(RunThread& thread) {
    const auto has = [&](Marks any_of) { return (thread.marks & any_of) != 0; };
    if (thread.is_in_task) return is_over_ || has(mark::interrupted);
    const Op op = machine_.op_at(thread);
    const bool sleeps =
        has(mark::awaits_end) ||
        (has(mark::awaits_deadline | mark::awaits_timers) && !has(mark::interrupted)) ||
        std::ranges::count(blocked_callers_, &thread) != 0;
    if (sleeps && now() < thread.wakes_at) return false;
    const bool may_wait = is_take(op) || op == Op::lock_main || op == Op::end_awaiting ||
                          (pool_.scheduled && waits_for_timers_lock(op));
    return !may_wait || choose_move(thread, {}).has_value();
  }

  void wait_until_it_can_move(RunThread& thread) {
    for (; !can_move(thread); thread.is_blocked = false) {
      thread.is_blocked = true;
      scheduler().block(thread.wait, {.guard = &shared_},
                        now() < thread.wakes_at ? thread.wakes_at : kernel::never, {});
    }
  }

  void wake_those_that_can_move() {
    for (RunThread& other : machine_.threads) {
      if (other.is_blocked && can_move(other))
        scheduler().quietly([&] { scheduler().notify(other.wait, /*all=*/true, {}); });
    }
  }

  // ---- Choosing one of the actions that the meaning allows ----

  [[nodiscard]] Instant keep_alive() const { return milliseconds(pool_.keep_alive_ms); }

  [[nodiscard]] bool last_task_has(const RunThread& thread, Verb verb) const {
    return thread.own && scenario_.tasks[*thread.own].has(verb);
  }

  [[nodiscard]] bool repeats(const RunThread& thread) const {
    const auto starts_it = [&](const check::Action& action) {
      return is_periodic(action.verb) && action.first == thread.own;
    };
    return tasks_.repeats[thread.own.value_or(0)] < most_repeats &&
           !last_task_has(thread, Verb::throws) &&
           std::ranges::any_of(
               scenario_.clients,
               [&](const auto& actions) { return std::ranges::any_of(actions, starts_it); });
  }

  /// Where the meaning leaves the answer to the user's code, the machine or the clock.
  std::optional<Answer> free_answer(RunThread& thread, Op op) {
    using enum Answer;
    const auto yes_if = [](bool condition) { return condition ? yes : no; };
    const auto fails_if = [](bool condition) { return condition ? failed : ok; };
    const std::int64_t size = thread.call.first;
    // clang-format off
    switch (op) {
      case Op::make_worker:
      case Op::start_thread:
      case Op::start_with_task:    return fails_if(scheduler().start_fails());
      case Op::allocate:           return fails_if(scheduler().allocation_fails());
      case Op::start_threw:        return yes_if(scheduler().pick(2) != 0);
      case Op::keep_alive_fell:    return yes_if(std::cmp_less(size, pool_.keep_alive_ms));
      case Op::on_start_throws:    return yes_if(pool_.on_start_throws && scheduler().start_fails());
      case Op::task_threw:         return yes_if(last_task_has(thread, Verb::throws) || last_task_has(thread, Verb::throw_after) || last_task_has(thread, Verb::end_thread));
      case Op::task_ended_thread:  return yes_if(last_task_has(thread, Verb::end_thread));
      case Op::task_repeats:       return yes_if(repeats(thread));
      case Op::next_run_wanted:    return yes_if(thread.values[table::state] == model::running || pool_.periodic_after_shutdown);
      case Op::deadline_came:
      case Op::keep_alive_ran_out: return yes_if(now() >= thread.gives_up_at);
      case Op::worker_wanted:      return yes_if(!tasks_.queue.empty() && thread.workers_wanted-- > 0);
      case Op::count_as_waiting:   return yes_if(thread.is_made_by_worker);
      case Op::may_keep_time:      return yes_if(s_[has_timekeeper] == 0);
      case Op::check_settings:     return fails_if(is_invalid(thread.call.verb, size));
      default:                     return std::nullopt;
    }
    // clang-format on
  }

  [[nodiscard]] bool is_invalid(Verb verb, std::int64_t size) const {
    switch (verb) {
      case Verb::set_core: return size > s_[max_size];
      case Verb::set_max: return size == 0 || size < s_[core_size];
      case Verb::allow_core_timeout: return size == 1 && pool_.keep_alive_ms == 0;
      default: return size == 0;
    }
  }

  [[nodiscard]] Instant due_time(const RunThread& thread) const {
    if (!pool_.scheduled) return {};
    const bool is_timer = check::is_timer(thread.call.verb) || (thread.marks & mark::running) != 0;
    return now() + milliseconds(is_timer ? scenario_.tasks[thread.task.value_or(0)].delay_ms() : 0);
  }

  /// Nothing if the tasks' names or the clock rule the answer out.
  [[nodiscard]] std::optional<Move> move_with(const RunThread& thread, Op op, Answer answer) const {
    Move move{{op, answer}, 0};
    const auto only_if = [&](bool fits) { return fits ? std::optional(move) : std::nullopt; };
    const auto is_early = [&](Instant due) { return pool_.scheduled && due <= early_by; };
    switch (op) {
      case Op::change_core:
      case Op::change_max:
      case Op::change_core_timeout: move.input = thread.call.first; return move;
      case Op::offer_next:
        move.action.is_watched =
            answer == Answer::queued && !thread.to_offer.empty() && thread.to_offer.front() == 0;
        return only_if(answer != Answer::queued || !thread.to_offer.empty());
      case Op::turn_to_last:
      case Op::turn_to_first:
        move.action.is_watched = NamedTasks::next_turn(thread, op) == 0U;
        move.action.variant =
            thread.to_recheck.size() == 1 && (thread.marks & mark::offering_batch) != 0;
        return only_if((answer == Answer::found) != thread.to_recheck.empty());
      case Op::add_timer:
        move.input = is_early(due_time(thread)) ? 1 : 0;
        move.action.variant = tasks_.would_be_first(due_time(thread));
        return move;
      case Op::read_first_timer:
        move.input = now() > early_by ? 1 : 0;
        if (tasks_.queue.empty()) return only_if(answer == Answer::empty);
        move.action.variant = is_early(tasks_.queue.front().due);
        return only_if(answer ==
                       (tasks_.queue.front().due <= now() ? Answer::due : Answer::not_due));
      case Op::wake_timekeeper: move.action.variant = s_[has_timekeeper] != 0; return move;
      case Op::wake_up:
        return only_if((answer == Answer::woken) ==
                       (std::ranges::count(blocked_callers_, &thread) == 0));
      // The first call of `shutdown_now` is the watched one, and later ones interrupt nobody.
      case Op::copy_workers: move.action.is_watched = s_[stop_is_watched] == 0; return move;
      case Op::interrupt_begun:
        if ((thread.marks & mark::watched_stopper) != 0) return move;
        return only_if(answer == Answer::none_left);
      default: break;
    }
    if (answer == Answer::timed_out) return only_if(now() >= thread.wakes_at);
    if (!dequeues(op, answer)) return move;
    const TaskNumber found = tasks_.would_find(thread, op);
    if (!found) return std::nullopt;
    move.action.is_watched = found == 0U && op != Op::remove_task;
    move.input =
        is_early(std::ranges::find(tasks_.queue, found, &NamedTasks::Queued::task)->due) ? 1 : 0;
    return move;
  }

  /// The first answer that is possible. The later ones include those that only the proof allows.
  std::optional<Move> choose_move(const RunThread& thread, std::optional<Answer> wanted) {
    const Op op = machine_.op_at(thread);
    for (const Answer answer : info(op).answers()) {
      if (wanted.value_or(answer) != answer) continue;
      const auto move = move_with(thread, op, answer);
      if (move && machine_.can_take(thread, move->action, move->input)) return move;
    }
    return std::nullopt;
  }

  // ---- Taking it ----

  void take(RunThread& thread, const Move& move) {
    const auto& [action, input] = move;
    const table::Line& line = table_.line_at(thread.cursor.node);
    const auto targets = machine_.targets(thread, action);
    RunThread* target = targets.empty()
                            ? nullptr
                            : targets[targets.size() == 1 ? 0 : scheduler().pick(targets.size())];
    const auto child = child_of(action, thread.marks);
    if (action.answer == Answer::raised)
      thread.workers_wanted = input - s_[action.op == Op::change_core ? core_size : max_size];

    judge_.before_step(thread, action);
    tasks_.take(thread, action, target, action.op == Op::add_timer ? due_time(thread) : Instant());
    machine_.take(thread, action, input, target,
                  [this](std::size_t row) { reached_.rows[row] = true; });
    note_wait(thread, action);
    if (trace_ != nullptr) log(line, action.answer);
    judge_.after_step(thread, action);
    RunThread* started = nullptr;
    if (child) {
      const bool has_task = child->has_task;
      started = &machine_.add_thread(child->function, has_task, child->marks);
      if (has_task) started->own = started->task = std::exchange(thread.task, {});
    }
    wake_those_that_can_move();
    if (started != nullptr && is_start(action.op)) {
      start(fmt::format("worker {}", ++workers_started_), [this, started] { run(*started); });
    } else if (started != nullptr) {
      run(*started);
    }
  }

  void note_wait(RunThread& thread, const Action& action) {
    if (action.answer == Answer::asleep) blocked_callers_.push_back(&thread);
    if (action.op == Op::wake_up) std::erase(blocked_callers_, &thread);
    while (std::ssize(blocked_callers_) > s_[callers_asleep]) blocked_callers_.pop_front();

    if (action.op == Op::lock_timers && (thread.marks & mark::begun) != 0)
      thread.gives_up_at = now() + keep_alive();
    const bool is_timed = action.answer == Answer::asleep || action.op == Op::await_end ||
                          action.op == Op::sleep_timed;
    thread.wakes_at = is_timed ? thread.gives_up_at : kernel::never;
    if (action.op == Op::keep_time) thread.wakes_at = tasks_.queue.front().due;
  }

  void log(const table::Line& line, Answer answer) {
    trace_->columns[0].value = table::state_names.at(static_cast<std::size_t>(s_[run_state]));
    trace_->columns[1].value = std::to_string(s_[slots]);
    trace_->columns[2].value = std::to_string(s_[queued]);
    const Op op = line.op;
    const bool is_usual = answer == Answer::done || answer == Answer::ok || answer == Answer::won ||
                          answer == Answer::moved || answer == Answer::no;
    const bool is_routine = op == Op::lock_main || op == Op::lock_timers ||
                            (info(op).gives & ~table::word & ~table::bit(table::new_core) &
                             ~table::bit(table::new_max)) != 0 ||
                            answer == Answer::none_left ||
                            (op == Op::release_waiting && answer == Answer::no) ||
                            (op == Op::wake_blocked && pool_.rejection != check::Policy::block);
    const bool is_major = (info(op).can_race && !is_routine) || gives_fate(op) ||
                          answer == Answer::failed || answer == Answer::yes ||
                          (op >= Op::add_timer && op <= Op::sleep_timed && answer != Answer::no);
    scheduler().log(std::string(info(op).name) + (is_usual ? "" : ": " + std::string(name(answer))),
                    {}, is_major);
    const table::Row& row = table_.rows[line.first_row];
    trace_->rows.back().file = row.page.c_str();
    trace_->rows.back().line = static_cast<std::uint32_t>(row.source_line);
  }

  const table::Table& table_;
  const check::Scenario& scenario_;
  const check::PoolSpec& pool_;
  Reached& reached_;
  kernel::Trace* const trace_;
  // A failed run drops its threads where they stand, so all that they allocate is owned here.
  Machine<RunThread> machine_;
  State<std::int64_t>& s_ = machine_.shared;
  NamedTasks tasks_;
  RunJudge judge_{scenario_, machine_, tasks_};
  std::deque<const RunThread*> blocked_callers_;  ///< That are asleep, in order.
  int workers_started_ = 0;
  bool is_over_ = false;  ///< So no task waits for a stop request any more.
  kernel::Cell shared_;
  kernel::Cell sleeping_;
};

}  // namespace

kernel::Outcome run_table(const table::Table& table, const check::Scenario& scenario,
                          kernel::Strategy& strategy, Reached& reached, kernel::Trace* trace) {
  TableRun run(table, scenario, reached, trace);
  kernel::Outcome outcome =
      Scheduler::run(kernel::make_body([&] { run.play(); }), strategy,
                     {.max_steps = 3000,
                      .most_faults = {scenario.failing_thread_starts, scenario.failing_allocations},
                      .polling_moves_clock = false,
                      .stops_at_failure = true,
                      .observer = &run,
                      .trace = trace});
  const auto& failure = outcome.failure;
  if (failure && (failure->kind == kernel::step_limit || failure->kind == kernel::deadlock))
    outcome.failure->kind = "terminates";
  return outcome;
}

}  // namespace lockstep::proof
