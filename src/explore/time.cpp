// Clocks and sleeps, on the kernel's ordered clock.
#include "explore/time.hpp"

#include <sched.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>

#include "explore/objects.hpp"

namespace lockstep::explore {
namespace {

using namespace std::chrono_literals;

/// The kernel's clock stands still while a thread can move. So that a loop that watches the time
/// ends, each reading adds a little, and more once there have been very many.
struct Readings {
  Instant added{};
  std::size_t count = 0;
  kernel::Cell cell;
  void reset() { *this = {}; }
};
Readings& readings() { return object_at<Readings>(nullptr); }

Instant origin_of(clockid_t clock) {
  const bool is_calendar =
      clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
  return is_calendar ? 1'700'000'000s : 1000s;
}

Instant reading_of(clockid_t clock) {
  return origin_of(clock) + scheduler().now() + readings().added;
}

timespec read_clock(clockid_t clock) {
  Readings& all = readings();
  all.added += 4us * (std::int64_t{1} << std::min<std::size_t>(all.count++ / 2000, 16));
  if (run.self->last_read == &all) {
    step_to_read(Op::load, all.cell, &all);
  } else {
    run.self->last_read = &all;
  }
  const Instant now = reading_of(clock);
  return {now / 1s, (now % 1s).count()};
}

constexpr std::time_t centuries = std::time_t{200} * 365 * 24 * 3600;

Instant length_of(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + Instant(time.tv_nsec);
}

int sleep_until(Instant deadline) {
  show("sleep");
  const Waiting waiting("sleeps for ever", nullptr, "");
  for (kernel::Cell alarm; block(alarm, deadline);) {
  }
  return 0;
}

}  // namespace

Instant deadline_at(clockid_t clock, const timespec* time) {
  if (time == nullptr || time->tv_sec > centuries) return kernel::never;
  return scheduler().now() + std::max(length_of(*time) - reading_of(clock), Instant::zero());
}

Instant deadline_after(const timespec* length) {
  return length == nullptr || length->tv_sec > centuries / 2
             ? kernel::never
             : scheduler().now() + length_of(*length);
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

extern "C" {

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  LOCKSTEP_REPLACES(clock_gettime, clock, now);
  *now = read_clock(clock);
  return 0;
}

int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* copy) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}

int timespec_get(timespec* now, int base) noexcept {
  return clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  LOCKSTEP_REPLACES(clock_nanosleep, clock, flags, time, left);
  return sleep_until(flags == TIMER_ABSTIME ? deadline_at(clock, time) : deadline_after(time));
}

int nanosleep(const timespec* length, timespec* left) {
  LOCKSTEP_REPLACES(nanosleep, length, left);
  return sleep_until(deadline_after(length));
}

int usleep(useconds_t microseconds) {
  const timespec length{microseconds / 1'000'000,
                        static_cast<long>(microseconds % 1'000'000) * 1000};
  return nanosleep(&length, nullptr);
}

unsigned sleep(unsigned seconds) {
  const timespec length{seconds, 0};
  return static_cast<unsigned>(nanosleep(&length, nullptr));
}

int sched_yield() noexcept {
  LOCKSTEP_REPLACES(sched_yield);
  step_to_read(Op::load, readings().cell, nullptr);
  return 0;
}
}
