// Thirty known kinds of bug, each with its fix.
#include <array>
#include <deque>
#include <future>
#include <latch>
#include <memory>
#include <optional>
#include <shared_mutex>

#include "subjects.hpp"

namespace subjects {
namespace {

// ---- Order ----

BUG(use_before_initialising, "crash") {
  std::atomic<int*> config = nullptr;
  int value = 1;
  if (fixed) config = &value;
  const std::jthread reader([&] { value = *config.load(); });
  config = &value;
}

BUG(flag_before_data, "assertion") {
  std::atomic<int> data = 0;
  std::atomic<bool> ready = false;
  together([&] { fixed ? (data = 1, ready = true) : (ready = true, data = 1); },
           [&] { assert(!ready || data == 1); });
}

BUG(sleep_in_place_of_a_join, "data-race") {
  int result = 0;
  std::jthread worker([&] { result = 1; });
  fixed ? worker.join() : std::this_thread::sleep_for(1s);
  assert(result == 1);
}

BUG(promise_set_twice, "exception") {
  std::promise<int> first;
  std::atomic<bool> taken = false;
  const auto answer = [&] {
    if (fixed ? taken.exchange(true) : taken.load()) return;
    taken = true;
    first.set_value(1);
  };
  together(answer, answer);
}

// ---- Atomicity ----

BUG(lost_update, "assertion") {
  std::atomic<int> count = 0;
  const auto add = [&] { fixed ? ++count : count = count + 1; };
  together(add, add);
  assert(count == 2);
}

BUG(plain_counter, "data-race") {
  int count = 0;
  std::mutex mutex;
  const auto add = [&] {
    std::unique_lock lock(mutex, std::defer_lock);
    if (fixed) lock.lock();
    ++count;
  };
  together(add, add);
  assert(count == 2);
}

BUG(check_then_withdraw, "assertion") {
  int balance = 10;
  std::mutex mutex;
  const auto withdraw = [&] {
    std::unique_lock lock(mutex);
    if (balance < 10) return;
    if (!fixed) lock.unlock(), lock.lock();
    balance -= 10;
  };
  together(withdraw, withdraw);
  assert(balance == 0);
}

BUG(transfer_seen_halfway, "assertion") {
  std::array<int, 2> accounts{10, 0};
  std::mutex mutex;
  together(
      [&] {
        std::unique_lock lock(mutex);
        accounts[0] -= 5;
        if (!fixed) lock.unlock(), lock.lock();
        accounts[1] += 5;
      },
      [&] {
        const std::scoped_lock lock(mutex);
        assert(accounts[0] + accounts[1] == 10);
      });
}

BUG(cache_written_under_a_shared_lock, "data-race") {
  std::optional<int> cache;
  std::shared_mutex mutex;
  const auto get = [&] {
    const auto fill = [&] { cache = cache.value_or(7); };
    fixed ? (std::unique_lock(mutex), fill()) : (std::shared_lock(mutex), fill());
  };
  together(get, get);
}

// ---- Lock order ----

BUG(opposite_lock_order, "deadlock") {
  std::mutex a;
  std::mutex b;
  const auto both = [](std::mutex& first, std::mutex& second) {
    const std::scoped_lock one(first);
    const std::scoped_lock two(second);
  };
  together([&] { both(a, b); }, [&] { fixed ? both(a, b) : both(b, a); });
}

BUG(five_philosophers, "deadlock") {
  std::array<std::mutex, 5> forks;
  std::vector<std::jthread> diners(forks.size());
  for (std::size_t i = 0; i < forks.size(); ++i) {
    diners[i] = std::jthread([&, left = i, right = (i + 1) % forks.size()] {
      const std::scoped_lock first(forks[fixed ? std::min(left, right) : left]);
      const std::scoped_lock second(forks[fixed ? std::max(left, right) : right]);
    });
  }
}

BUG(join_under_a_lock, "deadlock") {
  std::mutex mutex;
  std::jthread worker([&] { const std::scoped_lock lock(mutex); });
  std::unique_lock lock(mutex);
  if (fixed) lock.unlock();
  worker.join();
}

BUG(both_wait_for_the_other_to_give_way, "step-limit") {
  std::array<std::atomic<bool>, 2> wants{};
  const auto enter = [&](std::size_t me) {
    wants[me] = true;
    while (wants[1 - me]) {
      if (fixed && me == 1) wants[me] = false;
    }
    wants[me] = false;
  };
  together([&] { enter(0); }, [&] { enter(1); });
}

// ---- Lost wake-ups ----

BUG(notify_before_wait, "deadlock") {
  std::mutex mutex;
  std::condition_variable changed;
  bool done = false;
  together(
      [&] {
        std::unique_lock lock(mutex);
        fixed ? changed.wait(lock, [&] { return done; }) : changed.wait(lock);
      },
      [&] {
        const std::scoped_lock lock(mutex);
        done = true;
        changed.notify_one();
      });
}

BUG(flag_set_without_the_lock, "deadlock") {
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<bool> done = false;
  together(
      [&] {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return done.load(); });
      },
      [&] {
        done = true;
        if (fixed) mutex.lock(), mutex.unlock();
        changed.notify_one();
      });
}

