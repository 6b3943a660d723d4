// A run from start to end, and the choice of who moves next.
#include "scheduler.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "fiber.hpp"
#include "lockstep/errors.hpp"

namespace lockstep::sim::detail {
namespace {

// Fairness. Without these bounds a thread could spin, time out or wake for ever while another,
// which would end that, never gets a turn.
constexpr std::size_t longest_turn = 500;
constexpr std::size_t most_early_timeouts = 12;
constexpr std::size_t most_spurious_wakes = 2;

}  // namespace

constinit thread_local Scheduler* Scheduler::active = nullptr;

Scheduler::Scheduler() : host_(std::make_unique<Fiber>()) {}
Scheduler::~Scheduler() = default;

void Scheduler::throw_not_running() {
  throw std::logic_error("a lockstep::sim type was used outside lockstep::sim::explore");
}

Outcome Scheduler::run(Task main, Strategy& strategy, const Setup& setup) {
  if (active != nullptr) throw std::logic_error("simulations cannot be nested");
  static thread_local Scheduler scheduler;  // Kept, with its stacks, from run to run.
  Scheduler& self = scheduler;
  active = &self;
  self.begin_run(strategy, setup);
  self.add_thread("main", std::move(main), 0);
  self.current_ = self.live_.front();
  self.host_->switch_to(*self.current_->fiber);

  for (Context* stuck : self.live_) {
    stuck->fiber->restart();
    std::construct_at(&stuck->body);  // Its destructor could wait, so it is dropped too.
    self.spare_.push_back(stuck);
  }
  self.live_.clear();
  if (!self.failed()) self.keep_schedule();
  active = nullptr;
  return std::move(self.outcome_);
}

void Scheduler::begin_run(Strategy& strategy, const Setup& setup) {
  setup_ = setup;
  strategy_ = &strategy;
  outcome_ = {};
  quiet_ = false;
  ended_.clear();
  schedule_.turns.clear();
  schedule_.picks.clear();
  state_ = fingerprint_ = 0;
  needed_turns_ = steps_ = streak_ = early_timeouts_ = spurious_wakes_ = failed_starts_ = 0;
  now_ = {};
  starts_ = stop_tokens_ = {};
}

ThreadId Scheduler::add_thread(const std::string& name, Task body, std::uint64_t history) {
  if (spare_.empty()) {
    auto fiber = std::make_unique<Fiber>(thread_main);
    spare_.push_back(contexts_.emplace_back(std::make_unique<Context>()).get());
    spare_.back()->fiber = std::move(fiber);
  }
  Context& thread = *live_.emplace_back(spare_.back());
  spare_.pop_back();
  thread.id = static_cast<ThreadId>(ended_.size());
  ended_.emplace_back();
  thread.status = Status::ready;
  thread.op = Op::start;
  thread.abandoned = false;
  thread.cell = nullptr;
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
    if (const auto error = lockstep::detail::attempt([&] { thread.body(); })) {
      self.fail(std::string(uncaught),
                thread.name + " threw: " + lockstep::detail::describe(error));
    }
    thread.body.reset();
    self.end_thread();
  }
}

void Scheduler::end_thread() {
  Context& thread = *current_;
  ended_[thread.id] = thread.history;
  std::erase(live_, &thread);
  spare_.push_back(&thread);
  suspend(Status::resting, Op::rest, nullptr, {});
}

void Scheduler::suspend(Status status, Op op, Cell* cell, Where where) {
  Context& thread = *current_;
  thread.status = status;
  thread.op = op;
  thread.cell = cell;
  thread.where = where;
  if (setup_.observer != nullptr) quietly([this] { setup_.observer->after_step(); });

  Context* next = choose_next();
  if (next == &thread) return;
  if (next != nullptr) current_ = next;
  thread.fiber->switch_to(next != nullptr ? *next->fiber : *host_);
}

