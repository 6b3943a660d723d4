// Programs that do much before their second thread. Each then checks what it did, and undoes it, so
// a run that starts from a copy with anything missing fails.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <shared_mutex>

#include "subjects.hpp"

namespace subjects {
namespace {

/// Enough calls to be worth a copy.
void work() {
  std::vector<int> numbers(1000);
  std::iota(numbers.begin(), numbers.end(), 0);
  assert(std::accumulate(numbers.begin(), numbers.end(), 0) == 499'500);
}

CORRECT(memory_from_before_the_threads) {
  static int global = 0;
  static thread_local int own = 0;
  auto on_heap = std::make_unique<int>(1);
  int on_stack = 1;
  ++global, ++own;
  setenv("PREFIX", "set", 1);  // NOLINT(concurrency-mt-unsafe): one thread
  std::fesetround(FE_UPWARD);
  work();
  together([&] { assert(global++ == 1 && own == 0 && (*on_heap)++ == 1 && on_stack++ == 1); });
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  assert(own++ == 1 && std::getenv("PREFIX") != nullptr && unsetenv("PREFIX") == 0);
  assert(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

CORRECT(locks_and_atomics_from_before_the_threads) {
  std::mutex held;
  std::shared_mutex shared;
  std::once_flag once;
  auto count = std::make_unique<std::atomic<int>>();
  held.lock();
  shared.lock_shared();
  std::call_once(once, [&] { ++*count; });
  work();
  together([&] { assert(!held.try_lock() && !shared.try_lock()), ++*count; },
           [&] { std::call_once(once, [] { assert(false); }), ++*count; });
  held.unlock();
  shared.unlock_shared();
  assert(*count == 3);
}

CORRECT(descriptors_and_signals_from_before_the_threads) {
  static std::atomic<int> handled;
  std::array<int, 2> ends{};
  assert(pipe(ends.data()) == 0 && write(ends[1], "a", 1) == 1);
  close(open("/etc/passwd", O_RDONLY));
  std::signal(SIGUSR1, [](int /*signal*/) { ++handled; });
  const auto start = std::chrono::steady_clock::now();
  std::this_thread::sleep_for(1h);
  work();
  char byte = 0;
  together([&] { assert(read(ends[0], &byte, 1) == 1 && byte == 'a'), close(ends[0]); },
           [] { raise(SIGUSR1); });
  assert(handled == 1 && std::chrono::steady_clock::now() - start >= 1h);
}

CORRECT(a_file_and_a_mapping_from_before_the_threads) {
  work();
  const int file = open("made-in-a-prefix", O_RDWR | O_CREAT | O_EXCL, 0600);
  assert(write(file, "a", 1) == 1);
  auto* const mapped = static_cast<char*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ++*mapped;
  together([&] { assert(write(file, "b", 1) == 1 && lseek(file, 0, SEEK_CUR) == 2); },
           [&] { assert((*mapped)++ == 1); });
}

/// It fails only late in a search, when runs start from a copy.
bool is_rare_order() {
  std::atomic<int> turn = 0;
  const auto takes_turns = [&turn](int first) {
    return [&turn, first] {
      for (int wanted = first; wanted < 6; wanted += 2) {
        int expected = wanted;
        turn.compare_exchange_strong(expected, wanted + 1);
      }
    };
  };
  together(takes_turns(0), takes_turns(1));
  return turn == 6;
}

BUG(late_use_of_memory_freed_before_the_threads, "use-after-free") {
  auto owner = std::make_unique<std::array<int, 1000>>();
  const volatile int* const first = owner->data();
  if (!fixed) owner.reset();
  work();
  if (is_rare_order()) assert(*first == 0);
}

BUG(late_race_after_a_long_prefix, "data-race") {
  int count = 0;
  work();
  if (is_rare_order() && !fixed) together([&] { ++count; }, [&] { ++count; });
}

}  // namespace
}  // namespace subjects
