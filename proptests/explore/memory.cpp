// The lifetimes of memory and of the objects in it, and races that the C library makes.
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <cstring>
#include <ctime>
#include <future>
#include <iomanip>
#include <iostream>
#include <memory>
#include <regex>

#include "subjects.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): ThreadSanitizer's names
extern "C" void __tsan_acquire(void*);
extern "C" void __tsan_release(void*);
extern "C" void AnnotateBenignRaceSized(const char*, int, const void*, std::size_t, const char*);
extern "C" void AnnotateIgnoreWritesBegin(const char*, int);
extern "C" void AnnotateIgnoreWritesEnd(const char*, int);
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

// NOLINTBEGIN(concurrency-mt-unsafe, modernize-avoid-setjmp-longjmp): on purpose
namespace subjects {
namespace {

// ---- Stack frames ----

BUG(a_call_returns_before_its_variable_is_used, "use-after-free") {
  std::atomic<int*> shared = nullptr;
  static int lasting = 0;
  std::thread([&] {
    int local = 0;
    shared = fixed ? &lasting : &local;
  }).join();
  *shared = 1;
}

BUG(a_call_returns_while_its_variable_is_used, "data-race") {
  std::jthread user;
  [&] {
    std::atomic<int> local = 0;
    user = std::jthread([&local] { local = 1; });
    fixed ? user.join() : std::this_thread::sleep_for(1s);
  }();
}

BUG(a_call_with_a_huge_frame_returns_while_its_variable_is_used, "data-race") {
  std::jthread user;
  [&] {
    std::array<char, 600'000> local;
    user = std::jthread([&local] { local.back() = 1; });
    fixed ? user.join() : std::this_thread::sleep_for(1s);
  }();
}

[[gnu::noinline]] void align_a_frame() {
  alignas(512) std::atomic<int> local = 0;
  ++local;
}

// The frame has another size in each call. One taken too large would free the caller's variable.
CORRECT(a_call_that_aligns_its_frame_frees_nothing_of_its_callers) {
  for (int call = 0; call < 8; ++call) {
    auto* shared = static_cast<char*>(alloca(64));
    const std::jthread user([shared] { *shared = 1; });
    std::this_thread::sleep_for(1s);
    align_a_frame();
  }
}

CORRECT(frames_left_by_longjmp_and_exceptions) {
  static std::jmp_buf back;
  int shared = 0;
  const std::jthread user([&] { ++shared; });
  if (setjmp(back) == 0) [] { [] { std::longjmp(back, 1); }(); }();
  try {
    [] { throw 1; }();
  } catch (int) {  // NOLINT(bugprone-empty-catch)
  }
  auto* grown = static_cast<int*>(alloca(sizeof(int)));
  together([grown] { *grown = 1; }, [] {});
}

// ---- Objects ----

CORRECT(a_lock_inherits_nothing_from_the_last_object_at_its_address) {
  union {
    sem_t semaphore;
    pthread_mutex_t mutex;
    pthread_rwlock_t shared;
  } place{};
  sem_init(&place.semaphore, 0, 3);
  sem_post(&place.semaphore);
  for (int life = 0; life < 2; ++life) {
    place.mutex = PTHREAD_MUTEX_INITIALIZER;
    assert(pthread_mutex_trylock(&place.mutex) == 0);
    place.shared = PTHREAD_RWLOCK_INITIALIZER;
    assert(pthread_rwlock_trywrlock(&place.shared) == 0);
  }
}

BUG(a_mutex_is_destroyed_while_in_use, "data-race") {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  std::jthread user([&] { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); });
  if (fixed) user.join();
  pthread_mutex_destroy(&mutex);
}

BUG(a_once_flag_is_freed_before_its_call_returns, "data-race") {
  auto flag = std::make_unique<std::once_flag>();
  std::atomic<bool> has_run = false;
  std::jthread caller([&, raw = flag.get()] { std::call_once(*raw, [&] { has_run = true; }); });
  while (!has_run) std::this_thread::sleep_for(1s);
  if (fixed) caller.join();
  flag.reset();
}

BUG(a_mutex_is_freed_before_a_waiter_has_it_back, "data-race") {
  auto mutex = std::make_unique<std::mutex>();
  std::condition_variable changed;
  std::atomic<bool> is_waiting = false;
  std::jthread waiter([&, raw = mutex.get()] {
    std::unique_lock lock(*raw);
    is_waiting = true;
    changed.wait(lock, [&] { return !is_waiting; });
  });
  while (!is_waiting) std::this_thread::sleep_for(1s);
  mutex->lock();
  is_waiting = false;
  mutex->unlock();
  changed.notify_one();
  fixed ? waiter.join() : std::this_thread::sleep_for(1s);
  mutex.reset();
}

BUG(a_condition_is_destroyed_under_a_sleeper, "deadlock") {
  static std::mutex mutex;
  static bool is_waiting = false;
  auto changed = std::make_unique<std::condition_variable>();
  std::jthread sleeper([raw = changed.get()] {
    std::unique_lock lock(mutex);
    is_waiting = true;
    raw->wait(lock, [] { return !is_waiting; });
  });
  std::this_thread::sleep_for(1s);
  const std::scoped_lock lock(mutex);
  is_waiting = false;
  if (fixed) changed->notify_all();
  changed.reset();
}

CORRECT(atomics_of_two_sizes_share_bytes) {
  alignas(8) static std::array<std::uint32_t, 2> halves;
  const std::atomic_ref whole(*reinterpret_cast<std::uint64_t*>(halves.data()));
  int data = 0;
  together(
      [&] {
        data = 1, whole.fetch_add(std::uint64_t{1} << 32U),
        syscall(SYS_futex, &halves[1], FUTEX_WAKE, 1);
      },
      [&] {
        while (std::atomic_ref(halves[1]).load() == 0)
          syscall(SYS_futex, &halves[1], FUTEX_WAIT, 0, nullptr);
        assert(data == 1);
      });
}

// If the dead atomic seemed to share bytes with the new ones, no load of those would be stale.
BUG(atomics_replace_a_wider_one_before_any_thread_starts, "assertion") {
  alignas(8) static std::array<std::uint32_t, 2> halves;
  std::atomic_ref(*reinterpret_cast<std::uint64_t*>(halves.data())).store(1);
  for (volatile std::uint32_t& half : halves) half = 0;
  const std::atomic_ref data(halves[1]);
  std::atomic<bool> ready = false;
  together(
      [&] {
        data.store(1, memory_order_relaxed);
        ready.store(true, fixed ? memory_order_release : memory_order_relaxed);
      },
      [&] { assert(!ready.load(memory_order_acquire) || data.load(memory_order_relaxed) == 1); });
}

// ---- Mappings and the heap ----

char* map_a_page() {
  return static_cast<char*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

CORRECT(each_thread_maps_and_unmaps) {
  const auto use = [] {
    char* page = map_a_page();
    assert(page[0]++ == 0);
    page = static_cast<char*>(mremap(page, 4096, 1 << 20, MREMAP_MAYMOVE));
    assert(page[0] == 1);
    munmap(page, 1 << 20);
  };
  together(use, use);
}

BUG(a_page_is_unmapped_while_in_use, "data-race") {
  char* page = map_a_page();
  std::jthread user([page] { *page = 1; });
  fixed ? user.join() : std::this_thread::sleep_for(1s);
  munmap(page, 4096);
}

BUG(a_block_is_used_after_its_free_before_any_thread_starts, "use-after-free") {
  auto* volatile block = new int;
  if (!fixed) delete block;
  *static_cast<volatile int*>(block) = 1;  // NOLINT(clang-analyzer-cplusplus.NewDelete): the bug
  if (fixed) delete block;
  together([] {}, [] {});
}

BUG(a_pointer_into_a_block_is_freed, "crash") {
  auto* block = static_cast<char*>(std::calloc(64, 1));
  std::free(block + (fixed ? 0 : 32));
}

// ---- The C library ----

BUG(two_threads_share_the_result_of_localtime, "data-race") {
  const auto year = [fixed] {
    const std::time_t when = 0;
    std::tm own{};
    assert((fixed ? localtime_r(&when, &own) : std::localtime(&when)) != nullptr);
  };
  together(year, year);
}

BUG(two_threads_share_the_position_of_strtok, "data-race") {
  const auto split = [fixed] {
    std::string text = "a b";
    char* rest = nullptr;
    assert((fixed ? strtok_r(text.data(), " ", &rest) : std::strtok(text.data(), " ")) != nullptr);
  };
  together(split, split);
}

BUG(two_threads_copy_into_one_buffer, "data-race") {
  std::array<char, 64> buffer{};
  const std::string text(32, 'x');
  together([&] { text.copy(buffer.data(), text.size()); },
           [&] { std::memset(&buffer[fixed ? 32 : 31], 0, text.size()); });
}

CORRECT(a_streams_lock_orders_its_holders) {
  int lines = 0;
  const auto log = [&] {
    flockfile(stdout), ++lines, std::this_thread::yield(), funlockfile(stdout);
  };
  together(log, log);
}

CORRECT(the_standard_librarys_own_races) {
  std::atomic<std::shared_ptr<int>> current(std::make_shared<int>(1));
  const auto use = [&] {
    assert(std::regex_match("b", std::regex("[a-c]")));
    std::cout << std::setw(3) << *current.load();
    current = std::make_shared<int>(2);
  };
  together(use, use);
}

CORRECT(a_promise_is_kept_at_thread_exit) {
  std::promise<int> promise;
  auto future = promise.get_future();
  const std::jthread keeper([&] { promise.set_value_at_thread_exit(7); });
  assert(future.get() == 7);
}

// ---- Annotations ----

BUG(an_annotation_orders_what_a_relaxed_flag_does_not, "data-race") {
  int data = 0;
  std::atomic<bool> ready = false;
  together(
      [&] {
        data = 1;
        if (fixed) __tsan_release(&data);
        ready.store(true, memory_order_relaxed);
      },
      [&] {
        if (!ready.load(memory_order_relaxed)) return;
        __tsan_acquire(&data);
        ++data;
      });
}

BUG(an_annotation_calls_a_race_harmless, "data-race") {
  std::array<int, 2> hits{};
  AnnotateBenignRaceSized("", 0, hits.data(), fixed ? sizeof hits : sizeof(int), "");
  const auto count = [&] { ++hits[0], ++hits[1]; };
  together(count, count);
}

BUG(an_annotation_hides_some_accesses, "data-race") {
  int hits = 0;
  const auto count = [&] {
    AnnotateIgnoreWritesBegin("", 0);
    ++hits;
    if (!fixed) AnnotateIgnoreWritesEnd("", 0);
    ++hits;
  };
  together(count, count);
}

// ---- Only with --leaks ----

CORRECT(first_use_may_make_two) {
  static std::atomic<int*> shared = nullptr;
  const auto use = [fixed] {
    int* seen = shared;
    if (seen != nullptr) return;
    auto* made = new int;
    if (!fixed) shared = made;
    if (fixed && !shared.compare_exchange_strong(seen, made)) delete made;
  };
  together(use, use);
}

CORRECT(a_cycle_of_owners_is_kept) {
  struct Node {
    std::shared_ptr<Node> next;
  };
  const auto node = std::make_shared<Node>();
  if (!fixed) node->next = node;
  std::thread([kept = std::make_unique<int>()] { std::this_thread::sleep_for(1h); }).detach();
}

}  // namespace
}  // namespace subjects
// NOLINTEND(concurrency-mt-unsafe, modernize-avoid-setjmp-longjmp)