Scheduler::Context* Scheduler::choose_next() {
  if (++steps_ > setup_.max_steps) {
    if (failed()) return nullptr;
    fail(std::string(step_limit),
         "threads were still moving after " + std::to_string(setup_.max_steps) + " steps");
  }
  std::optional<std::size_t> preferred;
  const bool must_yield = current_->op == Op::yield || streak_ >= longest_turn;
  if (must_yield) preferred = list_moves(/*skip_current=*/true);
  const bool yielded = preferred.has_value();
  if (!preferred) preferred = list_moves(/*skip_current=*/false);
  if (!preferred) return when_nothing_moves();

  std::size_t index = *preferred;
  if (!failed()) {
    const auto clock = static_cast<std::uint64_t>(now_.count());
    index = strategy_->next({moves_, index, current_->id, yielded, state_ + clock});
    record(moves_[index], index == *preferred);
  }
  Context& next = *movers_[index];
  next.woken_by = moves_[index].wake;
  if (next.woken_by == Wake::spurious) ++spurious_wakes_;
  if (next.woken_by == Wake::timeout && moves_[*preferred].wake == Wake::ready) ++early_timeouts_;
  streak_ = &next == current_ && !must_yield ? streak_ + 1 : 0;
  return &next;
}

/// Fills `moves_` and returns the default among them. Spurious wake-ups alone do not count.
std::optional<std::size_t> Scheduler::list_moves(bool skip_current) {
  moves_.clear();
  movers_.clear();
  std::optional<std::size_t> ready;
  std::optional<std::size_t> earliest;
  const auto add = [this](Context* thread, Wake wake) {
    moves_.emplace_back() = {thread->id, wake, thread->op != Op::load, thread->cell};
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
      if (thread->deadline != never) {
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
  return ready ? ready : earliest;
}

bool Scheduler::can_run(const Context& thread) const {
  switch (thread.status) {
    case Status::ready: return true;
    case Status::locking: return !static_cast<const MutexCell*>(thread.cell)->owner;
    case Status::joining: return ended_[thread.joins].has_value();
    case Status::resting: return failed();
    case Status::waiting: return false;
  }
  return false;
}

Scheduler::Context* Scheduler::when_nothing_moves() {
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

void Scheduler::record(const Move& move, bool is_default) {
  auto& turns = schedule_.turns;
  if (move.thread != current_->id) ++outcome_.switches;
  if (turns.empty() || turns.back().thread != move.thread || move.wake != Wake::ready) {
    turns.push_back({move.thread, move.wake, 0});
  }
  ++turns.back().steps;
  if (!is_default) needed_turns_ = turns.size();
  const auto op = static_cast<std::uint64_t>(current_->op);
  fingerprint_ = (fingerprint_ * 0x100000001b3ULL) + (std::uint64_t{move.thread} << 4U) + op;
}

void Scheduler::fail(std::string kind, std::string message) {
  if (failed()) return;
  outcome_.failure = {std::move(kind), std::move(message)};
  keep_schedule();
  setup_.observer = nullptr;
  setup_.trace = nullptr;
  setup_.max_steps += steps_;
}

void Scheduler::keep_schedule() {
  outcome_.steps = steps_;
  outcome_.recording.fingerprint = static_cast<std::uint32_t>(mix(fingerprint_, steps_) >> 39U);
  if (!failed() && !setup_.record) return;
  Schedule& kept = outcome_.recording.schedule = schedule_;
  kept.turns.resize(needed_turns_);
  while (!kept.picks.empty() && kept.picks.back() == 0) kept.picks.pop_back();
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
      const ThreadId owner = static_cast<const MutexCell*>(thread->cell)->owner.value_or(0);
      text += " waits for a lock held by " + name_of(owner);
    } else {
      text += " waits to be notified";
    }
    text += ", at " + source_of(thread->where);
  }
  return text;
}

}  // namespace lockstep::sim::detail
