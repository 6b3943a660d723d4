#include "judge/coverage.hpp"

#include "lockstep/detail/pool/control_word.hpp"

namespace lockstep::check {
namespace {

using detail::Event;
using detail::Word;
using Model = model::State<std::int64_t>;

RunState state_in(std::int64_t bits) {
  return Word::unpack(static_cast<std::uint32_t>(bits)).state;
}

std::optional<Guard> when(bool holds, Guard guard) {
  return holds ? std::optional(guard) : std::nullopt;
}

}  // namespace

Coverage& Coverage::operator+=(const Coverage& other) {
  for (std::size_t i = 0; i < transitions.size(); ++i) transitions[i] += other.transitions[i];
  for (std::size_t i = 0; i < guards.size(); ++i) guards[i] += other.guards[i];
  blocks_freed += other.blocks_freed;
  return *this;
}

void GuardSpotter::see(const Event& event, const Model& model, Coverage& coverage) {
  if (const auto guard = spot(event, model)) ++coverage.guards[static_cast<std::size_t>(*guard)];
  using enum EventKind;
  const EventKind kind = event.kind;
  if (kind == free_block) ++coverage.blocks_freed;
  if (kind == enqueue) offered_tag_ = event.value;
  if (kind == give_up) gave_up_slot_ = true;
  if (kind == read_empty) ++looks_at_queue_;
  if (kind == begin || kind == finish) is_idle_worker_ = true;
  if (kind == lock || kind == retire || kind == leave || kind == die) is_idle_worker_ = false;
  if (kind == advance || kind == read_word) is_shutting_down_ = kind == advance;
  switch (previous_ = kind) {
    case begin: has_begun_ = true; [[fallthrough]];
    case lock:
    case enqueue:
    case remove:
    case give_up:
    case retire:
    case leave:
    case die:
    case clear_interrupt:
      cause_ = kind;
      looks_at_queue_ = 0;
      break;
    default: break;
  }
}

std::optional<Guard> GuardSpotter::spot(const Event& event, const Model& model) const {
  using enum EventKind;
  switch (event.kind) {
    case reserve: return spot_reserve(model);
    case reserve_lost:
      return state_in(event.value) == state_in(event.other) ? Guard::reserve_by_cas
                                                            : Guard::state_recheck_on_retry;
    case read_word:
      return when(previous_ == reserve && model.run_state != model::running,
                  Guard::recheck_under_lock);
    case give_up: return Guard::failed_start_releases;
    case retire_lost: return Guard::retire_by_cas;
    case die: return Guard::abrupt_releases;
    case advance: return state_in(event.value) == RunState::tidying ? spot_tidy() : std::nullopt;
    case remove: return spot_remove(event);
    case read_empty: return event.value == 0 ? spot_queue_in_use(model) : std::nullopt;
    case pass_on: return Guard::looker_passes_on;
    case begin: return when(has_begun_, Guard::exiting_worker_carries_on);
    case interrupt:
      if (cause_ == clear_interrupt && !is_shutting_down_) return Guard::stop_recheck;
      return when(cause_ == lock && previous_ == read_word, Guard::stop_interrupts);
    case interrupt_idle:
      if (is_shutting_down_) return Guard::shutdown_wakes_idle;
      return when(model.run_state != model::running, Guard::pass_the_interrupt);
    case skip_unborn: return Guard::born_locked;
    case skip_busy: return Guard::busy_lock;
    case clear_interrupt: return Guard::clear_stale_interrupt;
    default: return std::nullopt;
  }
}

std::optional<Guard> GuardSpotter::spot_reserve(const Model& model) const {
  if (model.run_state == model::shutdown) return Guard::shutdown_admits_drainer;
  if (cause_ == EventKind::enqueue) return Guard::fallback_worker;
  return when(cause_ == EventKind::die, Guard::abrupt_replaced);
}

std::optional<Guard> GuardSpotter::spot_remove(const Event& event) const {
  if (cause_ == EventKind::enqueue) return Guard::recheck_after_offer;
  if (!gave_up_slot_) return std::nullopt;
  return event.value == offered_tag_ ? Guard::throw_only_with_task : Guard::fail_when_no_thread;
}

std::optional<Guard> GuardSpotter::spot_queue_in_use(const Model& model) const {
  const bool after_limits =
      previous_ == EventKind::read_limits || previous_ == EventKind::read_bound;
  if (is_idle_worker_) return after_limits ? Guard::last_worker_stays : Guard::shutdown_drains;
  if (model.count != 0) return std::nullopt;
  if (after_limits) return Guard::minimum_one;
  // In SHUTDOWN, `try_terminate` is the first to look after any change.
  const int looks_by_terminate = model.run_state == model::shutdown ? 1 : 0;
  if (looks_at_queue_ < looks_by_terminate) return Guard::terminate_waits_for_queue;
  return when(cause_ == EventKind::give_up && looks_at_queue_ == looks_by_terminate,
              Guard::last_slot_answers);
}

std::optional<Guard> GuardSpotter::spot_tidy() const {
  using enum EventKind;
  if (cause_ == give_up) return Guard::failed_start_terminates;
  if (cause_ == remove) return Guard::remove_terminates;
  return when(cause_ == leave || cause_ == retire || cause_ == die, Guard::exit_terminates);
}

}  // namespace lockstep::check
