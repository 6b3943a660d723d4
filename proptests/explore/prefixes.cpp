// Programs that do much before their second thread. Each then checks what it did, and undoes it, so
// a run that starts from a copy with anything missing fails.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <shared_mutex>

#include "../../src/explore/threads/for_tests.hpp"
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

/// Runs the threads. If the test asks, it is then told the real time at which the prefix ended,
/// which is the same for all the runs that start from one copy.
void together_after_prefix(auto... bodies) {
  work();
  const std::string moment = std::to_string(__builtin_ia32_rdtsc()) + '\n';
  together(bodies...);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  if (std::getenv("TELL_END_OF_PREFIX") != nullptr)
    lockstep_detail_tell(moment.data(), moment.size());
}

std::string read_some(int file, std::size_t most = 64) {
  std::string bytes(most, '\0');
  const ssize_t size = read(file, bytes.data(), most);
  assert(size >= 0);
  return bytes.substr(0, static_cast<std::size_t>(size));
}

CORRECT(written_files_from_before_the_threads) {
  const int writer = open("open-in-a-prefix", O_WRONLY | O_CREAT | O_EXCL, 0600);
  const int reader = open("open-in-a-prefix", O_RDONLY);
  const int appender = open("open-in-a-prefix", O_WRONLY | O_APPEND);
  assert(write(writer, "abc", 3) == 3 && read_some(reader, 1) == "a" &&
         flock(reader, LOCK_EX) == 0);
  const int closed = creat("closed-in-a-prefix", 0600);
  assert(write(closed, "kept", 4) == 4 && close(closed) == 0);
  together_after_prefix(
      [&] {
        assert(write(writer, "d", 1) == 1 && write(appender, "e", 1) == 1);
        assert(read_some(reader) == "bcde" && flock(writer, LOCK_EX | LOCK_NB) == -1);
        assert(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, reader, 0) == MAP_FAILED);
      },
      [] {
        const int file = open("closed-in-a-prefix", O_RDWR);
        assert(read_some(file) == "kept" && ftruncate(file, 0) == 0);
      });
}

CORRECT(a_removed_file_with_holes_from_before_the_threads) {
  constexpr off_t far = off_t{1} << 33U;
  const int first = open("removed-in-a-prefix", O_RDWR | O_CREAT | O_EXCL, 0600);
  const int second = open("removed-in-a-prefix", O_RDONLY);
  assert(unlink("removed-in-a-prefix") == 0 && write(first, "a", 1) == 1);
  assert(pwrite(first, "z", 1, far) == 1 && ftruncate(first, 2 * far) == 0);
  struct stat before{};
  fstat(first, &before);
  together_after_prefix([&] {
    struct stat now{};
    assert(fstat(second, &now) == 0 && now.st_size == 2 * far && now.st_blocks == before.st_blocks);
    assert(write(first, "b", 1) == 1 && read_some(second, 3) == std::string("ab\0", 3));
    assert(lseek(second, far, SEEK_SET) == far && read_some(second, 1) == "z");
  });
}

CORRECT(real_files_from_before_the_threads) {
  const int file = open("/etc/passwd", O_RDONLY);
  const std::string start = read_some(file, 8);
  const int zeros = open("/dev/zero", O_RDONLY);
  const int etc = open("/etc", O_PATH);
  DIR* const listing = opendir("/etc");
  assert(lseek(file, 2, SEEK_SET) == 2 && listing != nullptr);
  together_after_prefix(
      [&] {
        assert(read_some(file, 6) == start.substr(2) &&
               read_some(zeros, 1) == std::string(1, '\0'));
        assert(read_some(openat(etc, "passwd", O_RDONLY), 8) == start);
      },
      // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread uses it
      [&] { assert(readdir(listing) != nullptr && closedir(listing) == 0); });
}

CORRECT(a_file_of_linux_s_own_from_before_the_threads) {
  work();
  const int file = open("/proc/version", O_RDONLY);
  assert(read_some(file, 2) == "Li");
  together([&] { assert(read_some(file, 3) == "nux"); });
}

/// Each spurious failure adds a step, so the counts differ if a run has other failures than its
/// seed gives. The swaps come before the heap's pick in `work`, after it, and after the mapping,
/// which no copy holds.
CORRECT(weak_swaps_before_the_threads) {
  std::atomic<int> count = 0;
  const auto add_one = [&count] {
    for (int expected = count; !count.compare_exchange_weak(expected, expected + 1);) {
    }
  };
  add_one();
  work();
  add_one();
  assert(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  add_one();
  together([&] { assert(count == 3); });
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
