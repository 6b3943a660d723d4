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

// Fairness. Without these bounds a thread could spin, time out or wake for ever while another,
// which would end that, never gets a turn.
constexpr std::size_t longest_turn = 500;
constexpr std::size_t most_early_timeouts = 12;
constexpr std::size_t most_spurious_wakes = 2;

Move move_of(const Context& thread, Wake wake) {
  return {thread.id, wake, thread.op != Op::load, thread.cell, thread.also};
}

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

Context::Context() = default;
Context::~Context() = default;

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
  self.current_ = self.live_.front();
  const auto enter = [] { active->host_->switch_to(*active->current_->fiber); };
  if (const int signal = call_until_crash(enter)) self.recover_from(signal);

  for (Context* stuck : self.live_) {
    stuck->fiber->restart();
    // The body's destructor could wait, so the body is leaked. But every run that stops at a
    // failure ends with threads left, whose bodies own nothing, and keeping such bodies would grow
    // without bound.
    if (setup.stops_at_failure) stuck->body.reset();
    std::construct_at(&stuck->body);
    self.spare_.push_back(stuck);
  }
  self.live_.clear();
  if (!self.failed()) self.finish_outcome();
  active = nullptr;
  return std::move(self.outcome_);
}

void Scheduler::recover_from(int signal) {
  host_->resume_after_jump();
  AllocationsMayFail::now = quiet_ = false;
  if (std::ranges::count(live_, current_) == 0) current_->fiber->restart();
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
  hashes_state_ = strategy.reads_state;
  is_systematic_ = strategy.is_systematic;
  notes_places_ = is_systematic_ || strategy.reads_places;
  current_ = nullptr;
  outcome_ = {};
  quiet_ = false;
  ended_.clear();
  recorder_.begin(strategy, setup.longest_schedule);
  clock_ = {};
  ++run_;
  cells_ = 0;
  state_ = 0;
  lockers_ = steps_ = changes_ = streak_ = early_timeouts_ = spurious_wakes_ = 0;
  faults_ = {};
  starts_ = stop_tokens_ = {};
  strategy.begin();
}

ThreadId Scheduler::add_thread(const std::string& name, std::unique_ptr<Body> body,
                               std::uint64_t history) {
  if (spare_.empty()) spare_.push_back(contexts_.emplace_back(std::make_unique<Context>()).get());
  if (auto& fiber = spare_.back()->fiber; !fiber || fiber->stack_bytes() < setup_.stack_bytes) {
    fiber = std::make_unique<Fiber>(thread_main, setup_.stack_bytes);
  }
  note_change();
  own_move_ = no_move;
  Context& thread = *live_.emplace_back(spare_.back());
  spare_.pop_back();
  thread.id = static_cast<ThreadId>(ended_.size());
  ended_.emplace_back();
  thread.status = Status::ready;
  thread.op = Op::start;
  thread.abandoned = thread.expired = thread.is_in_wait = false;
  thread.reach = Reach::its_cells;
  thread.place = 0;
  thread.loops.restart();
  thread.events = {};
  thread.steps_at_this_time = 0;
  thread.cell = thread.also = nullptr;
  thread.slot = nullptr;
  thread.name = name.empty() ? "thread " + std::to_string(thread.id) : name;
  thread.body = std::move(body);
  thread.history = history;
  state_ += history;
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
  Context& thread = *current_;
  ended_[thread.id] = thread.history;
  std::erase(live_, &thread);
  own_move_ = no_move;
  spare_.push_back(&thread);
  suspend(Status::resting, Op::rest, nullptr, {});
}

void Scheduler::fail(std::string kind, std::string message) {
  if (failed()) return;
  const AllocationsMayFail ours(false);
  recorder_.add_failure(kind);
  outcome_.failure = {std::move(kind), std::move(message)};
  finish_outcome();
  own_move_ = no_move;
  setup_.observer = nullptr;
  setup_.trace = nullptr;
  setup_.max_steps += steps_;
}

void Scheduler::finish_outcome() {
  outcome_.steps = steps_;
  outcome_.last_state = state_;
  recorder_.finish(outcome_, failed() || setup_.record);
}

void Scheduler::stop() {
  current_->fiber->switch_to(*host_);
  std::abort();  // A fiber that is dropped is never resumed.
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
    thread.fiber->switch_to(next != nullptr ? *next->fiber : *host_);
  }
  if (is_systematic_) begin_systematic_step();
}

[[gnu::noinline]] void Scheduler::note_place() {
  Context& thread = *current_;
  const Where& where = thread.where;
  const std::uint64_t place = setup_.place_of_step != nullptr
                                  ? setup_.place_of_step(thread)
                                  : (std::uint64_t{where.line()} << 16U) + where.column();
  thread.place = static_cast<std::uint32_t>(mix(place, static_cast<std::uint64_t>(thread.op)));
  if (!is_systematic_) return;
  if (thread.is_in_wait || thread.op == Op::join || thread.op == Op::rest)
    return thread.loops.restart();
  thread.loops.arrive(thread.place, thread.op == Op::yield ? nullptr : thread.cell,
                      thread.op == Op::lock, steps_, changes_, setup_.state_of_thread);
}