BUG(if_in_place_of_while, "assertion") {
  std::mutex mutex;
  std::condition_variable filled;
  int items = 0;
  const auto take = [&] {
    std::unique_lock lock(mutex);
    if (items == 0) fixed ? filled.wait(lock, [&] { return items > 0; }) : filled.wait(lock);
    assert(items-- > 0);
  };
  const auto put = [&] {
    const std::scoped_lock lock(mutex);
    ++items;
    filled.notify_all();
  };
  together(take, take, put, put);
}

BUG(notify_one_wakes_the_wrong_side, "deadlock") {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_full = false;
  const auto turn_to = [&](bool state) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return is_full != state; });
    is_full = state;
    fixed ? changed.notify_all() : changed.notify_one();
  };
  together([&] { turn_to(true), turn_to(true); }, [&] { turn_to(false); }, [&] { turn_to(false); });
}

// ---- ABA and reference counts ----

BUG(aba_in_a_stack, "assertion") {
  // The top is a node's index, and with the fix also a count of pops, in the bits above it.
  std::atomic<unsigned> top = 1;
  std::array<std::atomic<unsigned>, 4> next{0, 2, 3, 0};
  std::array<std::atomic<bool>, 4> is_popped{};
  const auto pop = [&] {
    unsigned seen = top;
    while (!top.compare_exchange_strong(seen, next[seen % 4] + (fixed ? (seen / 4 * 4) + 4 : 0))) {
    }
    assert(!is_popped[seen % 4].exchange(true));
    return seen % 4;
  };
  const auto push = [&](unsigned node) {
    is_popped[node] = false;
    for (unsigned seen = top;
         next[node] = seen % 4, !top.compare_exchange_strong(seen, (seen / 4 * 4) + node);) {
    }
  };
  together(pop, [&] {
    const unsigned first = pop();
    pop();
    push(first);
  });
  assert(top % 4 != 0 && !is_popped[top % 4]);
}

struct Counted {
  std::atomic<int> owners = 2;
  std::array<int, 2> data{};
};

BUG(count_read_again_after_release, "data-race") {
  auto* shared = new Counted;
  const auto release = [&] {
    const int left = --shared->owners;
    if (fixed ? left == 0 : shared->owners == 0) delete shared;
  };
  const std::jthread other(release);
  release();
}

BUG(count_released_with_no_ordering, "data-race") {
  auto* shared = new Counted;
  const auto use = [&](std::size_t me) {
    shared->data[me] = 1;
    if (shared->owners.fetch_sub(1, fixed ? memory_order_acq_rel : memory_order_relaxed) == 1)
      delete shared;
  };
  together([&] { use(0); }, [&] { use(1); });
}

BUG(shared_pointer_reset_while_copied, "data-race") {
  auto current = std::make_shared<int>(1);
  std::mutex mutex;
  together(
      [&] {
        const std::scoped_lock lock(mutex);
        current = nullptr;
      },
      [&] {
        const auto copy = fixed ? (std::scoped_lock(mutex), std::shared_ptr(current)) : current;
        assert(!copy || *copy == 1);
      });
}

// ---- Double-checked locking and weak orderings ----

BUG(double_checked_locking, "data-race") {
  std::atomic<int*> instance = nullptr;
  std::mutex mutex;
  const auto use = [&] {
    int* seen = instance.load(fixed ? memory_order_acquire : memory_order_relaxed);
    if (seen == nullptr) {
      const std::scoped_lock lock(mutex);
      if (instance.load(memory_order_relaxed) == nullptr)
        instance.store(new int(7), memory_order_release);
      seen = instance.load(memory_order_relaxed);
    }
    assert(*seen == 7);
  };
  together(use, use);
  delete instance;
}

