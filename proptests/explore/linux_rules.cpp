// Rules of Linux that real programs rely on, and that generated sequences of calls do not reach.
#include <dirent.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/futex.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <ctime>
#include <filesystem>

#include "subjects.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): these are the calls under test
namespace subjects::linux_rules {
namespace {

CORRECT(the_calendar_is_not_behind_real_files) {
  struct stat program{};
  assert(stat("/proc/self/exe", &program) == 0 && time(nullptr) >= program.st_mtime);
}

CORRECT(a_thread_reads_the_clock_late) {
  const auto start = std::chrono::steady_clock::now();
  together([] {});
  assert(fixed || std::chrono::steady_clock::now() - start < 10ms);
}

BUG(a_mutex_is_locked_after_it_is_destroyed, "use-after-free") {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_destroy(&mutex);
  if (fixed) pthread_mutex_init(&mutex, nullptr);
  pthread_mutex_lock(&mutex);
}

BUG(a_condition_is_notified_after_it_is_destroyed, "use-after-free") {
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  pthread_cond_destroy(&condition);
  if (fixed) pthread_cond_init(&condition, nullptr);
  pthread_cond_signal(&condition);
}

BUG(a_shared_mutex_is_locked_after_it_is_destroyed, "use-after-free") {
  pthread_rwlock_t mutex = PTHREAD_RWLOCK_INITIALIZER;
  pthread_rwlock_destroy(&mutex);
  if (fixed) pthread_rwlock_init(&mutex, nullptr);
  pthread_rwlock_rdlock(&mutex);
}

BUG(a_new_thread_has_the_identity_of_an_old_one, "assertion") {
  std::thread::id first;
  together([&] { first = std::this_thread::get_id(); });
  together([&] { assert(fixed || first != std::this_thread::get_id()); });
}

BUG(a_small_stack_overflows, "crash") {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, fixed ? 2 << 20 : 64 << 10);
  const auto uses_a_megabyte = [](void* /*unused*/) -> void* {
    std::array<volatile char, 1 << 20> frame;
    frame.front() = 1;
    return nullptr;
  };
  pthread_t thread{};
  pthread_create(&thread, &attributes, uses_a_megabyte, nullptr);
  pthread_join(thread, nullptr);
}

BUG(an_alarm_would_end_a_deadlock, "deadlock") {
  alarm(30);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  if (fixed) lock.unlock();
  together([&] { const std::scoped_lock other(mutex); });
}

BUG(a_timers_thread_outlives_the_timer, "assertion") {
  static std::atomic<bool> is_deleted = false;
  sigevent how{};
  how.sigev_notify = SIGEV_THREAD;
  how.sigev_notify_function = [](sigval /*unused*/) { assert(!is_deleted); };
  timer_t timer{};
  const itimerspec soon{{}, {0, 1'000'000}};
  assert(timer_create(CLOCK_MONOTONIC, &how, &timer) == 0);
  timer_settime(timer, 0, &soon, nullptr);
  usleep(fixed ? 500 : 1000);
  timer_delete(timer);
  is_deleted = true;
}

CORRECT(real_time_signals_queue_in_order) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  for (const int value : {1, 2}) sigqueue(getpid(), SIGRTMIN, {value});
  for (siginfo_t about{}; const int value : {1, 2})
    assert(sigwaitinfo(&set, &about) == SIGRTMIN && about.si_int == value);
}

CORRECT(a_signal_goes_on_to_a_thread_that_takes_it) {
  static sem_t handled;
  sem_init(&handled, 0, 0);
  signal(SIGTERM, [](int /*signal*/) { sem_post(&handled); });
  const auto block_all = [] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
  };
  const std::jthread turns_away([&] { std::this_thread::yield(), block_all(); });
  const std::jthread sends([&] { block_all(), kill(getpid(), SIGTERM); });
  while (sem_wait(&handled) != 0) assert(errno == EINTR);
}

BUG(small_writes_fill_a_local_socket, "deadlock") {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  for (int i = 0; i < (fixed ? 250 : 300); ++i) send(ends[0], "w", 1, 0);
}

