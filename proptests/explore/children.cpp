// Child processes, which are scheduled like threads.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <memory>
#include <shared_mutex>

#include "subjects.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): these are the calls under test
namespace subjects::children {
namespace {

pid_t in_child(const auto& body) {
  const pid_t child = fork();
  if (child == 0) body(), _exit(0);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  assert(waitpid(child, &status, 0) == child);
  return status;
}

template <class T>
T& shared() {
  return *new (mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
      T();
}

BUG(a_child_wants_a_lock_that_another_thread_held, "deadlock") {
  static std::mutex mutex;
  const auto unlock = [] { mutex.unlock(); };
  if (fixed) pthread_atfork([] { mutex.lock(); }, unlock, unlock);
  const std::jthread logger([] { const std::scoped_lock lock(mutex); });
  status_of(in_child([] { const std::scoped_lock lock(mutex); }));
}

BUG(a_child_wants_a_lock_that_another_thread_shared, "deadlock") {
  std::shared_mutex mutex;
  std::jthread reader([&] { const std::shared_lock lock(mutex); });
  if (fixed) reader.join();
  status_of(in_child([&] { const std::scoped_lock lock(mutex); }));
}

BUG(the_threads_of_a_child_race, "data-race") {
  status_of(in_child([fixed] {
    int count = 0;
    together([&] { ++count; }, [&] { fixed ? void() : void(++count); });
  }));
}

BUG(a_runner_forks_for_a_test_that_loses_an_update, "assertion") {
  const int status = status_of(in_child([fixed] {
    std::atomic<int> count = 0;
    const auto add = [&] { fixed ? ++count : count = count + 1; };
    together(add, add);
    assert(count == 2);
  }));
  assert(status == 0);
}

BUG(two_processes_race_in_shared_memory, "data-race") {
  int& count = shared<int>();
  const pid_t child = in_child([&] { ++count; });
  if (fixed) status_of(child);
  ++count;
}

BUG(a_parent_forgets_to_close_its_end_of_a_pipe, "deadlock") {
  std::array<int, 2> ends{};
  assert(pipe(ends.data()) == 0);
  in_child([&] { assert(write(ends[1], "x", 1) == 1); });
  if (fixed) close(ends[1]);
  for (char byte = 0; read(ends[0], &byte, 1) == 1;) assert(byte == 'x');
}

BUG(a_child_is_killed_between_two_stores, "assertion") {
  auto& pair = shared<std::array<std::atomic<int>, 2>>();
  const pid_t child = in_child([&] { pair[0] = 1, pair[1] = 1; });
  kill(child, SIGKILL);
  status_of(child);
  assert(fixed ? pair[0] >= pair[1] : pair[0] == pair[1]);
}

BUG(a_daemon_races_after_its_parent_has_gone, "data-race") {
  in_child([fixed] {
    while (getppid() != 1) usleep(1000);
    int count = 0;
    together([&] { ++count; }, [&] { fixed ? void() : void(++count); });
  });
}

CORRECT(each_process_has_its_own_private_memory) {
  static int global = 0;
  thread_local int of_thread = 0;
  static std::array<char, 1 << 20> large;
  int of_other_stack = 0;
  const auto on_heap = std::make_unique<int>();
  auto* mapped = static_cast<int*>(
      mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  together([&] {
    const auto own_values = [&](int value) {
      const std::array places{&global, &of_thread, &of_other_stack, on_heap.get(), mapped + 5000};
      assert(large[500'000] == 0);
      for (int* place : places) assert(*place == 0), *place = value;
      large[500'000] = static_cast<char>(value);
      const std::vector<int> fresh(100, value);
      together([] {});
      for (const int* place : places) assert(*place == value);
      assert(large[500'000] == value && fresh.back() == value);
    };
    const std::array both{in_child([&] { own_values(1); }), in_child([&] { own_values(2); })};
    own_values(3);
    for (const pid_t child : both) assert(status_of(child) == 0);
  });
  munmap(mapped, 1 << 20);
}

CORRECT(a_parent_hears_how_its_child_ended) {
  assert(WEXITSTATUS(status_of(in_child([] { together([] {}), std::exit(3); }))) == 3);
  assert(WTERMSIG(status_of(in_child([] { std::abort(); }))) == SIGABRT);
  assert(WTERMSIG(status_of(in_child([] { __builtin_trap(); }))) == SIGILL);
  assert(status_of(in_child([] { assert(status_of(in_child([] {})) == 0); })) == 0);
  assert(status_of(in_child([] { std::thread(pause).detach(); })) == 0);
  assert(wait(nullptr) == -1 && errno == ECHILD);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  const pid_t child = in_child(pause);
  kill(child, SIGTERM);
  siginfo_t about{};
  sigwaitinfo(&set, &about);
  assert(about.si_pid == child && about.si_code == CLD_KILLED && about.si_status == SIGTERM);
}

CORRECT(a_child_that_is_killed_in_a_read_closes_its_pipe) {
  std::array<int, 2> ends{};
  assert(pipe(ends.data()) == 0);
  const pid_t child = in_child([&] { _exit(static_cast<int>(read(ends[0], ends.data(), 1))); });
  close(ends[0]);
  kill(child, SIGKILL);
  status_of(child);
  signal(SIGPIPE, SIG_IGN);
  assert(write(ends[1], "x", 1) == -1 && errno == EPIPE);
}

CORRECT(processes_share_locks_in_memory) {
  struct Common {
    pthread_mutex_t mutex;
    sem_t has_locked;
  };
  auto& common = shared<Common>();
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&common.mutex, &attributes);
  sem_init(&common.has_locked, 1, 0);
  in_child([&] { pthread_mutex_lock(&common.mutex), sem_post(&common.has_locked); });
  while (sem_wait(&common.has_locked) != 0) assert(errno == EINTR);
  assert(pthread_mutex_lock(&common.mutex) == EOWNERDEAD);
}

CORRECT(processes_share_files_and_their_locks) {
  const int file = open("of-one-run.txt", O_RDWR | O_CREAT, 0600);
  const auto lock = [file](int command, off_t start) {
    struct flock range{
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = 10, .l_pid = 0};
    return fcntl(file, command, &range);
  };
  assert(lock(F_SETLK, 0) == 0 && flock(file, LOCK_EX) == 0);
  assert(status_of(in_child([&] {
           assert(lock(F_SETLK, 5) == -1 && lock(F_SETLK, 10) == 0);
           assert(flock(open("of-one-run.txt", O_RDONLY), LOCK_EX | LOCK_NB) == -1);
           assert(write(file, "child", 5) == 5 && chdir("/") == 0);
         })) == 0);
  assert(lseek(file, 0, SEEK_CUR) == 5 && lock(F_SETLK, 10) == 0 && unlink("of-one-run.txt") == 0);
  const pid_t waiter = in_child([&] { assert(lock(F_SETLKW, 0) == 0); });
  close(file);
  assert(status_of(waiter) == 0);
}

}  // namespace
}  // namespace subjects::children
// NOLINTEND(concurrency-mt-unsafe)