[[gnu::noinline]] void Scheduler::begin_systematic_step() {
  Context& thread = *current_;
  if (std::exchange(thread.reach, Reach::its_cells) == Reach::everything) learn(state_);
  if (thread.op <= Op::update && thread.cell != nullptr) thread.loops.see(*thread.cell);
}

Context* Scheduler::choose_next() {
  if (++steps_ > setup_.max_steps && !goes_on_past_limit()) return nullptr;
  if (setup_.polling_moves_clock && clock() == Clock::ordered) move_clock_if_threads_only_poll();
  const bool must_yield = current_->op == Op::yield || streak_ >= longest_turn;
  if (own_move_ == no_move || must_yield || !can_run(*current_))
    return choose_from_new_list(must_yield);
  moves_[own_move_] = move_of(*current_, Wake::ready);
  if (setup_.checks_kept_moves) check_kept_moves();
  const std::size_t index = ask_strategy();
  if (index != own_move_) return make_move(index, /*must_yield=*/false);
  // The thread goes on with its turn, so this is all that `make_move` would change.
  recorder_.add_step(current_->id, *current_);
  current_->woken_by = Wake::ready;
  ++streak_;
  return current_;
}

[[gnu::noinline]] bool Scheduler::goes_on_past_limit() {
  if (failed()) return false;
  fail(std::string(step_limit),
       "threads were still moving after " + std::to_string(setup_.max_steps) + " steps");
  return !setup_.stops_at_failure;
}

[[gnu::noinline]] Context* Scheduler::choose_from_new_list(bool must_yield) {
  own_move_ = no_move;
  std::size_t preferred = must_yield ? list_moves_after_yield() : no_move;
  const bool yielded = preferred != no_move;
  if (!yielded) preferred = list_moves(/*skip_current=*/false);
  if (preferred == no_move && is_systematic_ && !failed() && wakes_at_pause()) preferred = 0;
  if (preferred == no_move && clock() == Clock::ordered && move_clock(/*is_at_pause=*/true))
    preferred = list_moves(/*skip_current=*/false);
  if (preferred != no_move) {
    choice_ = {
        moves_, preferred, current_->id, current_->events.data(), yielded, /*same_threads=*/false,
        0,      movers_};
    return make_move(failed() ? preferred : ask_strategy(), must_yield);
  }
  recorder_.skip_step();
  return when_nothing_moves();
}

/// In a systematic run the current thread stays on the list, but is not the default.
std::size_t Scheduler::list_moves_after_yield() {
  const std::size_t preferred = list_moves(/*skip_current=*/true);
  if (!is_systematic_ || preferred == no_move) return preferred;
  const Move usual = moves_[preferred];
  list_moves(/*skip_current=*/false);
  const auto found = std::ranges::find(moves_, usual);
  return found != moves_.end() ? static_cast<std::size_t>(found - moves_.begin()) : no_move;
}

/// Whether a spurious wake-up comes now that no thread can move. That wake-up is then the only
/// move.
bool Scheduler::wakes_at_pause() {
  const bool goes_on =
      next_deadline() != never || std::ranges::count(live_, Status::resting, &Context::status) != 0;
  if (!goes_on) return false;
  const std::size_t picked = strategy_->pick_at_pause(
      {moves_, 0, current_->id, current_->events.data(), false, false, state_, movers_});
  if (!moves_.empty()) recorder_.add_pick(picked);
  if (picked == 0) return false;
  moves_ = {moves_[picked - 1]};
  movers_ = {movers_[picked - 1]};
  return true;
}

std::size_t Scheduler::ask_strategy() {
  choice_.state = state_ + static_cast<std::uint64_t>(clock_.now().count());
  return strategy_->next(choice_);
}

[[gnu::noinline, gnu::flatten]] Context* Scheduler::make_move(std::size_t index, bool must_yield) {
  failed() ? recorder_.skip_step() : recorder_.add_move(choice_, index, *current_);
  Context& next = *movers_[index];
  next.woken_by = moves_[index].wake;
  if (next.woken_by == Wake::spurious) ++spurious_wakes_;
  if (next.woken_by == Wake::timeout && moves_[choice_.preferred].wake == Wake::ready)
    ++early_timeouts_;
  streak_ = &next == current_ && !must_yield ? streak_ + 1 : 0;
  const bool keeps_list = !failed() && next.woken_by == Wake::ready && !choice_.yielded;
  own_move_ = keeps_list ? index : no_move;
  // For the next step, unless that makes a new list.
  choice_.preferred = index;
  choice_.last = next.id;
  choice_.events = next.events.data();
  choice_.same_threads = true;
  return &next;
}

