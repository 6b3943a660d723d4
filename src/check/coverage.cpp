#include "check/coverage.hpp"

#include "lockstep/detail/control_word.hpp"

namespace lockstep::check {
namespace {

using detail::Event;
using detail::Word;
using Model = model::State<std::int64_t>;

bool is_in(const Event& event, std::string_view function) {
  return std::string_view(event.where.function_name()).find(function) != std::string_view::npos;
}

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
  return *this;
}

void GuardSpotter::see(const Event& event, const Model& model, Coverage& coverage) {
  if (const auto guard = spot(event, model)) ++coverage.guards[static_cast<std::size_t>(*guard)];
  using enum EventKind;
  switch (previous_ = event.kind) {
    case begin: has_begun_ = true; [[fallthrough]];
    case lock:
    case enqueue:
    case remove:
    case give_up:
    case retire:
    case leave:
    case die:
    case clear_interrupt: cause_ = event.kind; break;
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
      return when(
          previous_ == reserve && model.run_state != model::running && is_in(event, "::enlist("),
          Guard::recheck_under_lock);
    case give_up: return Guard::failed_start_releases;
    case retire_lost: return Guard::retire_by_cas;
    case die: return Guard::abrupt_releases;
    case advance: return state_in(event.value) == RunState::tidying ? spot_tidy() : std::nullopt;
    case remove:
      if (cause_ == enqueue) return Guard::recheck_after_offer;
      if (is_in(event, "::fail_queue(")) return Guard::fail_when_no_thread;
      return when(cause_ == give_up, Guard::throw_only_with_task);
    case read_empty: return event.value == 0 ? spot_queue_in_use(event, model) : std::nullopt;
    case pass_on: return Guard::looker_passes_on;
    case begin: return when(has_begun_, Guard::exiting_worker_carries_on);
    case interrupt: return spot_interrupt(event);
    case spare_unborn: return Guard::born_locked;
    case spare_busy: return Guard::busy_lock;
    case clear_interrupt: return Guard::clear_stale_interrupt;
    default: return std::nullopt;
  }
}

std::optional<Guard> GuardSpotter::spot_reserve(const Model& model) const {
  if (model.run_state == model::shutdown) return Guard::shutdown_admits_drainer;
  if (cause_ == EventKind::enqueue) return Guard::fallback_worker;
  return when(cause_ == EventKind::die, Guard::abrupt_replaced);
}

std::optional<Guard> GuardSpotter::spot_interrupt(const Event& event) const {
  if (is_in(event, "::try_terminate(")) return Guard::pass_the_interrupt;
  if (is_in(event, "::shutdown(")) return Guard::shutdown_wakes_idle;
  if (!is_in(event, "::run_worker(")) return std::nullopt;
  return cause_ == EventKind::clear_interrupt ? Guard::stop_recheck : Guard::stop_interrupts;
}

std::optional<Guard> GuardSpotter::spot_queue_in_use(const Event& event, const Model& model) const {
  if (is_in(event, "::get_task(")) {
    return previous_ == EventKind::read_limits ? Guard::last_worker_stays : Guard::shutdown_drains;
  }
  if (model.count != 0) return std::nullopt;
  if (is_in(event, "::try_terminate(")) return Guard::terminate_waits_for_queue;
  if (is_in(event, "::add_worker_for(")) return Guard::last_slot_answers;
  return when(is_in(event, "::minimum_workers("), Guard::minimum_one);
}

std::optional<Guard> GuardSpotter::spot_tidy() const {
  using enum EventKind;
  if (cause_ == give_up) return Guard::failed_start_terminates;
  if (cause_ == remove) return Guard::remove_terminates;
  return when(cause_ == leave || cause_ == retire || cause_ == die, Guard::exit_terminates);
}

}  // namespace lockstep::check
