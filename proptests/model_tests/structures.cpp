// Ten structures, each with one fault that loses no memory and trips no assertion, and with its
// fix.
#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <lockstep/model_test.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace structures {
namespace {

using lockstep::ModelTest;

#define STRUCTURE(name)                        \
  template <bool Fixed>                        \
  void test_##name();                          \
  TEST(Faulty, name) { test_##name<false>(); } \
  TEST(Fixed, name) { test_##name<true>(); }   \
  template <bool Fixed>                        \
  void test_##name()

struct PlainQueue {
  void push(int value) { values.push_back(value); }
  std::optional<int> pop() {
    if (values.empty()) return std::nullopt;
    const int first = values.front();
    values.pop_front();
    return first;
  }
  std::deque<int> values;
};

template <class Queue>
ModelTest<Queue, PlainQueue> queue_test() {
  return ModelTest<Queue, PlainQueue>()
      .operation("push", [](auto& queue, int value) { queue.push(value); })
      .operation("pop", [](auto& queue) { return queue.pop(); });
}

constexpr std::size_t most_pushes = 128;

/// An unfinished push hides a finished one behind it.
template <bool Fixed>
struct TicketQueue {
  void push(int value) {
    const std::size_t slot = tail++;
    values[slot] = value;
    is_ready[slot] = true;
  }
  std::optional<int> pop() {
    for (std::size_t slot = head;; slot = head) {
      if (Fixed ? slot == tail : !is_ready[slot]) return std::nullopt;
      if (is_ready[slot] && head.compare_exchange_strong(slot, slot + 1)) return values[slot];
    }
  }
  std::array<int, most_pushes> values{};
  std::array<std::atomic<bool>, most_pushes> is_ready{};
  std::atomic<std::size_t> head, tail;
};
STRUCTURE(ticket_queue) { queue_test<TicketQueue<Fixed>>().check(); }

/// The index is published with no release, so the consumer may read a stale value.
template <bool Fixed>
struct Ring {
  void push(int value) {
    const std::size_t slot = tail.load(std::memory_order_relaxed);
    values[slot].store(value, std::memory_order_relaxed);
    tail.store(slot + 1, Fixed ? std::memory_order_release : std::memory_order_relaxed);
  }
  std::optional<int> pop() {
    if (head == tail.load(std::memory_order_acquire)) return std::nullopt;
    return values[head++].load(std::memory_order_relaxed);
  }
  std::array<std::atomic<int>, most_pushes> values{};
  std::atomic<std::size_t> tail;
  std::size_t head = 0;
};
STRUCTURE(ring) {
  ModelTest<Ring<Fixed>, PlainQueue>()
      .operation("push", [](auto& ring, int value) { ring.push(value); })
      .only_on_thread(1)
      .operation("pop", [](auto& ring) { return ring.pop(); })
      .only_on_thread(2)
      .check();
}

/// A pop that finds the lock taken says that the queue is empty.
template <bool Fixed>
struct TryLockQueue {
  void push(int value) { std::scoped_lock{mutex}, plain.push(value); }
  std::optional<int> pop() {
    const auto lock = Fixed ? std::unique_lock(mutex) : std::unique_lock(mutex, std::try_to_lock);
    return lock ? plain.pop() : std::nullopt;
  }
  std::mutex mutex;
  PlainQueue plain;
};
STRUCTURE(try_lock_queue) { queue_test<TryLockQueue<Fixed>>().check(); }

/// A woken taker does not look again, although another may have taken the value.
template <bool Fixed>
struct BlockingQueue {
  void push(int value) { std::scoped_lock{mutex}, plain.push(value), changed.notify_all(); }
  std::optional<int> pop() {
    std::unique_lock lock(mutex);
    for (bool looks = true; looks && plain.values.empty(); looks = Fixed) changed.wait(lock);
    return plain.pop();
  }
  std::mutex mutex;
  std::condition_variable changed;
  PlainQueue plain;
};
STRUCTURE(blocking_queue) {
  queue_test<BlockingQueue<Fixed>>()
      .blocks_while([](const PlainQueue& model) { return model.values.empty(); })
      .check();
}

/// A slot that is popped and pushed again looks unchanged.
template <bool Fixed>
struct SlotStack {
  unsigned take() {
    unsigned seen = top;
    while (seen % 4 != 0 &&
           !top.compare_exchange_strong(seen, next[seen % 4] + count_after(seen))) {
    }
    return seen % 4;
  }
  void put(unsigned slot) {
    unsigned seen = top;
    do {
      next[slot] = seen % 4;
    } while (!top.compare_exchange_strong(seen, slot + count_after(seen)));
  }
  static unsigned count_after(unsigned seen) { return Fixed ? (seen / 4 * 4) + 4 : 0; }
  unsigned take_and_keep() { return kept.emplace_back(take()); }
  void put_back_oldest() {
    if (kept.empty()) return;
    if (kept.front() != 0) put(kept.front());
    kept.pop_front();
  }
  std::atomic<unsigned> top = 1;
  std::array<std::atomic<unsigned>, 4> next{0, 2, 3, 0};
  std::deque<unsigned> kept;
};
STRUCTURE(slot_stack) {
  ModelTest<SlotStack<Fixed>>()
      .operation("take", [](auto& stack) { return stack.take(); })
      .operation("take_and_keep", [](auto& stack) { return stack.take_and_keep(); })
      .only_on_thread(1)
      .operation("put_back_oldest", [](auto& stack) { stack.put_back_oldest(); })
      .only_on_thread(1)
      .check();
}

/// The sum may count a unit twice, or not at all, while it moves from one cell to the other.
template <bool Fixed>
struct Accounts {
  void move(bool forward) {
    const std::scoped_lock lock(mutex);
    --cells[forward ? 0 : 1], ++cells[forward ? 1 : 0];
  }
  int sum() {
    const auto lock = Fixed ? std::unique_lock(mutex) : std::unique_lock<std::mutex>();
    return cells[0] + cells[1];
  }
  std::mutex mutex;
  std::array<std::atomic<int>, 2> cells{};
};
STRUCTURE(accounts) {
  ModelTest<Accounts<Fixed>>()
      .operation("move", [](auto& accounts, bool forward) { accounts.move(forward); })
      .operation("sum", [](auto& accounts) { return accounts.sum(); })
      .check();
}

/// It unlocks between the look and the insertion, so two callers may both be told that they won.
template <bool Fixed>
struct Set {
  bool insert(int key) {
    if (contains(key)) return false;
    const std::scoped_lock lock(mutex);
    return keys.insert(key).second || !Fixed;
  }
  bool contains(int key) { return std::scoped_lock{mutex}, keys.contains(key); }
  std::mutex mutex;
  std::set<int> keys;
};
STRUCTURE(set) {
  ModelTest<Set<Fixed>>()
      .operation("insert", [](auto& set, int key) { return set.insert(key); })
      .operation("contains", [](auto& set, int key) { return set.contains(key); })
      .check();
}

/// A value is replaced by erasing and inserting, and `at` throws in between.
template <bool Fixed>
struct Map {
  void put(bool key, int value) {
    if (!Fixed) std::scoped_lock{mutex}, values.erase(key);
    std::scoped_lock{mutex}, values[key] = value;
  }
  int at(bool key) { return std::scoped_lock{mutex}, int{values.at(key)}; }
  std::mutex mutex;
  std::map<bool, int> values;
};
STRUCTURE(map) {
  ModelTest<Map<Fixed>>()
      .operation("put", [](auto& map, bool key, int value) { map.put(key, value); })
      .operation("at", [](auto& map, bool key) { return map.at(key); })
      .check();
}

/// A try that fails takes a permit for a moment, so another may fail although one is free.
template <bool Fixed>
struct Permits {
  bool try_take() {
    if (!Fixed) {
      const bool has_one = count-- > 0;
      if (!has_one) ++count;
      return has_one;
    }
    int seen = count;
    while (seen > 0 && !count.compare_exchange_weak(seen, seen - 1)) {
    }
    return seen > 0;
  }
  std::atomic<int> count;
};
STRUCTURE(permits) {
  ModelTest<Permits<Fixed>>()
      .operation("give", [](auto& permits) { ++permits.count; })
      .operation("try_take", [](auto& permits) { return permits.try_take(); })
      .check();
}

/// A reader may put in the cache a value that has been replaced since it read it.
template <bool Fixed>
struct Cached {
  void set(int next) { std::scoped_lock{mutex}, value = next, cache = std::nullopt; }
  int get() {
    std::unique_lock lock(mutex);
    if (cache) return *cache;
    const int read = value;
    if (!Fixed) lock.unlock(), lock.lock();
    return *(cache = read);
  }
  std::mutex mutex;
  int value = 0;
  std::optional<int> cache;
};
STRUCTURE(cached) {
  ModelTest<Cached<Fixed>>()
      .operation("set", [](auto& cached, int value) { cached.set(value); })
      .operation("get", [](auto& cached) { return cached.get(); })
      .check();
}

}  // namespace
}  // namespace structures
