// timerfds and alarms. A thread of ours sleeps until the earliest is due.
#include <sys/time.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <csignal>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/io/children.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/threads.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

class Timer {
 public:
  virtual ~Timer() = default;

  void set(Instant deadline, Instant interval);
  [[nodiscard]] itimerspec left() const {
    const Instant rest =
        due == kernel::never ? Instant::zero() : std::max(due - scheduler().now(), Instant(1));
    return {as_timespec(period), as_timespec(rest)};
  }

  void fire_if_due() {
    const Instant now = scheduler().now();
    if (due > now) return;
    const std::int64_t times = period == Instant::zero() ? 1 : 1 + ((now - due) / period);
    due = period == Instant::zero() ? kernel::never : due + (times * period);
    fire(static_cast<std::uint64_t>(times));
  }

  /// A periodic timer that nothing reads would keep a deadlock from being seen.
  [[nodiscard]] virtual bool needs_waking() const { return true; }

  Instant due = kernel::never;
  Instant period{};

 private:
  virtual void fire(std::uint64_t times) = 0;
};

class Alarm final : public Timer {
  void fire(std::uint64_t /*times*/) override { raise_in_process(SIGALRM); }
};

struct Timers {
  std::vector<Timer*> armed;
  Alarm alarm;
  kernel::Cell sleeper;
  pid_t process_with_thread = 0;
  bool has_used_alarm = false;
};

void* keep_time(void* /*unused*/) {
  const InMode in_runtime;
  step_if_systematic(Op::update, cell_of_descriptors(), kernel::Reach::everything);
  for (auto& timers = of_process<Timers>();;) {
    Instant next = kernel::never;
    for (Timer* timer : timers.armed) {
      timer->fire_if_due();
      if (timer->needs_waking()) next = std::min(next, timer->due);
    }
    if (timers.has_used_alarm) scheduler().set_reach(kernel::Reach::everything);
    block(timers.sleeper, {&cell_of_descriptors(), Op::update}, next);
  }
}

void start_keeping_time() {
  if (std::exchange(of_process<Timers>().process_with_thread, own_process_id()) != own_process_id())
    start_own_thread(keep_time);
}

void Timer::set(Instant deadline, Instant interval) {
  auto& timers = of_process<Timers>();
  due = deadline;
  period = interval;
  fire_if_due();
  std::erase(timers.armed, this);
  if (due != kernel::never) timers.armed.push_back(this);
  if (due != kernel::never) start_keeping_time();
  wake(timers.sleeper, /*all=*/true);
}

class TimerFile final : public OpenFile, public Timer {
 public:
  TimerFile(clockid_t its_clock, int flags)
      : OpenFile("a timerfd", O_RDWR | (flags & TFD_NONBLOCK)), clock(its_clock) {}

  long read(Transfer& transfer) override {
    if (transfer.left() < sizeof expirations) return -EINVAL;
    fire_if_due();
    if (expirations == 0) return -EAGAIN;
    const std::uint64_t taken = std::exchange(expirations, 0);
    acquire(was_set);
    announce(0);
    wake(of_process<Timers>().sleeper, /*all=*/true);
    return static_cast<long>(transfer.fill({reinterpret_cast<const char*>(&taken), sizeof taken}));
  }

  [[nodiscard]] unsigned events() const override { return expirations != 0 ? POLLIN : 0; }
  void acquire_readiness() override { acquire(was_set); }
  void close() override { set(kernel::never, {}); }
  [[nodiscard]] bool needs_waking() const override { return expirations == 0; }

  const clockid_t clock;
  std::uint64_t expirations = 0;
  View was_set;

 private:
  void fire(std::uint64_t times) override {
    expirations += times;
    announce(POLLIN);
  }
};

bool is_zero(const timespec& time) { return time.tv_sec == 0 && time.tv_nsec == 0; }

Instant period_of(const timespec& length) {
  const Instant end = deadline_after(&length);
  return end == kernel::never ? Instant::zero() : end - scheduler().now();
}

