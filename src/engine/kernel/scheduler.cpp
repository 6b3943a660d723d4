// A run from start to end, and the choice of who moves next.
#include "scheduler.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ranges>
#include <stdexcept>

#include "crash.hpp"
#include "fiber.hpp"

namespace lockstep::detail::kernel {
namespace {

/// Empty if `body` returned.
std::string exception_from(Body& body) {
  try {
    body.run();
    return "";
  } catch (const std::exception& error) {
    return std::string(" threw: ") + error.what();
  } catch (...) {
    return " threw: an exception that is not a std::exception";
  }
}

}  // namespace

constinit LOCKSTEP_PER_SCHEDULER Scheduler* Scheduler::active = nullptr;

Scheduler::Scheduler() : host_(std::make_unique<Fiber>()) {}
Scheduler::~Scheduler() = default;

void Scheduler::throw_not_running() {
  throw std::logic_error("a lockstep::sim type was used outside lockstep::sim::search");
}

Outcome Scheduler::run(std::unique_ptr<Body> main, Strategy& strategy, const Setup& setup) {
  if (active != nullptr) throw std::logic_error("simulations cannot be nested");
  static LOCKSTEP_PER_SCHEDULER Scheduler scheduler;  // Kept, with its stacks, from run to run.
  Scheduler& self = scheduler;
  active = &self;
  self.begin_run(strategy, setup);
  try {
    self.add_thread("main", std::move(main), 0);
  } catch (...) {
    active = nullptr;
    throw;
  }
  self.current_ = self.threads().front();
  if (const int signal = call_until_crash([] { active->run_threads(); })) self.recover_from(signal);
  // An observer runs on a thread that may have ended, whose fiber would otherwise be used again.
  if (std::exchange(self.was_stopped_, false) && self.threads_.find(self.current_->id) == nullptr)
    self.current_->fiber->restart();

  // A body's destructor could wait, so the body is leaked. But every run that stops at a failure
  // ends with threads left, whose bodies own nothing, and keeping those would grow without bound.
  self.threads_.drop_all(/*destroys_bodies=*/setup.stops_at_failure);
  if (!self.failed()) self.finish_outcome();
  active = nullptr;
  return std::move(self.outcome_);
}

void Scheduler::run_threads() {
  host_->switch_to(*current_->fiber);
  while (std::exchange(changes_space_, false)) {
    setup_.enter_space(*current_);
    host_->switch_to(*current_->fiber);
  }
}

void Scheduler::recover_from(int signal) {
  host_->resume_after_jump();
  AllocationsMayFail::now = quiet_ = false;
  was_stopped_ = true;
  log("CRASHES HERE", {}, true);
  const char* how = signal == SIGABRT   ? " aborted, as a failed assert does"
                    : signal == SIGSEGV ? " used bad memory or overflowed its stack (SIGSEGV)"
                                        : " received a fatal signal";
  fail(std::string(crash), current_->name + how);
}

void Scheduler::begin_run(Strategy& strategy, const Setup& setup) {
  setup_ = setup;
#ifdef LOCKSTEP_DEBUG_BUILD
  setup_.checks_kept_moves = true;
#endif
  strategy_ = &strategy;
  state_.begin_run(strategy.reads_state);
  is_systematic_ = strategy.is_systematic;
  notes_places_ = is_systematic_ || strategy.reads_places;
  current_ = nullptr;
  outcome_ = {};
  quiet_ = false;
  recorder_.begin(strategy, setup.longest_schedule);
  clock_ = {};
  lockers_ = steps_ = changes_ = 0;
  moves_.begin_run(recorder_.clock(), is_systematic_, setup.has_spurious_wakes);
  faults_ = {};
  starts_ = stop_tokens_ = {};
  strategy.begin();
}

ThreadId Scheduler::add_thread(const std::string& name, std::unique_ptr<Body> body,
                               std::uint64_t history) {
  Context& thread = threads_.add(name, thread_main, setup_.stack_bytes);
  thread.space = current_ != nullptr ? current_->space : 0;
  note_change();
  moves_.outdate();
  thread.body = std::move(body);
  thread.history = history;
  state_.add_thread(thread);
  if (setup_.trace != nullptr) setup_.trace->threads.push_back(thread.name);
  return thread.id;
}

void Scheduler::thread_main() {
  Scheduler& self = *active;
  for (;;) {
    Context& thread = *self.current_;
    self.learn(0);
    if (const std::string thrown = exception_from(*thread.body); !thrown.empty()) {
      self.fail(std::string(uncaught), thread.name + thrown);
    }
    thread.body.reset();
    self.end_thread();
  }
}

void Scheduler::end_thread() {
  threads_.end(*current_);
  moves_.outdate();
  suspend(Status::resting, Op::rest, nullptr, {});
}

void Scheduler::fail(std::string kind, std::string message) {
  if (failed()) return;
  const AllocationsMayFail ours(false);
  recorder_.add_failure(kind);
  outcome_.failure = {std::move(kind), std::move(message)};
  finish_outcome();
  threads_.end_rests();
  moves_.outdate();
  setup_.observer = nullptr;
  setup_.trace = nullptr;
  setup_.max_steps += steps_;
}

void Scheduler::finish_outcome() {
  outcome_.steps = steps_;
  outcome_.last_state = state_.value();
  recorder_.finish(outcome_, failed() || setup_.record);
}

void Scheduler::stop() {
  was_stopped_ = true;
  current_->fiber->switch_to(*host_);
  std::abort();  // A fiber that is dropped is never resumed.
}

Scheduler::Position Scheduler::position() const {
  return {steps_, changes_, moves_.streak(), clock_, recorder_, current_->events};
}

void Scheduler::go_on_from(const Position& position) {
  steps_ = position.steps;
  changes_ = position.changes;
  moves_.set_streak(position.streak);
  clock_ = position.clock;
  recorder_ = position.recorder;
  current_->events = position.events;
}

// Flattened, since it is the whole of a usual step. What is rare is marked to stay out of line.
[[gnu::flatten]] void Scheduler::suspend(Status status, Op op, Cell* cell, Where where) {
  const AllocationsMayFail ours(false);
  Context& thread = *current_;
  thread.status = status;
  thread.op = op;
  thread.cell = cell;
  thread.where = where;
  if (setup_.observer != nullptr) quietly([this] { setup_.observer->after_step(); });
  if (notes_places_) note_place();

  if (Context* next = choose_next(); next != &thread) {
    if (next != nullptr) current_ = next;
    changes_space_ = current_->space != thread.space;
    thread.fiber->switch_to(next != nullptr && !changes_space_ ? *next->fiber : *host_);
  }
  if (is_systematic_) begin_systematic_step();
}

[[gnu::noinline]] void Scheduler::note_place() {
  Context& thread = *current_;
  const Where& where = thread.where;
  const std::uint64_t place = setup_.place_of_step != nullptr
                                  ? setup_.place_of_step(thread)
                                  : (std::uint64_t{where.line()} << 16U) + where.column();
  thread.place = place_of(place, thread.op);
  if (!is_systematic_) return;
  if (thread.is_in_wait || thread.op == Op::join || thread.op == Op::rest)
    return thread.loops.restart();
  thread.loops.arrive(thread.place, thread.op == Op::yield ? nullptr : thread.cell,
                      thread.op == Op::lock, steps_, changes_, setup_.state_of_thread,
                      strategy_->rounds_in_full);
}

[[gnu::noinline]] void Scheduler::begin_systematic_step() {
  Context& thread = *current_;
  if (std::exchange(thread.intent, {}).reach == Reach::everything) learn(state_.value());
  if (thread.op <= Op::update && thread.cell != nullptr) thread.loops.see(*thread.cell);
}

Context* Scheduler::choose_next() {
  if (++steps_ > setup_.max_steps && !goes_on_past_limit()) return nullptr;
  if (setup_.polling_moves_clock && clock() == Clock::ordered) move_clock_if_threads_only_poll();
  if (!moves_.keep(*current_)) return choose_from_new_list();
  if (setup_.checks_kept_moves && !moves_.equals_new_list(*current_))
    fail(std::string(stale_moves), "the list of moves changed behind the scheduler's back");
  const std::size_t index = ask_strategy();
  if (!moves_.goes_on(index, *current_)) return make_move(index);
  recorder_.add_step(current_->id, *current_);
  return current_;
}

[[gnu::noinline]] bool Scheduler::goes_on_past_limit() {
  if (failed()) return false;
  fail(std::string(step_limit),
       "threads were still moving after " + std::to_string(setup_.max_steps) + " steps");
  return !setup_.stops_at_failure;
}

[[gnu::noinline]] Context* Scheduler::choose_from_new_list() {
  if (moves_.list_after_yield(*current_) || moves_.list(*current_) || wakes_at_pause() ||
      (clock() == Clock::ordered && move_clock(/*is_at_pause=*/true) && moves_.list(*current_)))
    return make_move(failed() ? moves_.choice().preferred : ask_strategy());
  recorder_.skip_step();
  return when_nothing_moves();
}

/// Whether a spurious wake-up comes now that no thread can move. It is then the only move.
bool Scheduler::wakes_at_pause() {
  if (!is_systematic_ || failed() || (next_deadline() == never && threads_.resting() == nullptr))
    return false;
  moves_.choice().state = state_.value();
  const std::size_t picked = strategy_->pick_at_pause(moves_.choice());
  if (!moves_.choice().moves.empty()) recorder_.add_pick(picked);
  if (picked != 0) moves_.keep_only(picked - 1);
  return picked != 0;
}

std::size_t Scheduler::ask_strategy() {
  moves_.choice().state = state_.value() + static_cast<std::uint64_t>(clock_.now().count());
  return strategy_->next(moves_.choice());
}

[[gnu::noinline, gnu::flatten]] Context* Scheduler::make_move(std::size_t index) {
  failed() ? recorder_.skip_step() : recorder_.add_move(moves_.choice(), index, *current_);
  Context& next = moves_.make(index, *current_);
  if (failed()) moves_.outdate();
  return &next;
}

[[gnu::noinline]] void Scheduler::move_clock_if_threads_only_poll() {
  clock_.count_step(*current_, threads());
  const auto is_able = [this](const Context& thread) { return can_run(thread); };
  if (clock_.threads_only_poll(threads(), setup_.max_steps / 4, is_able))
    move_clock(/*is_at_pause=*/false);
}

/// False if no timeout is pending.
bool Scheduler::move_clock(bool is_at_pause) {
  const Instant next = next_deadline();
  clock_.restart_counts(threads());
  if (next == never) return false;
  if (is_at_pause && setup_.observer != nullptr) {
    quietly([&] { setup_.observer->before_clock_moves(next); });
  }
  move_clock_to(next);
  return true;
}

void Scheduler::move_clock_to(Instant time) {
  if (is_systematic_ && next_deadline() <= time) restart_loops();
  clock_.move_to(time, threads());
  moves_.outdate();
}

/// A thread that a deadline wakes may end the waits, so their next rounds must be searched anew.
void Scheduler::restart_loops() {
  for (Context* thread : threads()) thread->loops.restart();
}

Context* Scheduler::when_nothing_moves() {
  if (threads().empty() || threads_.resting() != nullptr) return threads_.resting();
  if (!failed()) fail(std::string(deadlock), threads_.describe_waits());
  if (!setup_.unwind) return nullptr;
  // Youngest first, because older threads tend to own what younger ones use.
  for (Context* thread : std::views::reverse(threads())) {
    if (thread->status == Status::locking) continue;
    thread->abandoned = true;
    return thread;
  }
  return nullptr;
}

}  // namespace lockstep::detail::kernel
