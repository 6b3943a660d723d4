// What a program asks of its process. Each run must find it as the first did.
#include <dlfcn.h>
#include <err.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "subjects.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): on purpose
namespace subjects {
namespace {

/// One thread may lose the other's update, unless `fixed`.
int count_to_two(bool fixed) {
  std::atomic<int> count = 0;
  const auto add = [&] { fixed ? ++count : count = count + 1; };
  together(add, add);
  return count;
}

// ---- A fresh start ----

CORRECT(descriptors_are_fresh) {
  const int first = open("/dev/null", O_RDONLY);
  assert(first < 10 && std::fopen("/dev/null", "w") != nullptr);
  assert(write(STDOUT_FILENO, "x", 1) == 1);
  dup2(first, STDOUT_FILENO);
  for (int number = 0; number < 200; ++number) number != first ? close(number) : 0;
}

CORRECT(the_environment_and_the_folder_are_fresh) {
  char* path = std::getenv("PATH");
  assert(path != nullptr && *path == '/' && std::getenv("ADDED") == nullptr);
  *path = '?';
  unsetenv("PATH");
  setenv("ADDED", "1", 1);
  assert(std::filesystem::current_path() != "/" && chdir("/") == 0);
  assert(umask(0777) != 0777);
}

CORRECT(signal_state_is_fresh_and_each_threads_own) {
  static volatile std::sig_atomic_t handled = 0;
  assert(std::signal(SIGUSR1, [](int) { handled = 1; }) == SIG_DFL);
  std::signal(SIGALRM, SIG_IGN);
  together([] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
  });
  std::raise(SIGUSR1);
  assert(handled == 1);
}

CORRECT(mappings_are_fresh) {
  alignas(4096) static std::array<char, 4096> page;
  ++page[0];
  mprotect(page.data(), page.size(), PROT_NONE);
  // A run that kept these would soon run out of addresses.
  assert(mmap(nullptr, std::size_t{1} << 40U, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
         MAP_FAILED);
}

CORRECT(libraries_that_are_loaded_in_a_run_leave_with_it) {
  assert(dlopen("libresolv.so.2", RTLD_NOW | RTLD_NOLOAD) == nullptr);
  assert(dlopen("libresolv.so.2", RTLD_NOW | RTLD_GLOBAL) != nullptr);
  const auto look = [] {
    std::array<void*, 4> frames{};
    assert(backtrace(frames.data(), frames.size()) > 0);
  };
  together(look, look);
}

// ---- Threads ----

CORRECT(a_thread_is_told_the_truth_about_itself) {
  assert(gettid() == getpid());
  together([] {
    assert(gettid() != getpid() && syscall(SYS_gettid) == gettid());
    pthread_attr_t attributes;
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    assert(bottom < &size && static_cast<void*>(&size) < static_cast<char*>(bottom) + size);
    cpu_set_t last;
    CPU_ZERO(&last);
    CPU_SET(static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN)) - 1, &last);
    assert(pthread_setaffinity_np(pthread_self(), sizeof last, &last) == 0);
    assert(CPU_ISSET(static_cast<std::size_t>(sched_getcpu()), &last));
  });
}

BUG(a_thread_uses_more_stack_than_it_has, "crash") {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{fixed ? 32U : 8U} << 20U);
  const auto body = [](void*) -> void* {
    static_cast<volatile char*>(alloca(std::size_t{16} << 20U))[0] = 1;
    return nullptr;
  };
  pthread_t thread{};
  pthread_create(&thread, &attributes, body, nullptr);
  pthread_join(thread, nullptr);
}

CORRECT(a_futex_wakes_by_its_mask) {
  std::atomic<unsigned> word = 0;
  const auto await = [&](unsigned bit) {
    for (unsigned seen = 0; ((seen = word) & bit) == 0;)
      syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, seen, nullptr, nullptr, bit);
  };
  const std::jthread first(await, 1);
  std::jthread second(await, 2);
  for (const unsigned bit : {2U, 1U}) {
    std::this_thread::sleep_for(1ms);
    word |= bit;
    syscall(SYS_futex, &word, FUTEX_WAKE_BITSET, 1, nullptr, nullptr, bit);
    if (bit == 2) second.join();
  }
}

BUG(a_second_reader_waits_behind_a_writer, "deadlock") {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  if (fixed) lock = PTHREAD_RWLOCK_INITIALIZER;
  pthread_rwlock_rdlock(&lock);
  const std::jthread writer([&] { pthread_rwlock_wrlock(&lock), pthread_rwlock_unlock(&lock); });
  pthread_rwlock_rdlock(&lock);
  pthread_rwlock_unlock(&lock);
  pthread_rwlock_unlock(&lock);
}

// ---- Ways to end ----

BUG(the_c_library_exits, "assertion") {
  if (count_to_two(fixed) != 2) errx(1, "an update was lost");
}

BUG(assembly_exits, "assertion") {
  const long status = count_to_two(fixed) - 2;
  asm volatile("syscall" : : "a"(SYS_exit_group), "D"(status));
}

bool fails_at_the_end = false;
[[gnu::destructor]] void at_the_end() { assert(!fails_at_the_end); }

BUG(a_destructor_function_fails, "assertion") { fails_at_the_end = count_to_two(fixed) != 2; }

BUG(the_last_thread_runs_the_exit_handlers, "assertion") {
  std::thread([fixed] { fails_at_the_end = !fixed; }).detach();
  pthread_exit(nullptr);
}

BUG(a_signal_has_no_handler, "crash") {
  if (count_to_two(fixed) != 2) kill(getpid(), SIGTERM);
}

BUG(a_crash_with_every_signal_blocked, "crash") {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  int value = 0;
  int* volatile pointer = count_to_two(fixed) == 2 ? &value : nullptr;
  *pointer = 1;
}

}  // namespace
}  // namespace subjects
// NOLINTEND(concurrency-mt-unsafe)