BUG(message_with_no_release, "assertion") {
  std::atomic<int> data = 0;
  std::atomic<bool> ready = false;
  together(
      [&] {
        data.store(1, memory_order_relaxed);
        ready.store(true, fixed ? memory_order_release : memory_order_relaxed);
      },
      [&] { assert(!ready.load(memory_order_acquire) || data.load(memory_order_relaxed) == 1); });
}

BUG(dekker_with_acquire_and_release, "assertion") {
  std::array<std::atomic<bool>, 2> wants{};
  std::atomic<int> inside = 0;
  const auto enter = [&](std::size_t me) {
    wants[me].store(true, fixed ? memory_order_seq_cst : memory_order_release);
    if (!wants[1 - me].load(fixed ? memory_order_seq_cst : memory_order_acquire))
      inside.fetch_add(1, memory_order_relaxed);
  };
  together([&] { enter(0); }, [&] { enter(1); });
  assert(inside <= 1);
}

BUG(spin_lock_with_a_relaxed_unlock, "data-race") {
  std::atomic<bool> locked = false;
  int count = 0;
  const auto add = [&] {
    while (locked.exchange(true, memory_order_acquire)) {
    }
    ++count;
    locked.store(false, fixed ? memory_order_release : memory_order_relaxed);
  };
  together(add, add);
  assert(count == 2);
}

BUG(sequence_lock_with_no_fence, "assertion") {
  std::atomic<int> version = 0;
  std::array<std::atomic<int>, 2> pair{};
  together(
      [&] {
        version.store(1, memory_order_relaxed);
        std::atomic_thread_fence(memory_order_release);
        for (auto& half : pair) half.store(1, memory_order_relaxed);
        version.store(2, memory_order_release);
      },
      [&] {
        const int before = version.load(memory_order_acquire);
        const bool agree = pair[0].load(memory_order_relaxed) == pair[1].load(memory_order_relaxed);
        if (fixed) std::atomic_thread_fence(memory_order_acquire);
        assert(agree || before == 1 || version.load(memory_order_relaxed) != before);
      });
}

// ---- Shutting down ----

BUG(task_accepted_after_the_last_look, "assertion") {
  std::mutex mutex;
  std::deque<int> queue;
  std::atomic<bool> closed = false;
  bool accepted = false;
  std::size_t drained = 0;
  together(
      [&] {
        if (closed) return;
        const std::scoped_lock lock(mutex);
        accepted = !fixed || !closed;
        if (accepted) queue.push_back(1);
      },
      [&] {
        closed = true;
        const std::scoped_lock lock(mutex);
        drained = queue.size();
      });
  assert(!accepted || drained == 1);
}

BUG(notify_after_the_waiter_has_gone, "data-race") {
  struct Event {
    std::mutex mutex;
    std::condition_variable changed;
    bool is_set = false;
  };
  auto event = std::make_unique<Event>();
  const std::jthread setter([fixed, raw = event.get()] {
    std::unique_lock lock(raw->mutex);
    raw->is_set = true;
    if (!fixed) lock.unlock();
    raw->changed.notify_one();
  });
  {
    std::unique_lock lock(event->mutex);
    event->changed.wait(lock, [&] { return event->is_set; });
  }
  event.reset();
}

BUG(detached_thread_outlives_a_static, "assertion") {
  static std::atomic<bool> is_open = true;
  static const std::shared_ptr<void> closes(nullptr, [](void*) { is_open = false; });
  std::thread logger([] { assert(is_open); });
  fixed ? logger.join() : logger.detach();
}

// ---- Many threads ----

BUG(one_bad_pair_among_100_threads, "assertion") {
  std::array<std::atomic<int>, 2> halves{};
  std::atomic<int> others = 0;
  std::mutex mutex;
  std::vector<std::jthread> threads(100);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      std::unique_lock lock(mutex, std::defer_lock);
      if (i != 17 && i != 83) return void(++others);
      if (fixed) lock.lock();
      if (i == 17) halves[0] = 1, halves[1] = 1;
      if (i == 83) assert(halves[0] <= halves[1]);
    });
  }
}

}  // namespace
}  // namespace subjects
