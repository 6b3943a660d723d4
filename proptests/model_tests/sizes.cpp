// Three structures whose fault shows only when they are full, each with its fix.
#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <lockstep/model_test.hpp>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

namespace sizes {
namespace {

using lockstep::ModelTest;

/// A lookup finds its bucket before it takes the lock, and only the fix looks again.
template <bool Fixed>
struct Table {
  explicit Table(std::size_t first_size) : size(first_size), buckets(first_size) {}

  bool add(unsigned key) {
    const std::scoped_lock lock(mutex);
    if (std::ranges::count(buckets[key % size], key) != 0) return false;
    buckets[key % size].push_back(key);
    if (++count <= size) return true;
    std::vector<std::vector<unsigned>> twice(2 * size);
    for (const auto& bucket : buckets) {
      for (const unsigned one : bucket) twice[one % twice.size()].push_back(one);
    }
    buckets = std::move(twice);
    size = buckets.size();
    return true;
  }
  bool has(unsigned key) {
    const std::size_t early = key % size;
    const std::scoped_lock lock(mutex);
    return std::ranges::count(buckets[Fixed ? key % size : early], key) != 0;
  }

  std::mutex mutex;
  std::atomic<std::size_t> size;
  std::size_t count = 0;
  std::vector<std::vector<unsigned>> buckets;
};

struct PlainTable {
  explicit PlainTable(std::size_t /*first_size*/) {}
  bool add(unsigned key) { return keys.insert(key).second; }
  [[nodiscard]] bool has(unsigned key) const { return keys.contains(key); }
  std::set<unsigned> keys;
};

template <bool Fixed>
void check_table(std::size_t buckets) {
  ModelTest<Table<Fixed>, PlainTable>(buckets)
      .operation("add", [](auto& table, unsigned key) { return table.add(key); })
      .operation("has", [](auto& table, unsigned key) { return table.has(key); })
      .check();
}
TEST(FaultyWhenFull, table_of_4) { check_table<false>(4); }
TEST(FaultyWhenFull, table_of_16) { check_table<false>(16); }
TEST(FixedWhenFull, table_of_4) { check_table<true>(4); }

constexpr std::size_t slots = 16;

/// For one producer and one consumer. At the wrap, the tail is past the end for a moment.
template <bool Fixed>
struct Ring {
  bool push(int value) {
    const std::size_t at = tail;
    if ((at + 1) % slots == head) return false;
    values[at] = value;
    if (!Fixed) tail = at + 1;
    tail = (at + 1) % slots;
    return true;
  }
  std::optional<int> pop() {
    const std::size_t at = head;
    if (at == tail) return std::nullopt;
    const int value = values[at];
    head = (at + 1) % slots;
    return value;
  }
  std::array<std::atomic<int>, slots> values{};
  std::atomic<std::size_t> head, tail;
};

struct PlainRing {
  bool push(int value) { return values.size() + 1 < slots && (values.push_back(value), true); }
  std::optional<int> pop() {
    if (values.empty()) return std::nullopt;
    const int first = values.front();
    return values.pop_front(), first;
  }
  std::deque<int> values;
};

template <bool Fixed>
void check_ring() {
  ModelTest<Ring<Fixed>, PlainRing>()
      .operation("push", [](auto& ring, int value) { return ring.push(value); })
      .only_on_thread(1)
      .operation("pop", [](auto& ring) { return ring.pop(); })
      .only_on_thread(2)
      .check();
}
TEST(FaultyWhenFull, ring_of_16) { check_ring<false>(); }
TEST(FixedWhenFull, ring_of_16) { check_ring<true>(); }

/// It keeps the two keys that were used last. A hit counts as a use only after the lock is let go.
template <bool Fixed>
struct Cache {
  void put(int key) {
    const std::scoped_lock lock(mutex);
    keys.remove(key);
    keys.push_front(key);
    if (keys.size() > 2) keys.pop_back();
  }
  bool get(int key) {
    std::unique_lock lock(mutex);
    if (std::ranges::count(keys, key) == 0) return false;
    if (!Fixed) lock.unlock(), lock.lock();
    if (keys.remove(key) != 0) keys.push_front(key);
    return true;
  }
  std::mutex mutex;
  std::list<int> keys;
};

template <bool Fixed>
void check_cache() {
  ModelTest<Cache<Fixed>>()
      .operation("put", [](auto& cache, int key) { cache.put(key); })
      .operation("get", [](auto& cache, int key) { return cache.get(key); })
      .check();
}
TEST(FaultyWhenFull, cache_of_2) { check_cache<false>(); }
TEST(FixedWhenFull, cache_of_2) { check_cache<true>(); }

}  // namespace
}  // namespace sizes
