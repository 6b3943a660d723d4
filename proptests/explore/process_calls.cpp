#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <threads.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>

#include "calls.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): one thread at a time makes calls
namespace calls {
namespace {

std::atomic<long> handled = 0;
std::vector<pthread_key_t> keys;
std::atomic<long> keys_destroyed = 0;

int a_signal(Choices& choose) { return choose.of({SIGUSR1, SIGUSR2}); }

sigset_t set_of(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

long bits_of(const sigset_t& set) {
  return sigismember(&set, SIGUSR1) + (2L * sigismember(&set, SIGUSR2));
}

void count_signal(int signal) { handled += signal; }
const bool has_handlers = std::signal(SIGUSR1, count_signal) != std::signal(SIGUSR2, count_signal);

long allocated(void* block, std::size_t alignment) {
  if (block == nullptr) return -errno;
  const bool is_aligned =
      alignment == 0 || reinterpret_cast<std::uintptr_t>(block) % alignment == 0;
  std::free(block);
  return is_aligned ? 1 : 0;
}

long allocate(Choices& choose) {
  const auto size = choose.of<std::size_t>({0, 1, 100, SIZE_MAX, SIZE_MAX / 2});
  const auto alignment = choose.of<std::size_t>({0, 1, 8, 64, 4096});
  void* block = nullptr;
  errno = 0;
  switch (choose.below(5)) {
    case 0: return allocated(std::malloc(size), 16);
    case 1: return allocated(std::calloc(size, 3), 16);
    case 2: return allocated(memalign(choose.of({alignment, SIZE_MAX}), size), alignment);
    case 3: return allocated(std::realloc(std::malloc(8), size), 16);
    default:
      const int error = posix_memalign(&block, choose.of<std::size_t>({alignment, 24}), size);
      return error != 0 ? error : allocated(block, alignment);
  }
}

long map_and_unmap(Choices& choose) {
  const auto size = choose.of<std::size_t>({0, 1, 8192, SIZE_MAX / 2});
  const int flags = choose.of({MAP_PRIVATE | MAP_ANONYMOUS, MAP_ANONYMOUS, MAP_PRIVATE});
  auto* page = static_cast<char*>(mmap(nullptr, size, PROT_READ, flags, -1, 0));
  if (page == MAP_FAILED) return -errno;
  const long protects = checked(mprotect(page + choose.below(2), 1, PROT_NONE));
  return (100 * protects) +
         checked(munmap(page + choose.below(2), choose.of<std::size_t>({0, size})));
}

long use_a_thread(Choices& choose) {
  std::atomic<bool> may_end = false;
  pthread_t thread{};
  const auto body = [](void* flag) -> void* {
    while (!*static_cast<std::atomic<bool>*>(flag)) usleep(100);
    pthread_exit(nullptr);
  };
  pthread_create(&thread, nullptr, body, &may_end);
  const timespec past{};
  std::array<char, 32> name{};
  long result = 0;
  switch (choose.below(6)) {
    case 0: result = pthread_tryjoin_np(thread, nullptr); break;
    case 1: result = pthread_clockjoin_np(thread, nullptr, choose.clock(), &past); break;
    case 2: result = pthread_join(pthread_self(), nullptr); break;
    case 3: result = pthread_kill(thread, choose.of({0, 65, -1})); break;
    case 4: result = pthread_setname_np(thread, choose.of({"short", "sixteen letters."})); break;
    default: result = pthread_getname_np(thread, name.data(), choose.of<std::size_t>({8, 16, 32}));
  }
  may_end = true;
  return (100 * result) + pthread_join(thread, nullptr);
}

long use_a_key(Choices& choose) {
  if (keys.empty() || choose.below(6) == 0)
    return pthread_key_create(&keys.emplace_back(), [](void*) { ++keys_destroyed; });
  const pthread_key_t key = keys[choose.below(keys.size())];
  switch (choose.below(6)) {
    case 0: return pthread_key_delete(key);
    case 1: return keys_destroyed;
    case 2: return pthread_getspecific(key) != nullptr ? 1 : 0;
    default: return pthread_setspecific(key, &keys);
  }
}

long use_a_descriptor(Choices& choose) {
  const int one = 20 + static_cast<int>(choose.below(3));
  const int other = 20 + static_cast<int>(choose.below(3));
  switch (choose.below(6)) {
    case 0: return checked(fcntl(STDIN_FILENO, choose.of({F_DUPFD, F_DUPFD_CLOEXEC}), one));
    case 1: return checked(close(one));
    case 2: return checked(dup2(one, other));
    case 3: return checked(dup3(one, other, choose.of({0, O_CLOEXEC, O_APPEND})));
    case 4: return checked(fcntl(one, F_SETFD, choose.below(2)));
    default: return checked(fcntl(one, F_GETFD));
  }
}

}  // namespace

std::vector<Call> process_calls() {
  return {
      {"allocate", allocate},
      {"mmap", map_and_unmap},
      {"thread", use_a_thread},
      {"key", use_a_key},
      {"descriptor", use_a_descriptor},
      {"clock",
       [](Choices& choose) {
         timespec now{};
         const clockid_t clock = choose.of({choose.clock(), CLOCK_THREAD_CPUTIME_ID, 12});
         return checked(choose.of({clock_gettime, clock_getres})(clock, &now));
       }},
      {"sleep",
       [](Choices& choose) -> long {
         const timespec time = choose.time();
         const clockid_t clock =
             choose.of({choose.clock(), CLOCK_THREAD_CPUTIME_ID, CLOCK_MONOTONIC_RAW});
         switch (choose.below(3)) {
           case 0: return checked(nanosleep(&time, nullptr));
           case 1: return thrd_sleep(&time, nullptr);
           default: return clock_nanosleep(clock, choose.of({0, TIMER_ABSTIME}), &time, nullptr);
         }
       }},
      {"sigaction",
       [](Choices& choose) {
         struct sigaction wanted{};
         struct sigaction before{};
         wanted.sa_handler = choose.of<void (*)(int)>({count_signal, SIG_IGN});
         const long result =
             checked(sigaction(choose.of({SIGUSR1, SIGUSR2, SIGKILL, 0, 65}), &wanted, &before));
         return result != 0 ? result : long{before.sa_handler == SIG_IGN};
       }},
      {"sigmask",
       [](Choices& choose) {
         const sigset_t set = set_of(a_signal(choose));
         sigset_t before;
         const int error =
             pthread_sigmask(choose.of({SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK, 9}), &set, &before);
         return error != 0 ? -error : bits_of(before) + (4 * handled);
       }},
      {"raise", [](Choices& choose) { return std::raise(a_signal(choose)), handled.load(); }},
      {"sigpending",
       [](Choices&) {
         sigset_t set;
         return sigpending(&set), bits_of(set);
       }},
      {"sigtimedwait",
       [](Choices& choose) {
         const sigset_t set = set_of(a_signal(choose));
         const timespec time = choose.time();
         return checked(sigtimedwait(&set, nullptr, &time));
       }},
      {"affinity",
       [](Choices& choose) {
         cpu_set_t none;
         CPU_ZERO(&none);
         return checked(
             choose.below(2) == 0
                 ? sched_setaffinity(0, sizeof none, &none)
                 : sched_getaffinity(0, choose.of<std::size_t>({0, 3, sizeof none}), &none));
       }},
      {"getrandom",
       [](Choices& choose) {
         std::array<char, 300> bytes{};
         const auto size = choose.of<std::size_t>({0, 8, 300});
         return checked(choose.below(2) == 0
                            ? getentropy(bytes.data(), size)
                            : getrandom(bytes.data(), size, choose.of({0U, 1U, 64U})));
       }},
      {"limit",
       [](Choices& choose) {
         rlimit limit{choose.below(2), 0};
         const long result = checked(setrlimit(RLIMIT_CORE, &limit));
         return result != 0 ? result
                            : (getrlimit(RLIMIT_CORE, &limit), static_cast<long>(limit.rlim_max));
       }},
      {"environment", [](Choices& choose) {
         const char* name = choose.of({"ONE", "", "A=B"});
         const long result = checked(choose.below(2) == 0 ? setenv(name, "1", 1) : unsetenv(name));
         return result + (std::getenv("ONE") != nullptr ? 100 : 0);
       }}};
}

}  // namespace calls
// NOLINTEND(concurrency-mt-unsafe)
