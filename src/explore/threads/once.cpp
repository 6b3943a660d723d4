// One-time initialisation: `pthread_once`, function statics and libc++'s `std::call_once`.
#include <pthread.h>

#include <memory>

#include "explore/execution/steps.hpp"
#include "explore/memory/atomics.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

/// Whether it is done is kept in the program's flag, so that ends with the flag's life.
struct Once : Object {
  kernel::Cell sleepers;
  View released;
  void reset() {
    Object::reset();
    released.clear();
  }
};

/// True if this thread must do the work, and then call `end_once`.
template <class IsDone>
bool begin_once(const volatile void* flag, const IsDone& is_done) {
  const InMode in_runtime;
  auto& once = object_at<Once>(flag);
  step(Op::update, once);
  check_access(flag, 1, is_atomic);
  const Waiting waiting("waits for @ to be initialised", {flag, "flag"}, &once.cell);
  wait_until(once.sleepers, once.cell, kernel::never, [&] { return !once.cell.owner; });
  acquire(once.released);
  if (is_done()) return false;
  scheduler().set_owner(once.cell, execution.self->id);
  return true;
}

void end_once(const volatile void* flag) {
  const InMode in_runtime;
  auto& once = object_at<Once>(flag);
  step_if_systematic(Op::update, once.cell);
  scheduler().touch(once.cell, /*writes=*/true);
  release(once.released);
  scheduler().set_owner(once.cell, std::nullopt);
  wake(once.sleepers, /*all=*/true);
}

/// Also when the work throws, after which another thread may try.
using EndsOnce = std::unique_ptr<const volatile void, void (*)(const volatile void*)>;

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the libraries' names
extern "C" {

int pthread_once(pthread_once_t* flag, void (*initialise)()) {
  if (mode != Mode::program) return LOCKSTEP_ORIGINAL(pthread_once)(flag, initialise);
  constexpr int done = 2;  // As the C library marks it, for flags that it handled before the run.
  if (!begin_once(flag, [&] { return *flag == done; })) return 0;
  const EndsOnce ends(flag, end_once);
  initialise();
  const InMode in_runtime;
  // The work may have let another thread destroy the flag.
  if (execution.options->has_newest_rules)
    check_access(flag, 1, is_atomic | is_write, __builtin_return_address(0));
  *flag = done;
  return 0;
}

// std::__1::__call_once. The program reads the flag itself first.
void _ZNSt3__111__call_onceERVmPvPFvS2_E(std::uint64_t* flag, void* argument,
                                         void (*initialise)(void*)) {
  constexpr std::uint64_t done = ~std::uint64_t{0};
  if (is_native) {
    LOCKSTEP_ORIGINAL(_ZNSt3__111__call_onceERVmPvPFvS2_E)(flag, argument, initialise);
  } else if (mode != Mode::program) {
    if (*flag != done) initialise(argument);
    *flag = done;
  } else if (begin_once(flag, [&] { return *flag == done; })) {
    const EndsOnce ends(flag, end_once);
    initialise(argument);
    store_release(flag, done);
  }
}

// The program reads a guard's first byte itself, with an acquire load, before it calls these.
int __cxa_guard_acquire(long long* guard) {
  if (is_native) return LOCKSTEP_ORIGINAL(__cxa_guard_acquire)(guard);
  const auto is_done = [&] { return *reinterpret_cast<const std::uint8_t*>(guard) != 0; };
  return (mode == Mode::program ? begin_once(guard, is_done) : !is_done()) ? 1 : 0;
}
void __cxa_guard_abort(long long* guard) {
  if (is_native) LOCKSTEP_ORIGINAL(__cxa_guard_abort)(guard);
  if (mode == Mode::program) end_once(guard);
}
void __cxa_guard_release(long long* guard) {
  if (is_native) return LOCKSTEP_ORIGINAL(__cxa_guard_release)(guard);
  store_release(reinterpret_cast<std::uint8_t*>(guard), 1);
  __cxa_guard_abort(guard);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
