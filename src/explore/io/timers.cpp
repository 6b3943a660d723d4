// timerfds, alarms and POSIX timers. In each process, a thread of ours sleeps until the earliest is
// due.
#include <sys/time.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <deque>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/threads.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

struct Timers;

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
  ThreadId set_by = 0;
  Timers* armed_in = nullptr;  ///< A child may use its parent's timerfd.

 private:
  virtual void fire(std::uint64_t times) = 0;
};

siginfo_t from_timer(int signal, int code) {
  siginfo_t about{};
  about.si_signo = signal;
  about.si_code = code;
  return about;
}

/// Whether threads wait for each other, and nothing but a timer can ever move.
bool is_deadlocked() {
  bool waits_for_thread = false;
  for (const kernel::Context* thread : scheduler().threads()) {
    const Thread& ours = thread_numbered(thread->id);
    if (!ours.is_programs) continue;
    if (scheduler().can_run(*thread) ||
        (thread->status == kernel::Status::waiting && thread->deadline != kernel::never))
      return false;
    waits_for_thread = waits_for_thread || thread->status != kernel::Status::waiting;
  }
  // A child may mean to die of its alarm.
  return waits_for_thread || !is_child_process();
}

class Alarm final : public Timer {
  void fire(std::uint64_t /*times*/) override;
};

class PosixTimer final : public Timer {
 public:
  PosixTimer(clockid_t its_clock, const sigevent& how) : clock(its_clock), how_(how) {
    if (how.sigev_notify != SIGEV_THREAD || how.sigev_notify_attributes == nullptr) return;
    attributes_ = *how.sigev_notify_attributes;
  }

  [[nodiscard]] bool needs_waking() const override { return how_.sigev_notify != SIGEV_NONE; }

  const clockid_t clock;
  View was_set;
  int overruns = 0;
  bool is_deleted = false;

 private:
  void fire(std::uint64_t times) override {
    acquire(was_set);
    if (how_.sigev_notify == SIGEV_NONE) return;
    if (how_.sigev_notify == SIGEV_THREAD)
      return start_detached_thread(attributes_ ? &*attributes_ : nullptr, call_function, &how_);
    Thread* target =
        how_.sigev_notify == SIGEV_THREAD_ID ? thread_with_id(how_._sigev_un._tid) : nullptr;
    // A timer has at most one signal pending.
    const bool is_late = is_pending(target, how_.sigev_signo, how_.sigev_value);
    overruns = static_cast<int>(std::min<std::uint64_t>(
        times + (is_late ? static_cast<std::uint64_t>(overruns) : -std::uint64_t{1}), INT_MAX));
    siginfo_t about = from_timer(how_.sigev_signo, SI_TIMER);
    about.si_value = how_.sigev_value;
    if (!is_late) raise_in_process(this_process(), about, target);
  }

  static void* call_function(void* given) {
    const sigevent& how = *static_cast<const sigevent*>(given);
    how.sigev_notify_function(how.sigev_value);
    return nullptr;
  }

  sigevent how_;
  std::optional<pthread_attr_t> attributes_;
};

struct Timers {
  std::vector<Timer*> armed;
  Alarm alarm;
  std::deque<PosixTimer> posix;  ///< By ID. A deleted one stays, since its thread may yet start.
  kernel::Cell sleeper;
  bool has_thread = false;
  bool has_used_alarm = false;
};

void Alarm::fire(std::uint64_t /*times*/) {
  const bool is_last = std::ranges::none_of(of_process<Timers>().armed, [this](const Timer* one) {
    return one != this && one->due != kernel::never && one->needs_waking();
  });
  // A test runner's limit on time would only hide the deadlock.
  if (is_last && would_end_process(SIGALRM) && is_deadlocked()) return void(due = kernel::never);
  raise_in_process(this_process(), from_timer(SIGALRM, SI_KERNEL));
}

void* keep_time(void* /*unused*/) {
  const InMode in_runtime;
  step_if_systematic(Op::update, cell_of_descriptors(), kernel::Reach::everything);
  for (auto& timers = of_process<Timers>();;) {
    Instant next = kernel::never;
    // NOLINTNEXTLINE(modernize-loop-convert): other threads move while a timer starts a thread
    for (std::size_t i = 0; i < timers.armed.size(); ++i) timers.armed[i]->fire_if_due();
    for (const Timer* timer : timers.armed) {
      if (timer->needs_waking()) next = std::min(next, timer->due);
    }
    if (timers.has_used_alarm) scheduler().set_reach(kernel::Reach::everything);
    block(timers.sleeper, {&cell_of_descriptors(), Op::update}, next);
  }
}

void start_keeping_time() {
  if (!std::exchange(of_process<Timers>().has_thread, true)) start_own_thread(keep_time);
}

