// How often each transition of the model was taken, and each guard of the executor made a
// difference.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lockstep/detail/platform/event.hpp"
#include "model/model.hpp"

namespace lockstep::check {

enum class Guard : std::uint8_t {
  born_locked,
  recheck_after_offer,
  fallback_worker,
  shutdown_admits_drainer,
  reserve_by_cas,
  state_recheck_on_retry,
  recheck_under_lock,
  failed_start_releases,
  failed_start_terminates,
  busy_lock,
  stop_interrupts,
  clear_stale_interrupt,
  stop_recheck,
  shutdown_drains,
  last_worker_stays,
  retire_by_cas,
  abrupt_releases,
  exit_terminates,
  abrupt_replaced,
  minimum_one,
  terminate_waits_for_queue,
  pass_the_interrupt,
  shutdown_wakes_idle,
  remove_terminates,
  last_slot_answers,
  throw_only_with_task,
  fail_when_no_thread,
  exiting_worker_carries_on,
  looker_passes_on,
};

inline constexpr std::array<std::string_view, 29> guard_names{"born-locked",
                                                              "recheck-after-offer",
                                                              "fallback-worker",
                                                              "shutdown-admits-drainer",
                                                              "reserve-by-cas",
                                                              "state-recheck-on-retry",
                                                              "recheck-under-lock",
                                                              "failed-start-releases",
                                                              "failed-start-terminates",
                                                              "busy-lock",
                                                              "stop-interrupts",
                                                              "clear-stale-interrupt",
                                                              "stop-recheck",
                                                              "shutdown-drains",
                                                              "last-worker-stays",
                                                              "retire-by-cas",
                                                              "abrupt-releases",
                                                              "exit-terminates",
                                                              "abrupt-replaced",
                                                              "minimum-one",
                                                              "terminate-waits-for-queue",
                                                              "pass-the-interrupt",
                                                              "shutdown-wakes-idle",
                                                              "remove-terminates",
                                                              "last-slot-answers",
                                                              "throw-only-with-task",
                                                              "fail-when-no-thread",
                                                              "exiting-worker-carries-on",
                                                              "looker-passes-on"};

struct Coverage {
  std::array<std::uint64_t, model::transition_names.size()> transitions{};
  std::array<std::uint64_t, guard_names.size()> guards{};
  std::uint64_t blocks_freed = 0;

  Coverage& operator+=(const Coverage& other);
  bool operator==(const Coverage&) const = default;
};

/// Works out from the order of one thread's events which guards it used, since the executor has no
/// counters of its own.
class GuardSpotter {
 public:
  /// `model` is the state before the event.
  void see(const detail::Event& event, const model::State<std::int64_t>& model, Coverage& coverage);
  /// The thread has left the pool's code.
  void reset() {
    cause_.reset();
    gave_up_slot_ = false;
  }

 private:
  using EventKind = detail::EventKind;

  [[nodiscard]] std::optional<Guard> spot(const detail::Event& event,
                                          const model::State<std::int64_t>& model) const;
  [[nodiscard]] std::optional<Guard> spot_reserve(const model::State<std::int64_t>& model) const;
  [[nodiscard]] std::optional<Guard> spot_remove(const detail::Event& event) const;
  [[nodiscard]] std::optional<Guard> spot_queue_in_use(
      const model::State<std::int64_t>& model) const;
  [[nodiscard]] std::optional<Guard> spot_tidy() const;

  EventKind previous_ = EventKind::read_word;
  std::optional<EventKind> cause_;  ///< The last thing it did to the queue, its slot or its flag.
  bool has_begun_ = false;
  bool is_idle_worker_ = false;
  bool gave_up_slot_ = false;
  bool is_shutting_down_ = false;  ///< It has advanced the state, and read nothing since.
  int looks_at_queue_ = 0;         ///< Since `cause_`.
  std::int64_t offered_tag_ = -1;
};

}  // namespace lockstep::check