/// Fills `moves_` and returns the default among them, or `no_move`. Spurious wake-ups alone do not
/// count.
[[gnu::flatten]] std::size_t Scheduler::list_moves(bool skip_current) {
  moves_.clear();
  movers_.clear();
  std::optional<std::size_t> ready;
  std::optional<std::size_t> earliest;
  const auto add = [this](Context* thread, Wake wake) {
    moves_.emplace_back() = move_of(*thread, wake);
    movers_.push_back(thread);
    return moves_.size() - 1;
  };
  for (Context* thread : live_) {
    if (skip_current && thread == current_) continue;
    if (can_run(*thread)) {
      const std::size_t index = add(thread, Wake::ready);
      // Round robin: the first thread from the current one on, or failing that the first of all.
      if (!ready || (moves_[*ready].thread < current_->id && thread->id >= current_->id)) {
        ready = index;
      }
    } else if (thread->status == Status::waiting) {
      if (thread->deadline != never && clock() == Clock::any) {
        const std::size_t index = add(thread, Wake::timeout);
        if (!earliest || thread->deadline < movers_[*earliest]->deadline) earliest = index;
      }
      if (spurious_wakes_ < most_spurious_wakes) add(thread, Wake::spurious);
    }
  }
  if (ready && earliest && early_timeouts_ >= most_early_timeouts) {
    Context* const preferred = movers_[*ready];
    std::erase_if(movers_, [this](const Context* thread) { return !can_run(*thread); });
    std::erase_if(moves_, [](const Move& move) { return move.wake != Wake::ready; });
    ready = std::ranges::find(movers_, preferred) - movers_.begin();
  }
  return ready.value_or(earliest.value_or(no_move));
}

[[gnu::noinline]] void Scheduler::check_kept_moves() {
  std::vector<Move> kept_moves = std::exchange(moves_, {});
  std::vector<Context*> kept_movers = std::exchange(movers_, {});
  const bool agree = list_moves(/*skip_current=*/false) == own_move_ && moves_ == kept_moves;
  moves_ = std::move(kept_moves);
  movers_ = std::move(kept_movers);
  if (!agree)
    fail(std::string(stale_moves), "the list of moves changed behind the scheduler's back");
}

[[gnu::noinline]] void Scheduler::move_clock_if_threads_only_poll() {
  clock_.count_step(*current_, live_);
  const auto is_able = [this](const Context& thread) { return can_run(thread); };
  if (clock_.threads_only_poll(live_, setup_.max_steps / 4, is_able))
    move_clock(/*is_at_pause=*/false);
}

/// False if no timeout is pending.
bool Scheduler::move_clock(bool is_at_pause) {
  const Instant next = next_deadline();
  clock_.restart_counts(live_);
  if (next == never) return false;
  if (is_at_pause && setup_.observer != nullptr) {
    quietly([&] { setup_.observer->before_clock_moves(next); });
  }
  move_clock_to(next);
  return true;
}

void Scheduler::move_clock_to(Instant time) {
  if (is_systematic_ && next_deadline() <= time) restart_loops();
  clock_.move_to(time, live_);
  own_move_ = no_move;
}

/// A thread that a deadline wakes may end the waits, so their next rounds must be searched anew.
void Scheduler::restart_loops() {
  for (Context* thread : live_) thread->loops.restart();
}

bool Scheduler::can_run(const Context& thread) const {
  switch (thread.status) {
    case Status::ready: return true;
    case Status::locking: return !thread.cell->owner;
    case Status::joining: return ended_[thread.joins].has_value();
    case Status::resting: return failed();
    case Status::waiting:
    case Status::held: return false;
  }
  return false;
}

Context* Scheduler::when_nothing_moves() {
  if (live_.empty()) return nullptr;
  const auto resting = std::ranges::find(live_, Status::resting, &Context::status);
  if (resting != live_.end()) return *resting;

  if (!failed()) fail(std::string(deadlock), describe_waits());
  if (!setup_.unwind) return nullptr;
  // Youngest first, because older threads tend to own what younger ones use.
  for (Context* thread : std::views::reverse(live_)) {
    if (thread->status == Status::locking) continue;
    thread->abandoned = true;
    return thread;
  }
  return nullptr;
}

std::string Scheduler::describe_waits() const {
  const auto name_of = [this](ThreadId id) {
    const auto thread = std::ranges::find(live_, id, &Context::id);
    return thread != live_.end() ? (*thread)->name : "a thread that has ended";
  };
  std::string text = "no thread can move";
  for (const Context* thread : live_) {
    text += "\n  " + thread->name;
    if (thread->status == Status::joining) {
      text += " waits for " + name_of(thread->joins) + " to end";
    } else if (thread->status == Status::locking) {
      const ThreadId owner = thread->cell->owner.value_or(0);
      text += " waits for a lock held by " + name_of(owner);
    } else {
      text += " waits to be notified";
    }
    text += ", at " + source_of(thread->where);
  }
  return text;
}

}  // namespace lockstep::detail::kernel