void Timer::set(Instant deadline, Instant interval) {
  auto& timers = of_process<Timers>();
  due = deadline;
  period = interval;
  set_by = execution.self->id;
  fire_if_due();
  if (armed_in != nullptr) std::erase(armed_in->armed, this);
  armed_in = &timers;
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
    wake(armed_in->sleeper, /*all=*/true);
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

Instant deadline_of(const itimerspec& wanted, clockid_t clock, bool is_absolute) {
  if (is_zero(wanted.it_value)) return kernel::never;
  return is_absolute ? deadline_at(clock, &wanted.it_value) : deadline_after(&wanted.it_value);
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
  timer.set(deadline_of(wanted, timer.clock, (call.get<int>(1) & TFD_TIMER_ABSTIME) != 0),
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

long make_posix_timer(clockid_t clock, const sigevent* given, timer_t* id) {
  if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
    refuse("a timer of processor time");
  if (!is_clock_for_waits(clock) && clock != CLOCK_BOOTTIME && clock != CLOCK_TAI) return EINVAL;
  step_on_alarm();
  auto& all = of_process<Timers>().posix;
  sigevent how{};
  how.sigev_signo = SIGALRM;
  how.sigev_value.sival_int = static_cast<int>(all.size());
  if (given != nullptr) how = *given;
  const bool signals = how.sigev_notify == SIGEV_SIGNAL || how.sigev_notify == SIGEV_THREAD_ID;
  if (signals ? how.sigev_signo < 1 || how.sigev_signo > SIGRTMAX
              : how.sigev_notify != SIGEV_NONE && how.sigev_notify != SIGEV_THREAD)
    return EINVAL;
  *id = reinterpret_cast<timer_t>(all.size());
  all.emplace_back(clock, how);
  return 0;
}

/// As a function of the C library: `use` gives its result, and -1 stands for `EINVAL`.
template <class Use>
int with_posix_timer(timer_t id, const Use& use) {
  step_on_alarm();
  step_on_descriptors();
  auto& all = of_process<Timers>().posix;
  const bool exists = number_of(id) < all.size() && !all[number_of(id)].is_deleted;
  const int result = exists ? use(all[number_of(id)]) : -1;
  if (result < 0) errno = EINVAL;
  return result;
}

}  // namespace

void fire_own_timers() {
  const auto& armed = of_process<Timers>().armed;
  const auto is_own = [](const Timer* one) {
    return one->set_by == execution.self->id && one->due <= scheduler().now();
  };
  if (!execution.options->has_newest_rules) return;
  if (std::ranges::any_of(armed, is_own))
    step_if_systematic(Op::update, cell_of_descriptors(), kernel::Reach::everything);
  for (auto own = armed.begin(); (own = std::ranges::find_if(armed, is_own)) != armed.end();)
    (*own)->fire_if_due();
  if (execution.has_signals) handle_signals();
}

Rules timer_rules() {
  return {that_use(Uses::named_objects, {{SYS_timerfd_create, make_timer_file},
                                         {SYS_timerfd_settime, on_descriptor<TimerFile, set_timer>},
                                         {SYS_timerfd_gettime, on_descriptor<TimerFile, get_timer>},
                                         {SYS_alarm, set_alarm},
                                         {SYS_setitimer, change_interval_timer},
                                         {SYS_getitimer, change_interval_timer}})};
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// The C library's own would start threads out of our sight.
extern "C" {

int timer_create(clockid_t clock, sigevent* how, timer_t* id) {
  LOCKSTEP_REPLACES(timer_create, clock, how, id);
  const auto error = static_cast<int>(make_posix_timer(clock, how, id));
  return error == 0 ? 0 : (errno = error, -1);
}

int timer_settime(timer_t id, int flags, const itimerspec* wanted, itimerspec* before) {
  LOCKSTEP_REPLACES(timer_settime, id, flags, wanted, before);
  return with_posix_timer(id, [&](PosixTimer& timer) {
    if (!is_valid_length(&wanted->it_value) || !is_valid_length(&wanted->it_interval)) return -1;
    const itimerspec left = timer.left();
    release(timer.was_set);
    timer.set(deadline_of(*wanted, timer.clock, (flags & TIMER_ABSTIME) != 0),
              period_of(wanted->it_interval));
    if (before != nullptr) *before = left;
    if (execution.has_signals) handle_signals();
    return 0;
  });
}

int timer_gettime(timer_t id, itimerspec* left) {
  LOCKSTEP_REPLACES(timer_gettime, id, left);
  return with_posix_timer(id, [&](PosixTimer& timer) {
    timer.fire_if_due();
    *left = timer.left();
    return 0;
  });
}

int timer_getoverrun(timer_t id) {
  LOCKSTEP_REPLACES(timer_getoverrun, id);
  return with_posix_timer(id, [](const PosixTimer& timer) { return timer.overruns; });
}

int timer_delete(timer_t id) {
  LOCKSTEP_REPLACES(timer_delete, id);
  return with_posix_timer(id, [](PosixTimer& timer) {
    timer.is_deleted = true;
    timer.set(lockstep::kernel::never, {});
    return 0;
  });
}
}
