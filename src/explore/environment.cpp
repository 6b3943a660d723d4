// The rest of what the program asks of its libraries: ways to end, answers that must be the same in
// every run, orderings that we cannot see, and calls that cannot be scheduled.
#include <sched.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "explore/objects.hpp"
#include "explore/threads.hpp"

namespace lockstep::explore {
namespace {

constexpr int processors = 4;

struct Entropy {
  kernel::Random random{0};
  void reset() { *this = {}; }
};

std::uint32_t random_word() {
  return static_cast<std::uint32_t>(object_at<Entropy>(nullptr).random.next());
}

struct HiddenCounts {
  View released;
  void reset() { released.clear(); }
};

/// libstdc++ counts the owners of an exception in code that is not instrumented. Without
/// this, the last owner's destructor would seem to race with the others' reads.
void order_with_other_owners() {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  View& released = object_at<HiddenCounts>(nullptr).released;
  acquire(released);
  release(released);
}

[[noreturn]] void cannot_schedule(const std::string& call) {
  fail(unsupported, call + " cannot be scheduled");
}

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming)
extern "C" {

#define LOCKSTEP_EXIT(name, orderly, specifier)              \
  void name(int status) specifier {                          \
    if (mode == Mode::program) end_program(status, orderly); \
    for (;;) syscall(SYS_exit_group, status);                \
  }
LOCKSTEP_EXIT(exit, true, noexcept)
LOCKSTEP_EXIT(quick_exit, false, noexcept)
LOCKSTEP_EXIT(_Exit, false, noexcept)
LOCKSTEP_EXIT(_exit, false, )

void abort() noexcept {
  if (std::exchange(mode, Mode::runtime) == Mode::program)
    fail("assertion", name_of(run.self->id) + " calls abort");
  for (;;) std::raise(SIGABRT);
}

void __assert_fail(const char* condition, const char* /*file*/, unsigned /*line*/,
                   const char* /*function*/) noexcept {
  if (std::exchange(mode, Mode::runtime) == Mode::program)
    fail("assertion", "assert(" + std::string(condition) + ") fails");
  abort();
}

int get_nprocs() noexcept { return processors; }

int sched_getaffinity(pid_t process, std::size_t size, cpu_set_t* set) noexcept {
  LOCKSTEP_REPLACES(sched_getaffinity, process, size, set);
  CPU_ZERO_S(size, set);
  for (std::size_t i = 0; i < processors; ++i) CPU_SET_S(i, size, set);
  return 0;
}

pid_t gettid() noexcept { return static_cast<pid_t>(syscall(SYS_gettid)); }

ssize_t getrandom(void* bytes, std::size_t size, unsigned flags) {
  LOCKSTEP_REPLACES(getrandom, bytes, size, flags);
  for (std::size_t i = 0; i < size; ++i)
    static_cast<std::uint8_t*>(bytes)[i] = static_cast<std::uint8_t>(random_word());
  return static_cast<ssize_t>(size);
}
int getentropy(void* bytes, std::size_t size) { return getrandom(bytes, size, 0) < 0 ? -1 : 0; }
std::uint32_t arc4random() noexcept {
  std::uint32_t word = 0;
  getentropy(&word, sizeof word);
  return word;
}
// std::random_device::_M_getval, which would otherwise ask the processor.
unsigned _ZNSt13random_device9_M_getvalEv(void* /*device*/) { return arc4random(); }

// std::exception_ptr::_M_release.
void _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(void* pointer) {
  static constinit void* original = nullptr;
  if (original == nullptr) original = dlsym(RTLD_NEXT, __func__);
  order_with_other_owners();
  reinterpret_cast<void (*)(void*)>(original)(pointer);
}

void __cxa_end_catch() {
  static constinit void* original = nullptr;
  if (original == nullptr) original = dlsym(RTLD_NEXT, __func__);
  order_with_other_owners();
  reinterpret_cast<void (*)()>(original)();
}

// A program's own annotations for ThreadSanitizer.
void __tsan_acquire(void* address) {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  acquire(object_at<HiddenCounts>(address).released);
}
void __tsan_release(void* address) {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  release(object_at<HiddenCounts>(address).released);
}

// These describe locks that are built from atomics, which we see anyway.
#define LOCKSTEP_IGNORED(name) \
  void name() {}
LOCKSTEP_IGNORED(__tsan_mutex_create)
LOCKSTEP_IGNORED(__tsan_mutex_destroy)
LOCKSTEP_IGNORED(__tsan_mutex_pre_lock)
LOCKSTEP_IGNORED(__tsan_mutex_post_lock)
LOCKSTEP_IGNORED(__tsan_mutex_pre_unlock)
LOCKSTEP_IGNORED(__tsan_mutex_post_unlock)
LOCKSTEP_IGNORED(__tsan_mutex_pre_signal)
LOCKSTEP_IGNORED(__tsan_mutex_post_signal)

// Each waits for something outside the program, or makes a thread or process that we would not run.
// One signature serves for all, since the arguments are only passed on.
#define LOCKSTEP_UNSUPPORTED(name)                                                                \
  long lockstep_##name(long, long, long, long, long, long) asm(#name);                            \
  long lockstep_##name(long a, long b, long c, long d, long e, long f) {                          \
    if (mode != Mode::program) {                                                                  \
      return reinterpret_cast<decltype(&lockstep_##name)>(dlsym(RTLD_NEXT, #name))(a, b, c, d, e, \
                                                                                   f);            \
    }                                                                                             \
    mode = Mode::runtime;                                                                         \
    cannot_schedule(#name);                                                                       \
  }
LOCKSTEP_UNSUPPORTED(accept)
LOCKSTEP_UNSUPPORTED(accept4)
LOCKSTEP_UNSUPPORTED(connect)
LOCKSTEP_UNSUPPORTED(epoll_wait)
LOCKSTEP_UNSUPPORTED(epoll_pwait)
LOCKSTEP_UNSUPPORTED(eventfd)
LOCKSTEP_UNSUPPORTED(fork)
LOCKSTEP_UNSUPPORTED(pipe)
LOCKSTEP_UNSUPPORTED(pipe2)
LOCKSTEP_UNSUPPORTED(poll)
LOCKSTEP_UNSUPPORTED(ppoll)
LOCKSTEP_UNSUPPORTED(select)
LOCKSTEP_UNSUPPORTED(pselect)
LOCKSTEP_UNSUPPORTED(socket)
LOCKSTEP_UNSUPPORTED(socketpair)
LOCKSTEP_UNSUPPORTED(system)
LOCKSTEP_UNSUPPORTED(popen)
LOCKSTEP_UNSUPPORTED(posix_spawn)
LOCKSTEP_UNSUPPORTED(posix_spawnp)
LOCKSTEP_UNSUPPORTED(dlopen)
LOCKSTEP_UNSUPPORTED(sigwait)
LOCKSTEP_UNSUPPORTED(sigsuspend)
LOCKSTEP_UNSUPPORTED(timer_create)
LOCKSTEP_UNSUPPORTED(sem_open)
LOCKSTEP_UNSUPPORTED(flockfile)
LOCKSTEP_UNSUPPORTED(pthread_cancel)
LOCKSTEP_UNSUPPORTED(pthread_kill)
LOCKSTEP_UNSUPPORTED(pthread_tryjoin_np)
LOCKSTEP_UNSUPPORTED(pthread_timedjoin_np)
LOCKSTEP_UNSUPPORTED(pthread_clockjoin_np)
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming)
