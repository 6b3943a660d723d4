// Runs the calls that its arguments spell, a letter for each and an argument for each thread, and
// writes what they gave to descriptor 3. Every wait has a deadline, so every run ends.
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <shared_mutex>
#include <string_view>
#include <utility>

#include "subjects.hpp"

#include "../../src/explore/threads/for_tests.hpp"

namespace {

class Shared {
 public:
  Shared() {
    sem_init(&permits_, 0, 0);
    assert(pipe(pipe_.data()) == 0);
  }

  /// No two sums of the calls' `seconds` are equal, so microseconds decide no order of deadlines.
  int call(char letter, int mark, int seconds) {
    const std::chrono::seconds patience(seconds);
    const timespec length{seconds, 0};
    switch (letter) {
      case 'l': return word_.load(std::memory_order_relaxed);
      case 's': return word_.store(mark, std::memory_order_relaxed), 0;
      case 'L': return other_.load();
      case 'S': return other_.store(mark), 0;
      case 'm': return locked(std::unique_lock(mutex_), mark);
      case 't': return locked(std::unique_lock(mutex_, std::try_to_lock), mark);
      case 'T': return locked(std::unique_lock(timed_, patience), 0);
      case 'r': return locked(std::shared_lock(shared_, std::try_to_lock), 0);
      case 'w': return locked(std::unique_lock(shared_), 0);
      case 'c': return wait_for(patience);
      case 'n': return condition_.notify_one(), 0;
      case 'f': return futex(FUTEX_WAIT, 0, &length);
      case 'k': return futex(FUTEX_WAKE, 1, nullptr);
      case 'p': return sem_post(&permits_);
      case 'a': return take_permit(seconds);
      case 'o': return std::call_once(once_, [&] { first_ = mark; }), first_;
      case 'W': return static_cast<int>(write(pipe_[1], &mark, 1));
      case 'P': return poll_pipe(seconds);
      case 'C': return in_order_of_time();
      case 'F': return std::fputc('0' + mark, stream_);
      case 'R': return std::rand() % 100;  // NOLINT(concurrency-mt-unsafe): the C library locks
      case 'v': return plain_;
      case 'V': return plain_ = mark, 0;
      case 'K': return std::atexit(mark % 2 == 0 ? tell<'e'> : tell<'o'>);
      case 'A': return std::lock_guard(mutex_), bytes_[0] = 1;
      case 'B': return std::lock_guard(mutex_), bytes_[1];
      case '0':
      case '1':
      case '2':
      case '3':
      case '4': return bytes_[static_cast<std::size_t>(letter - '0')] = 1;
      case '5':
      case '6':
      case '7':
      case '8':
      case '9': return bytes_[static_cast<std::size_t>(letter - '5')];
      default: return std::this_thread::sleep_for(patience), 0;
    }
  }

  /// What the calls have left.
  std::string rest() {
    std::fflush(stream_);
    return written_.data();
  }

 private:
  template <char Letter>
  static void tell() {
    const char letter = Letter;
    lockstep_detail_tell(&letter, 1);
  }

  int in_order_of_time() {
    const auto now = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex_);
    return std::exchange(last_time_, now) < now ? 1 : 0;
  }

  int locked(const auto& lock, int mark) {
    if (!lock.owns_lock()) return -1;
    return mark != 0 ? std::exchange(guarded_, mark) : other_.load();
  }

  int wait_for(std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    return condition_.wait_for(lock, patience) == std::cv_status::timeout ? -1 : guarded_;
  }

  int futex(int command, int value, const timespec* length) {
    const long result = syscall(SYS_futex, &word_, command, value, length);
    return result < 0 ? -errno : static_cast<int>(result);
  }

  int take_permit(int seconds) {
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return sem_timedwait(&permits_, &deadline);
  }

  int poll_pipe(int seconds) {
    pollfd wanted{pipe_[0], POLLIN, 0};
    return poll(&wanted, 1, 1000 * seconds);
  }

  std::atomic<int> word_, other_;
  std::mutex mutex_;
  std::timed_mutex timed_;
  std::shared_mutex shared_;
  std::condition_variable condition_;
  std::once_flag once_;
  sem_t permits_{};
  std::array<int, 2> pipe_{};
  int guarded_ = 0;
  int first_ = 0;
  volatile int plain_ = 0;
  alignas(8) std::array<char, 8> bytes_{};
  std::chrono::steady_clock::time_point last_time_;
  std::array<char, 16> written_{};
  FILE* stream_ = fmemopen(written_.data(), written_.size(), "w");
};

}  // namespace

int main(int count, char** words) {
  std::atexit([] { lockstep_detail_tell("\n", 1); });
  Shared shared;
  std::vector<std::string> seen(static_cast<std::size_t>(count));
  const auto run = [&](int thread) {
    for (int mark = (3 * thread) - 2; const char letter : std::string_view(words[thread])) {
      seen[static_cast<std::size_t>(thread)] +=
          std::to_string(shared.call(letter, mark, 1 << std::min(mark, 20))) + ',';
      ++mark;
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(seen.size());
  for (int thread = 1; thread < count; ++thread) threads.emplace_back(run, thread);
  for (std::thread& thread : threads) thread.join();
  std::string line;
  for (const std::string& results : seen) line += results + '|';
  line += shared.rest();
  lockstep_detail_tell(line.data(), line.size());
}
