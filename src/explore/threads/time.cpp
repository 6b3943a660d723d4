#include "explore/threads/time.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <unistd.h>

#include <algorithm>

#include "explore/execution/faults.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/story.hpp"
#include "explore/execution/upper_layers.hpp"

namespace lockstep::explore {
namespace {

using namespace std::chrono_literals;

/// The kernel's clock stands still while a thread can move. So that a loop that watches the time
/// ends, each reading adds a little.
struct Readings : Object {
  std::size_t count = 0;
};

/// The first readings add more, so that a short spin takes few steps. After a million, time speeds
/// up: it doubles every ten thousand, twenty times.
Instant time_added_by(std::size_t readings) {
  std::size_t microseconds = 3 * std::min<std::size_t>(readings, 2000);
  for (std::size_t doublings = 0, span = 1'009'999; readings > 0; ++doublings, span = 10'000) {
    const std::size_t counted = doublings == 20 ? readings : std::min(readings, span);
    microseconds += counted << doublings;
    readings -= counted;
  }
  return std::chrono::microseconds(microseconds);
}

/// Negative numbers name the processor time of a thread or a process.
bool is_processor_time(clockid_t clock) {
  return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

bool is_known(clockid_t clock) { return clock <= CLOCK_BOOTTIME || clock == CLOCK_TAI; }

Instant reading_of(clockid_t clock) {
  // In the systematic runs of older tokens, readings took no step, and so had no one order.
  const bool is_systematic = scheduler().is_systematic();
  const Instant added = time_added_by(is_systematic && !execution.options->has_newest_rules
                                          ? execution.self->view.clock_readings
                                          : of_execution<Readings>().count);
  if (is_processor_time(clock)) {
    return added + std::chrono::microseconds(is_systematic ? 0 : execution.work) -
           execution.process->parents_processor_time;
  }
  const bool is_calendar =
      clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
  execution.read_calendar = execution.read_calendar || is_calendar;
  return (is_calendar ? execution.options->date * 1s : 1000s) + scheduler().now() + added;
}

/// A clock is no sign that threads share anything.
void step_on_clock(std::size_t work_if_spinning) {
  auto& readings = of_execution<Readings>();
  step_to_read(Op::load, readings, work_if_spinning);
  readings.last_user = Object::nobody;
}

/// With the clock `any`, a thread may have been held up for any time before it reads the clock.
void maybe_be_late() {
  if (scheduler().clock() != kernel::Clock::any || !execution.options->has_newest_rules ||
      execution.threads == 1 || !scheduler().pick_seldom())
    return;
  constexpr std::array<std::pair<Instant, const char*>, 3> delays{
      {{1h, "be held up for an hour"}, {2s, "be held up for 2 s"}, {20ms, "be held up for 20 ms"}}};
  const auto [delay, text] = delays[scheduler().pick(delays.size())];
  step_if_systematic(Op::update, of_execution<Readings>().cell, kernel::Reach::everything);
  scheduler().move_clock_to(scheduler().now() + delay);
  show(text);
}

timespec read_clock(clockid_t clock) {
  maybe_be_late();
  step_for_order(Op::update, of_execution<Readings>().cell);
  ++of_execution<Readings>().count;
  ++execution.self->view.clock_readings;
  ++execution.outside_readings;
  const Instant reading = reading_of(clock);
  if (execution.self->read_clock_last) step_on_clock(1);
  execution.self->read_clock_last = true;
  const bool is_ordered = scheduler().is_systematic() && execution.options->has_newest_rules;
  return as_timespec(execution.self->last_reading = is_ordered ? reading : reading_of(clock));
}

constexpr std::time_t centuries = std::time_t{200} * 365 * 24 * 3600;

Instant length_of(const timespec& time) {
  return std::chrono::seconds(std::max<std::time_t>(time.tv_sec, -1)) +
         Instant(std::clamp(time.tv_nsec, 0L, 999'999'999L));
}

long sleep_until(Instant deadline, timespec* left) {
  show("sleep");
  const Waiting waiting(deadline == kernel::never ? "sleeps for ever" : "sleeps");
  struct NeverWoken : kernel::Cell {};
  Woken woken = happens(Fault::interruption) ? Woken::by_signal : Woken::normally;
  for (end_if_cancelled(); woken == Woken::normally; end_if_cancelled())
    woken = block(of_execution<NeverWoken>(), {}, deadline);
  if (woken == Woken::at_deadline) return fire_own_timers(), 0;
  if (left != nullptr) *left = as_timespec(std::max(deadline - scheduler().now(), Instant::zero()));
  return -EINTR;
}

long sleep_on_clock(const Call& call) {
  const auto clock = call.get<clockid_t>(0);
  const auto* time = call.get<const timespec*>(2);
  if (!is_known(clock)) return -EINVAL;
  if (is_processor_time(clock)) refuse("a sleep on processor time");
  if (clock >= CLOCK_MONOTONIC_RAW && clock <= CLOCK_MONOTONIC_COARSE) return -EOPNOTSUPP;
  if (time == nullptr) return -EFAULT;
  if (!is_valid_length(time)) return -EINVAL;
  return (call.get<int>(1) & TIMER_ABSTIME) != 0
             ? sleep_until(deadline_at(clock, time), nullptr)
             : sleep_until(deadline_after(time), call.get<timespec*>(3));
}

long sleep_for(const Call& call) {
  return sleep_on_clock({0, {CLOCK_MONOTONIC, 0, call.arguments[0], call.arguments[1]}});
}

long get_time(const Call& call) {
  if (!is_known(call.get<clockid_t>(0))) return -EINVAL;
  *call.get<timespec*>(1) = read_clock(call.get<clockid_t>(0));
  return 0;
}

long get_resolution(const Call& call) {
  if (!is_known(call.get<clockid_t>(0))) return -EINVAL;
  if (auto* resolution = call.get<timespec*>(1)) *resolution = {0, 1};
  return 0;
}

timeval as_timeval(const timespec& time) { return {time.tv_sec, time.tv_nsec / 1000}; }

long get_time_of_day(const Call& call) {
  if (auto* now = call.get<timeval*>(0)) *now = as_timeval(read_clock(CLOCK_REALTIME));
  if (auto* zone = call.get<struct timezone*>(1)) *zone = {};
  return 0;
}

long get_seconds(const Call& call) {
  const time_t now = read_clock(CLOCK_REALTIME).tv_sec;
  if (auto* copy = call.get<time_t*>(0)) *copy = now;
  return now;
}

long get_usage(const Call& call) {
  const Instant own = length_of(read_clock(CLOCK_PROCESS_CPUTIME_ID));
  *call.get<rusage*>(1) = usage_for(
      call.get<int>(0) == RUSAGE_CHILDREN ? execution.process->childrens_processor_time : own);
  return 0;
}

long get_ticks(const Call& call) {
  const auto ticks = [](clockid_t clock) { return length_of(read_clock(clock)) / 10ms; };
  if (auto* used = call.get<tms*>(0))
    *used = {ticks(CLOCK_PROCESS_CPUTIME_ID), 0, execution.process->childrens_processor_time / 10ms,
             0};
  return ticks(CLOCK_MONOTONIC);
}

long yield(const Call& /*call*/) {
  step_on_clock(/*work_if_spinning=*/20);
  return 0;
}

}  // namespace

timespec as_timespec(Instant length) { return {length / 1s, (length % 1s).count()}; }

rusage usage_for(Instant time) {
  rusage usage{};
  usage.ru_utime = as_timeval(as_timespec(time));
  return usage;
}

Instant processor_time() { return reading_of(CLOCK_PROCESS_CPUTIME_ID); }

timespec time_of_day() { return as_timespec(reading_of(CLOCK_REALTIME)); }

Instant deadline_at(clockid_t clock, const timespec* time) {
  if (time == nullptr || time->tv_sec > centuries) return kernel::never;
  return scheduler().now() + std::max(length_of(*time) - reading_of(clock), Instant::zero());
}

Instant deadline_after(const timespec* length) {
  return length == nullptr || length->tv_sec > centuries / 2
             ? kernel::never
             : scheduler().now() + length_of(*length);
}

Rules time_rules() {
  return {that_use(Uses::named_objects, {{SYS_clock_gettime, get_time},
                                         {SYS_gettimeofday, get_time_of_day},
                                         {SYS_time, get_seconds},
                                         {SYS_getrusage, get_usage},
                                         {SYS_times, get_ticks},
                                         {SYS_clock_nanosleep, sleep_on_clock},
                                         {SYS_nanosleep, sleep_for},
                                         {SYS_sched_yield, yield}}),
          that_use(Uses::nothing_shared, {{SYS_clock_getres, get_resolution}})};
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// The C library reads the clock with no system call, so these must be replaced. The sleeps are
// replaced for speed.
extern "C" {

int clock_gettime(clockid_t clock, timespec* now) {
  if (mode != Mode::program) return LOCKSTEP_ORIGINAL(clock_gettime)(clock, now);
  return static_cast<int>(call_as_libc(SYS_clock_gettime, clock, now));
}
int gettimeofday(timeval* now, void* zone) {
  return static_cast<int>(call_as_libc(SYS_gettimeofday, now, zone));
}
time_t time(time_t* copy) { return call_as_libc(SYS_time, copy); }
int timespec_get(timespec* now, int base) {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  LOCKSTEP_REPLACES(clock_nanosleep, clock, flags, time, left);
  if (clock == CLOCK_THREAD_CPUTIME_ID) return EINVAL;
  return static_cast<int>(
      -sleep_on_clock({0, {clock, flags, as_argument(time), as_argument(left)}}));
}
int nanosleep(const timespec* length, timespec* left) {
  return static_cast<int>(call_as_libc(SYS_nanosleep, length, left));
}
int usleep(useconds_t microseconds) {
  const timespec length = as_timespec(std::chrono::microseconds(microseconds));
  return nanosleep(&length, nullptr);
}
unsigned sleep(unsigned seconds) {
  timespec length{seconds, 0};
  return nanosleep(&length, &length) == 0 ? 0 : static_cast<unsigned>(length.tv_sec);
}
int sched_yield() { return static_cast<int>(call_as_libc(SYS_sched_yield)); }
}