CORRECT(sockets_keep_their_sizes_and_refuse_late) {
  std::array<int, 2> ends{};
  const int small = 4096;
  const std::string message(100'000, 'x');
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
  assert(write(ends[0], message.data(), message.size()) < 10'000);

  const sockaddr_in closed{AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}, {}};
  pollfd client{socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLOUT, 0};
  assert(connect(client.fd, reinterpret_cast<const sockaddr*>(&closed), sizeof closed) == -1);
  assert(errno == EINPROGRESS && poll(&client, 1, -1) == 1 && (client.revents & POLLERR) != 0);
  int error = 0;
  socklen_t size = sizeof error;
  assert(getsockopt(client.fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == ECONNREFUSED);
}

CORRECT(the_machine_has_a_loopback_and_its_hosts_file) {
  ifaddrs* list = nullptr;
  assert(getifaddrs(&list) == 0 && if_nametoindex(list->ifa_name) == 1);
  freeifaddrs(list);
  const std::string line = "127.0.0.9 of-one-run\n";
  const int hosts = open("/etc/hosts", O_WRONLY | O_APPEND);
  addrinfo* found = nullptr;
  if (write(hosts, line.data(), line.size()) > 0)
    assert(getaddrinfo("of-one-run", nullptr, nullptr, &found) == 0);
  assert(setgid(getgid()) == 0);
}

CORRECT(a_process_sees_its_own_descriptors_and_threads) {
  const auto count = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  const auto before = count("/proc/self/fd");
  assert(dup(0) >= 0 && count("/proc/self/fd") == before + 1);
  together([&] { assert(count("/proc/self/task") == 2); });
}

CORRECT(files_are_linked_copied_and_mapped) {
  const int file = open(".", O_TMPFILE | O_RDWR, 0600);
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  assert(linkat(AT_FDCWD, path.c_str(), AT_FDCWD, "of-one-run", AT_SYMLINK_FOLLOW) == 0);
  const auto* real = static_cast<const volatile char*>(
      mmap(nullptr, 1, PROT_READ, MAP_SHARED, open(__FILE__, O_RDONLY), 0));
  assert(copy_file_range(open(__FILE__, O_RDONLY), nullptr, file, nullptr, 100, 0) == 100);
  assert(pwrite(open(__FILE__, O_WRONLY), "!", 1, 0) != 1 || *real == '!');
  const auto attach = [file] {
    return static_cast<sem_t*>(mmap(nullptr, 100, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  };
  sem_init(attach(), 1, 0);
  together([&] { sem_post(attach()); }, [&] { sem_wait(attach()); });
}

/// Opening a real file for writing moves it to memory, which gives its readers new descriptors.
CORRECT(sendfile_moves_the_position_of_a_file_that_is_opened_while_it_waits) {
  std::array<int, 2> ends{};
  std::string bytes(65'536, 'x');
  assert(pipe(ends.data()) == 0 && write(ends[1], bytes.data(), bytes.size()) == std::ssize(bytes));
  const int source = open(__FILE__, O_RDONLY);
  together(
      [&] {
        assert(sendfile(ends[1], source, nullptr, 4) == 4 && lseek(source, 0, SEEK_CUR) == 4);
      },
      [&] {
        close(open(__FILE__, O_WRONLY));
        assert(read(ends[0], bytes.data(), bytes.size()) > 0);
      });
}

CORRECT(a_watch_tells_of_each_change_in_order) {
  mkdir("watched", 0700);
  const int events = inotify_init1(IN_NONBLOCK);
  assert(inotify_add_watch(events, "watched", IN_ALL_EVENTS) == 1);
  const int file = creat("watched/a", 0600);
  assert(write(file, "x", 1) == 1 && write(file, "y", 1) == 1 && close(file) == 0);
  assert(rename("watched/a", "watched/b") == 0 && unlink("watched/b") == 0 &&
         rmdir("watched") == 0);
  std::array<std::uint32_t, 8> event{};
  for (const unsigned mask :
       {IN_CREATE, IN_OPEN, IN_MODIFY, IN_CLOSE_WRITE, IN_MOVED_FROM, IN_MOVED_TO, IN_DELETE})
    assert(read(events, event.data(), sizeof event) == sizeof event && event[1] == mask);
  assert(read(events, event.data(), sizeof event) > 0 && event[1] == IN_DELETE_SELF &&
         event[5] == IN_IGNORED);
}

CORRECT(a_futex_changes_one_word_and_wakes_on_another) {
  std::atomic<int> ready = 0;
  together(
      [&] {
        syscall(SYS_futex, &ready, FUTEX_WAKE_OP_PRIVATE, 1, 1L, &ready,
                FUTEX_OP(FUTEX_OP_ADD, 3, FUTEX_OP_CMP_EQ, 0));
      },
      [&] {
        while (ready != 3) syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 0, nullptr);
      });
}

CORRECT(a_timer_that_was_set_first_fires_before_the_sleep_ends) {
  static std::atomic<int> signals;
  std::signal(SIGALRM, [](int) { ++signals; });
  alarm(2);
  sleep(2);
  assert(signals == 1);
}

CORRECT(a_thread_is_told_the_size_of_stack_that_it_asked_for) {
  constexpr std::size_t wanted = std::size_t{64} << 10U;
  const auto look = [](void*) -> void* {
    pthread_attr_t own;
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_getattr_np(pthread_self(), &own);
    pthread_attr_getstack(&own, &bottom, &size);
    assert(size == wanted &&
           reinterpret_cast<char*>(&own) - static_cast<char*>(bottom) < long{wanted});
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, wanted);
  pthread_t thread{};
  pthread_create(&thread, &attributes, look, nullptr);
  pthread_join(thread, nullptr);
}

CORRECT(a_parent_gets_the_processor_time_of_its_child) {
  if (fork() == 0) {
    while (std::clock() < CLOCKS_PER_SEC / 1000) {
    }
    _exit(0);
  }
  rusage usage{};
  wait(nullptr);
  getrusage(RUSAGE_CHILDREN, &usage);
  assert(usage.ru_utime.tv_usec >= 1000);
}

}  // namespace
}  // namespace subjects::linux_rules
// NOLINTEND(concurrency-mt-unsafe)
