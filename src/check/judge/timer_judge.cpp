#include "check/judge/timer_judge.hpp"

namespace lockstep::check {

void TimerJudge::scheduled(std::size_t task, Verb how, Time now) {
  const Time due = now + std::chrono::milliseconds(scenario_.tasks[task].delay_ms());
  timers_[task].how.set(static_cast<int>(how));
  timers_[task].due.store(due.count(), relaxed);
}

void TimerJudge::shutdown_begins(Time now, bool destroys) {
  const auto end = [&](std::atomic<Time::rep>& at) {
    Time::rep unset = no_end;
    at.compare_exchange_strong(unset, now.count(), relaxed);
  };
  if (destroys || scenario_.pool.drop_delayed_at_shutdown) end(delayed_end_);
  if (destroys || !scenario_.pool.periodic_after_shutdown) end(periodic_end_);
}

std::optional<model::Breach> TimerJudge::run_begins(std::size_t task, Time now, bool exact) {
  const auto breach = [&](const char* what) {
    return model::Breach{"on-time", "task " + scenario_.tasks[task].name + what};
  };
  Timer& timer = timers_[task];
  if (timer.runs.add() > last_run) return breach(" ran again after it had thrown");
  if (now < due(task)) return breach(" began before its time");
  const auto& end = is_periodic(static_cast<Verb>(int{timer.how})) ? periodic_end_ : delayed_end_;
  if (exact && due(task).count() > end.load(relaxed))
    return breach(" ran, though the pool was to drop it when it shut down");
  return std::nullopt;
}

void TimerJudge::run_ends(std::size_t task, Time now) {
  Timer& timer = timers_[task];
  const Time from = static_cast<Verb>(int{timer.how}) == Verb::fixed_rate ? due(task) : now;
  timer.due.store((from + period).count(), relaxed);
}

}  // namespace lockstep::check
