// Small random programs on the kernel's own operations, for comparing exhaustive searches.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/kernel/random.hpp"
#include "engine/kernel/scheduler.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::tests {

class GeneratedProgram {
 public:
  /// A program uses only a few kinds of operation, so that its threads meet.
  explicit GeneratedProgram(std::uint64_t seed) : seed_(seed) {
    kernel::Random random(seed);
    for (Kind& kind : kinds_) kind = static_cast<Kind>(random.below(std::size_t(Kind::count)));
    has_three_threads_ = random.one_in(2);
    clock = random.one_in(3) ? kernel::Clock::any : kernel::Clock::ordered;
    has_spurious_wake = random.one_in(2);
  }

  /// What each thread saw, and what they left. Call it as the first thread of a run.
  std::string run() {
    std::vector<kernel::ThreadId> threads;
    scheduler().quietly([&] {
      for (std::size_t id = 1; id < (has_three_threads_ ? 3U : 2U); ++id)
        threads.push_back(scheduler().start("", kernel::make_body([this, id] { play(id); }), {}));
    });
    play(0);
    for (const kernel::ThreadId thread : threads) {
      scheduler().join(thread, {});
      if (seed_ % 4 == 0) seen_[0] += std::to_string(load(0));
    }
    return seen_[0] + '|' + seen_[1] + '|' + seen_[2] + '|' + std::to_string(values_[0]) + ' ' +
           std::to_string(values_[1]) + ' ' + std::to_string(guarded_);
  }

  kernel::Clock clock;
  bool has_spurious_wake;

 private:
  using Op = kernel::Op;
  enum class Kind : std::uint8_t {
    load,
    store,
    exchange,
    store_if_set,
    locked,
    locked_with_a_load,
    try_lock,
    wait,
    notify_one,
    notify_all,
    take_permit,
    add_permit,
    sleep,
    pick,
    fence,
    count
  };

  static kernel::Scheduler& scheduler() { return kernel::Scheduler::current(); }
  static kernel::Instant in(int seconds) {
    return scheduler().now() + std::chrono::seconds(seconds);
  }

  int load(std::size_t place) {
    scheduler().step(Op::load, cells_[place], {});
    return values_[place];
  }

  int exchange(std::size_t place, int value) {
    scheduler().step(Op::update, cells_[place], {});
    scheduler().note_change(cells_[place]);
    return std::exchange(values_[place], value);
  }

  /// As a step, unless nothing could find the mutex held.
  void unlock() {
    if (std::ranges::count(kinds_, Kind::try_lock) != 0) scheduler().step(Op::update, mutex_, {});
    scheduler().unlock(mutex_);
  }

  int locked(auto action) {
    scheduler().lock(mutex_, {});
    const int result = action();
    unlock();
    return result;
  }

  int wait() {
    const bool in_time = scheduler().wait(condition_, &mutex_, in(2), {});
    scheduler().lock(mutex_, {});
    return in_time ? 1 : 0;
  }

  int take_permit() {
    scheduler().step(Op::update, semaphore_, {});
    for (const kernel::Instant deadline = in(3); permits_ == 0;) {
      if (!scheduler().block(sleepers_, {&semaphore_, Op::update}, deadline, {})) return 0;
    }
    return permits_--;
  }

  int add_permit() {
    scheduler().step(Op::update, semaphore_, {});
    scheduler().quietly([&] { scheduler().notify(sleepers_, true, {}); });
    return ++permits_;
  }

  int perform(Kind kind, std::size_t place, int mark) {
    switch (kind) {
      case Kind::load: return load(place);
      case Kind::store: return exchange(place, mark), 0;
      case Kind::exchange: return exchange(place, mark);
      case Kind::store_if_set: return load(place) != 0 ? exchange(1 - place, mark) : -1;
      case Kind::locked: return locked([&] { return std::exchange(guarded_, mark); });
      case Kind::locked_with_a_load: return locked([&] { return load(place) + ++guarded_; });
      case Kind::try_lock: return scheduler().try_lock(mutex_, {}) ? (unlock(), 1) : 0;
      case Kind::wait: return locked([&] { return wait(); });
      case Kind::notify_one: return scheduler().notify(condition_, false, {}), 0;
      case Kind::notify_all: return scheduler().notify(condition_, true, {}), 0;
      case Kind::take_permit: return take_permit();
      case Kind::add_permit: return add_permit();
      case Kind::sleep: scheduler().block(alarm_, {}, in(1 + static_cast<int>(place)), {}); break;
      case Kind::pick: return load(place), scheduler().pick(2) == 0 ? 0 : exchange(place, mark);
      default:
        scheduler().set_reach(kernel::Reach::everything);
        scheduler().step(Op::update, alarm_, {});
        return values_[0] + values_[1];
    }
    return static_cast<int>(scheduler().now() / std::chrono::seconds(1));
  }

  void play(std::size_t id) {
    kernel::Random random(kernel::mix(seed_, id));
    const std::size_t operations = 1 + random.below(has_three_threads_ ? 2 : 3);
    for (std::size_t i = 0; i < operations; ++i) {
      Kind kind = random.one_in(3) ? static_cast<Kind>(random.below(3))
                                   : kinds_[random.below(kinds_.size())];
      // Waits need someone to end them.
      if (kind == Kind::wait && id == 0) kind = Kind::notify_one;
      if (kind == Kind::take_permit && id == 0) kind = Kind::add_permit;
      const std::size_t place = random.below(2);
      seen_[id] += std::to_string(perform(kind, place, static_cast<int>((3 * id) + i + 1))) + ' ';
    }
  }

  std::uint64_t seed_;
  std::array<Kind, 2> kinds_{};
  bool has_three_threads_;
  std::array<kernel::Cell, 2> cells_;
  kernel::Cell mutex_, condition_, semaphore_, sleepers_, alarm_;
  std::array<int, 2> values_{};
  int guarded_ = 0;
  int permits_ = 0;
  std::array<std::string, 3> seen_;
};

}  // namespace lockstep::tests
