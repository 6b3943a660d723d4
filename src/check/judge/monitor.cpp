#include "check/judge/monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "check/scenario/files.hpp"
#include "engine/sim/pool_events.hpp"
#include "lockstep/detail/pool/control_word.hpp"
#include "model/invariants.hpp"

namespace lockstep::check {
namespace {

using detail::Event;
using detail::EventKind;
using model::Transition;

/// It does not compile if `Monitor::alarms` lacks the name.
consteval Monitor::Harm harm_of(std::string_view alarm) {
  return std::ranges::find(Monitor::alarms, alarm, &Monitor::AlarmKind::name)->harm;
}

/// The promise that a transition's guards protect.
const char* promise_of(Transition transition) {
  using enum Transition;
  switch (transition) {
    case reserve:
    case start:
    case give_up:
    case leave:
    case die:
    case raise_max: return "bounded";
    case retire: return "core-floor";
    case shut_down:
    case stop:
    case terminate: return "monotone";
    case tidy: return "quiet-end";
    case settle:
    case settle_offer: return "no-stranding";
    case enqueue: return "admission";
    default: return "one-fate";
  }
}

/// By kind of event. The others only tell the follower which line a thread is at.
constexpr auto concerns_model = [] {
  using enum EventKind;
  std::array<bool, 256> concerns{};
  for (const EventKind kind : {read_word,
                               reserve,
                               reserve_lost,
                               release_unused,
                               retire,
                               retire_lost,
                               release_when_done,
                               release_abruptly,
                               advance,
                               tidy_lost,
                               read_core,
                               read_max,
                               read_limits,
                               set_limits,
                               enqueue,
                               queue_full,
                               hand_off,
                               take,
                               remove,
                               remove_missed,
                               found_empty,
                               found_not_empty,
                               wait,
                               keep_time,
                               timed_out,
                               interrupted,
                               pass_on,
                               free_block,
                               begin,
                               begin_with_task,
                               lock,
                               finish,
                               interrupt,
                               interrupt_idle,
                               skip_unborn,
                               skip_busy,
                               clear_interrupt})
    concerns[static_cast<std::size_t>(kind)] = true;
  return concerns;
}();

}  // namespace

table::Bits kind_of(const PoolSpec& pool) {
  return (pool.grow_before_queueing ? table::grows_first : 0) |
         (pool.scheduled ? table::scheduled : 0);
}

Monitor::Monitor(const Scenario& scenario, Coverage& coverage, Alarm alarm)
    : scenario_(scenario),
      coverage_(coverage),
      alarm_(std::move(alarm)),
      follower_(kind_of(scenario.pool), coverage),
      model_(model::initial<std::int64_t>(
          0, scenario.pool.queue.value_or(std::numeric_limits<std::uint32_t>::max()),
          scenario.pool.max)),
      core_(scenario.pool.core),
      max_(scenario.pool.max),
      ranks_(scenario.tasks.size() + 1) {
  for (std::size_t i = 0; scenario.pool.priority_queue && i < scenario.tasks.size(); ++i)
    ranks_[i + 1] = -scenario.tasks[i].priority();
}

[[gnu::noinline]] void Monitor::fire(Transition transition, std::int64_t seen) {
  const auto before = model_;
  bool allowed = true;
  model::apply(transition, model_, seen, [&](bool guard) { allowed = allowed && guard; });
  ++coverage_.transitions[static_cast<std::size_t>(transition)];
  if (!allowed) report_refusal(transition, before);
}

[[gnu::noinline]] void Monitor::report_refusal(Transition transition,
                                               const model::State<std::int64_t>& before) {
  const auto state = to_string(static_cast<RunState>(before.run_state));
  alarm_({promise_of(transition),
          fmt::format("the model does not allow \"{}\" in {} with count {} and {} queued",
                      model::name(transition), state, before.count, before.queued)},
         harm_of("refused-step"));
}

void Monitor::release(Thread& thread, Transition transition, std::int64_t seen) {
  fire(transition, seen);
  ++thread.owing;
  thread.timed_out = false;
}

void Monitor::settle(Thread& thread) {
  for (; thread.offering > 0; --thread.offering) fire(Transition::settle_offer);
  for (; thread.owing > 0; --thread.owing) fire(Transition::settle);
}

[[gnu::noinline]] void Monitor::add_threads_up_to(ThreadId id) {
  threads_.reserve(std::bit_ceil(std::max(id + 1, ThreadId{8})));
  while (threads_.size() <= id) threads_.push_back({follower_.new_thread()});
}

// Flattened, since it runs for every event. What is rare is marked to stay out of line.
[[gnu::flatten]] void Monitor::on_event(ThreadId id, const Event& event) {
  Thread& self = thread(id);
  if (!follower_.see(self.in_table, event)) report_departure();
  count_held_tasks(self, event);
  if (concerns_model[static_cast<std::size_t>(event.kind)]) step_model(id, self, event);
}

[[gnu::noinline]] void Monitor::report_departure() {
  alarm_({std::string(off_table), follower_.departure()}, harm_of("off-table"));
}

[[gnu::noinline]] void Monitor::step_model(ThreadId id, Thread& self, const Event& event) {
  if (lone_caller_ != id) lone_caller_.reset();

  using enum EventKind;
  if (event.kind == reserve) route(id, model::Route::new_worker);
  if (event.kind == enqueue && self.may_overflow) lone_caller_.reset();
  if (event.kind == enqueue) route(id, model::Route::queue);
  if (event.kind == hand_off) lone_caller_.reset();  // The model's guard is all there is to ask.
  switch (event.kind) {
    case read_core:
    case read_max:
      self.limit = std::int64_t(event.kind == read_core ? event.core : event.max);
      if (self.count_seen >= self.limit) self.owes_successor = false;
      break;
    case read_limits:
      self.minimum = std::int64_t(event.minimum);
      self.maximum = std::int64_t(event.max);
      break;
    case set_limits:
      core_ = std::int64_t(event.core);
      max_ = std::int64_t(event.max);
      if (max_ > model_.ceiling) fire(Transition::raise_max, max_);
      break;
    case begin: fire(Transition::start); break;
    case begin_with_task: fire(Transition::start_with_task); break;
    case lock: self.timed_out = false; break;
    case finish: fire(Transition::finish); break;
    case pass_on: ++coverage_.wake_ups_passed_on; break;
    case free_block: ++coverage_.blocks_freed; break;
    default:
      if (sim::detail::is_about_control_word(event.kind)) {
        on_word(self, event);
      } else {
        on_queue(self, event);
      }
  }
}

void Monitor::count_held_tasks(Thread& thread, const Event& event) {
  using detail::PoolCall;
  using enum EventKind;
  if (event.kind == call_begins) {
    const auto call = event.call;
    const bool is_new = call == PoolCall::execute || call == PoolCall::retry ||
                        call == PoolCall::schedule || call == PoolCall::repeat;
    if (is_new) fire(Transition::call);
    thread.may_overflow = call == PoolCall::beyond_capacity;
    thread.holds_task =
        thread.holds_task << 1U | (is_new || call == PoolCall::worker_with_task ? 1U : 0U);
  } else if (event.kind == call_ends) {
    if ((thread.holds_task & 1U) != 0) fire(Transition::drop);
    thread.holds_task >>= 1U;
    thread.may_overflow = false;
  } else if (event.kind == enqueue && (thread.holds_task & 1U) == 0) {
    fire(Transition::call);  // One of a batch.
  } else if (event.kind == enqueue || event.kind == hand_off || event.kind == begin ||
             event.kind == begin_with_task || event.kind == start_with_task) {
    thread.holds_task &= ~std::uint64_t{1};
  }
}

void Monitor::on_word(Thread& thread, const Event& event) {
  const auto word = detail::Word::unpack(event.word);
  using enum EventKind;
  thread.count_seen = static_cast<std::int64_t>(word.count);
  if (event.kind == release_abruptly) thread.owes_successor = true;
  if (event.kind == reserve || !word.is_running() ||
      (event.kind == read_word && thread.count_seen >= max_))
    thread.owes_successor = false;
  switch (event.kind) {
    case release_unused: release(thread, Transition::give_up); return;
    case release_when_done: release(thread, Transition::leave); return;
    case release_abruptly: release(thread, Transition::die); return;
    case retire:
      release(thread, Transition::retire, thread.timed_out ? thread.minimum : thread.maximum);
      return;
    case advance: {
      if (const auto before = static_cast<RunState>(model_.run_state); word.state < before) {
        alarm_({"monotone", fmt::format("the run state went back from {} to {}", to_string(before),
                                        to_string(word.state))},
               harm_of("state-goes-back"));
      }
      constexpr std::array to{Transition::shut_down, Transition::shut_down, Transition::stop,
                              Transition::tidy, Transition::terminate};
      fire(to[static_cast<std::size_t>(word.state)], thread.queue_seen);
      return;
    }
    case reserve: fire(Transition::reserve, thread.limit); break;
    default: break;
  }
  if (word.count > 0 || word.is_stopping()) settle(thread);
}

void Monitor::on_queue(Thread& thread, const Event& event) {
  const auto rank = [this](std::int64_t tag) -> std::int64_t& {
    return ranks_[static_cast<std::size_t>(tag) % ranks_.size()];
  };
  using enum EventKind;
  switch (event.kind) {
    case enqueue:
      fire(thread.may_overflow ? Transition::overflow : Transition::enqueue);
      ++thread.offering;
      if (thread.offering > 1) thread.earlier_offered_tag = thread.offered_tag;
      thread.offered_tag = event.task;
      has_queued_untagged_ = has_queued_untagged_ || event.task == 0;
      has_queued_twins_ =
          has_queued_twins_ || (event.task != 0 && std::ranges::count(queue_, event.task) != 0);
      if (scenario_.pool.scheduled) rank(event.task) = event.due;
      queue_.insert(std::ranges::upper_bound(queue_, rank(event.task), {}, rank), event.task);
      break;
    case hand_off: fire(Transition::hand_off); break;
    case take:
      fire(Transition::take);
      dequeue(event.task, /*must_be_next=*/true);
      break;
    case remove: {
      const bool own = thread.offering > 0 && std::cmp_equal(thread.offered_tag, event.task);
      if (own && --thread.offering > 0) thread.offered_tag = thread.earlier_offered_tag;
      fire(own ? Transition::withdraw : Transition::remove);
      fire(Transition::drop);
      dequeue(event.task, /*must_be_next=*/false);
      break;
    }
    case found_not_empty: thread.queue_seen = 1; break;
    case found_empty:
      thread.queue_seen = 0;
      if (model_.queued != 0)
        alarm_({"one-fate", "the queue says that it is empty, but is not"}, harm_of("false-empty"));
      settle(thread);
      break;
    case timed_out: thread.timed_out = true; break;
    case interrupted: thread.timed_out = false; break;
    default: break;
  }
}

void Monitor::dequeue(std::int64_t tag, bool must_be_next) {
  const auto found = std::ranges::find(queue_, tag);
  if (found == queue_.end()) {
    alarm_({"one-fate", "a task came out of the queue that was not in it"},
           harm_of("unknown-task"));
    return;
  }
  // The tasks of invoke_all and invoke_any all have tag 0, so a removal cannot say which one went.
  // In a scheduled pool they also share one rank, which misplaces the others from then on.
  // Two turns of a strand may share a tag too.
  const bool is_order_known = !has_queued_twins_ && std::ranges::count(queue_, 0) == 0 &&
                              (!scenario_.pool.scheduled || !has_queued_untagged_);
  if (must_be_next && found != queue_.begin() && is_order_known) {
    alarm_({scenario_.pool.scheduled ? "on-time" : "admission", "a task was taken out of its turn"},
           harm_of("out-of-turn"));
  }
  queue_.erase(found);
}

void Monitor::route(ThreadId id, model::Route taken) {
  if (std::exchange(lone_caller_, std::nullopt) != id) return;
  const model::Route expected =
      model::expected_route({model_.run_state == model::running, model_.count, core_, max_,
                             model_.queued < model_.capacity, scenario_.pool.grow_before_queueing});
  if (taken == expected) return;
  constexpr std::array names{"given to a new worker", "queued", "rejected"};
  alarm_({"admission", fmt::format("with no race, a task was {} and not {}",
                                   names[static_cast<std::size_t>(taken)],
                                   names[static_cast<std::size_t>(expected)])},
         harm_of("wrong-route"));
}

void Monitor::report_difference(const PoolState& executor, const PoolState& model) {
  const auto text = [](const PoolState& state) {
    return fmt::format("{} with count {} and {} queued", to_string(state.run_state), state.count,
                       state.queued);
  };
  const char* promise = executor.run_state != model.run_state ? "monotone"
                        : executor.count != model.count       ? "bounded"
                                                              : "one-fate";
  alarm_({promise,
          fmt::format("the executor is {}, but the model is {}", text(executor), text(model))},
         harm_of("state-differs"));
}

void Monitor::execute_begins(ThreadId id) { lone_caller_ = id; }

void Monitor::task_rejected(ThreadId id) { route(id, model::Route::reject); }

void Monitor::leaves(ThreadId id) {
  Thread& self = thread(id);
  if (lone_caller_ == id) lone_caller_.reset();
  if (std::exchange(self.owes_successor, false)) {
    alarm_({"core-floor", "a worker that its task killed was not replaced"},
           harm_of("no-successor"));
  }
  if (self.offering + self.owing == 0) return;
  alarm_({"no-stranding", "a thread that answers for the queue left without seeing it safe"},
         harm_of("left-the-queue"));
  self.offering = self.owing = 0;
}

void Monitor::at_rest(std::int64_t workers) {
  if (model_.count == workers && model::bounded(model_) && model::one_fate(model_)) return;
  alarm_(
      {"bounded", fmt::format("the count is {}, but {} workers hold slots", model_.count, workers)},
      harm_of("slot-with-no-worker"));
}

}  // namespace lockstep::check
