#include "stress/round.hpp"

#include <chrono>
#include <thread>

namespace lockstep::stress {

using namespace std::chrono_literals;

Round* Round::active = nullptr;
thread_local Round::Member Round::me;

Round::Round(std::uint64_t seed, std::uint32_t failing_starts, check::Monitor* model)
    : monitor(model), seed_(seed), yield_odds_(std::size_t{2} << kernel::Random(seed).below(5)) {
  active = this;
  starts_that_may_fail_.set(static_cast<int>(failing_starts));
  enter(admit());
}

Round::~Round() {
  exit();
  active = nullptr;
}

check::ThreadId Round::admit() {
  moving.add();
  return static_cast<check::ThreadId>(threads_.add() - 1);
}

void Round::enter(check::ThreadId id) {
  me = {id, kernel::Random(kernel::mix(seed_, id))};
  resume();
}

void Round::exit() {
  if (monitor != nullptr) recorder_.unlock();
  moving.add(-1);
}

void Round::pause() const {
  if (me.quiet) return;
  if (monitor != nullptr) {
    compare_with_model();
    recorder_.unlock();
  }
  if (!me.random.one_in(yield_odds_)) return;
  // A yield does nothing when a processor is free, and a new thread takes a while to arrive.
  if (me.random.one_in(8)) {
    std::this_thread::sleep_for(1us * me.random.below(200));
  } else {
    std::this_thread::yield();
  }
}

void Round::resume() const {
  if (monitor != nullptr && !me.quiet) recorder_.lock();
}

void Round::await_rest() const {
  pause();
  // Polled, because being notified would order the other threads.
  while (moving > 1) std::this_thread::sleep_for(50us);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  resume();
}

bool Round::start_fails() {
  if (starts_that_may_fail_ <= 0 || !me.random.one_in(3) || starts_that_may_fail_.add(-1) < 0)
    return false;
  failed_starts.add();
  return true;
}

}  // namespace lockstep::stress