long make_timer_file(const Call& call) {
  const auto clock = call.get<clockid_t>(0);
  const auto flags = call.get<int>(1);
  if ((!is_clock_for_waits(clock) && clock != CLOCK_BOOTTIME) ||
      (flags & ~(TFD_CLOEXEC | TFD_NONBLOCK)) != 0)
    return -EINVAL;
  // Threads are numbered as they start, so an exhaustive search must know where this one does.
  step_if_systematic(Op::update, cell_of_descriptors(), kernel::Reach::everything);
  if (scheduler().is_systematic()) start_keeping_time();
  step_on_descriptors();
  return show_call(call,
                   add_descriptor(make_file<TimerFile>(clock, flags), (flags & TFD_CLOEXEC) != 0));
}

long get_timer(TimerFile& timer, const Call& call) {
  timer.fire_if_due();
  *call.get<itimerspec*>(1) = timer.left();
  return 0;
}

long set_timer(TimerFile& timer, const Call& call) {
  const itimerspec wanted = *call.get<const itimerspec*>(2);
  if (!is_valid_length(&wanted.it_value) || !is_valid_length(&wanted.it_interval) ||
      (call.get<int>(1) & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) != 0)
    return -EINVAL;
  if (auto* before = call.get<itimerspec*>(3)) *before = timer.left();
  timer.expirations = 0;
  release(timer.was_set);
  const bool is_absolute = (call.get<int>(1) & TFD_TIMER_ABSTIME) != 0;
  timer.set(is_zero(wanted.it_value) ? kernel::never
            : is_absolute            ? deadline_at(timer.clock, &wanted.it_value)
                                     : deadline_after(&wanted.it_value),
            period_of(wanted.it_interval));
  return 0;
}

Alarm& the_alarm() { return of_process<Timers>().alarm; }

void step_on_alarm() {
  step_if_systematic(Op::update, cell_of_descriptors(), kernel::Reach::everything);
  of_process<Timers>().has_used_alarm = true;
}

long set_alarm(const Call& call) {
  step_on_alarm();
  const timespec before = the_alarm().left().it_value;
  const timespec wanted{call.get<unsigned>(0), 0};
  the_alarm().set(is_zero(wanted) ? kernel::never : deadline_after(&wanted), {});
  return before.tv_sec +
         (before.tv_nsec >= 500'000'000 || (before.tv_sec == 0 && before.tv_nsec != 0) ? 1 : 0);
}

long change_interval_timer(const Call& call) {
  if (call.get<int>(0) != ITIMER_REAL) refuse("a timer of processor time");
  step_on_alarm();
  const bool sets = call.number == SYS_setitimer;
  const auto exact = [](const timeval& time) { return timespec{time.tv_sec, time.tv_usec * 1000}; };
  const auto rough = [](const timespec& time) { return timeval{time.tv_sec, time.tv_nsec / 1000}; };
  const itimerval wanted =
      sets && call.arguments[1] != 0 ? *call.get<const itimerval*>(1) : itimerval{};
  const timespec first = exact(wanted.it_value);
  const timespec interval = exact(wanted.it_interval);
  if (!is_valid_length(&first) || !is_valid_length(&interval)) return -EINVAL;
  const itimerspec left = the_alarm().left();
  if (auto* before = call.get<itimerval*>(sets ? 2 : 1))
    *before = {rough(left.it_interval), rough(left.it_value)};
  if (sets)
    the_alarm().set(is_zero(first) ? kernel::never : deadline_after(&first), period_of(interval));
  return 0;
}

}  // namespace

Rules timer_rules() {
  return {that_use(Uses::named_objects, {{SYS_timerfd_create, make_timer_file},
                                         {SYS_timerfd_settime, on_descriptor<TimerFile, set_timer>},
                                         {SYS_timerfd_gettime, on_descriptor<TimerFile, get_timer>},
                                         {SYS_alarm, set_alarm},
                                         {SYS_setitimer, change_interval_timer},
                                         {SYS_getitimer, change_interval_timer}})};
}

}  // namespace lockstep::explore
