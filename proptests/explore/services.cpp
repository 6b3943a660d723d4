// Descriptors, files, signals and cancellation.
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "subjects.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): on purpose
namespace subjects {
namespace {

struct Pipe {
  Pipe() { assert(pipe(ends.data()) == 0); }
  void send() const { assert(write(ends[1], "x", 1) == 1); }
  [[nodiscard]] bool receive() const {
    char byte = 0;
    return read(ends[0], &byte, 1) == 1;
  }
  std::array<int, 2> ends{};
};

/// A listening socket on a free port, and a way to connect to it by name.
struct Server {
  Server() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_ANY)}, {}};
    socklen_t size = sizeof address;
    assert(bind(listener, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
           listen(listener, 1) == 0);
    getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
    port = std::to_string(ntohs(address.sin_port));
  }

  [[nodiscard]] int connected(const char* host = "localhost") const {
    addrinfo* found = nullptr;
    if (getaddrinfo(host, port.c_str(), nullptr, &found) != 0) return -1;
    const int client = socket(found->ai_family, SOCK_STREAM, 0);
    const int result = connect(client, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return result == 0 ? client : -errno;
  }

  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  std::string port;
};

// ---- Descriptors ----

BUG(a_read_follows_only_the_write_that_it_receives, "data-race") {
  const Pipe pipe;
  int data = 0;
  together([&] { pipe.send(), data = 1, pipe.send(); },
           [&] { assert(pipe.receive() && (!fixed || pipe.receive())), ++data; });
}

BUG(two_threads_read_into_one_buffer, "data-race") {
  const Pipe pipe;
  pipe.send(), pipe.send();
  std::array<char, 2> bytes{};
  together([&] { assert(read(pipe.ends[0], bytes.data(), 1) == 1); },
           [&] { assert(read(pipe.ends[0], &bytes[fixed ? 1 : 0], 1) == 1); });
}

BUG(a_descriptor_is_closed_under_a_reader, "data-race") {
  const Pipe pipe;
  std::jthread reader([&] { (void)pipe.receive(); });
  close(pipe.ends[1]);
  if (fixed) reader.join();
  close(pipe.ends[0]);
}

BUG(an_edge_is_not_read_to_its_end, "deadlock") {
  const Pipe pipe;
  const int set = epoll_create1(0);
  epoll_event event{fixed ? unsigned{EPOLLIN} : EPOLLIN | EPOLLET, {}};
  epoll_ctl(set, EPOLL_CTL_ADD, pipe.ends[0], &event);
  const std::jthread writer([&] { pipe.send(), pipe.send(); });
  for (int i = 0; i < 2; ++i) assert(epoll_wait(set, &event, 1, -1) == 1 && pipe.receive());
}

BUG(both_ends_write_before_they_read, "deadlock") {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  const auto talk = [fixed](int end) {
    const std::size_t size = fixed ? 100 : 1 << 20;
    const auto bytes =
        std::make_unique_for_overwrite<char[]>(size);  // NOLINT(modernize-avoid-c-arrays)
    assert(send(end, bytes.get(), size, 0) > 0 && recv(end, bytes.get(), size, MSG_WAITALL) > 0);
  };
  together([&] { talk(ends[0]); }, [&] { talk(ends[1]); });
}

CORRECT(a_server_is_reached_only_on_loopback) {
  const Server server;
  assert(server.connected("192.0.2.1") == -ENETUNREACH &&
         server.connected("nowhere.invalid") == -1);
  together([&] { assert(write(accept(server.listener, nullptr, nullptr), "x", 1) == 1); },
           [&] {
             char byte = 0;
             assert(read(server.connected(), &byte, 1) == 1);
           });
  const std::jthread stopper([&] { shutdown(server.listener, SHUT_RDWR); });
  assert(accept(server.listener, nullptr, nullptr) == -1 && errno == EINVAL);
}

CORRECT(a_local_socket_has_a_file) {
  const sockaddr_un address{AF_UNIX, "/tmp/a-socket-of-one-run"};
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  assert(bind(listener, name, sizeof address) == 0 && listen(listener, 1) == 0);
  assert(std::filesystem::is_socket(address.sun_path));
  together([&] { assert(accept(listener, nullptr, nullptr) >= 0); },
           [&] { assert(connect(socket(AF_UNIX, SOCK_STREAM, 0), name, sizeof address) == 0); });
}

BUG(a_timer_ticks_beside_a_wait_that_never_ends, "deadlock") {
  const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  const itimerspec hourly{{3600, 0}, {3600, 0}};
  timerfd_settime(timer, 0, &hourly, nullptr);
  std::this_thread::sleep_for(150min);
  std::uint64_t ticks = 0;
  assert(read(timer, &ticks, sizeof ticks) == sizeof ticks && ticks == 2);
  pollfd wanted{fixed ? timer : eventfd(0, 0), POLLIN, 0};
  assert(poll(&wanted, 1, -1) == 1);
}

// ---- Files ----

BUG(a_failed_run_leaves_no_file_behind, "assertion") {
  const std::filesystem::path folder = "/tmp/a-folder-of-one-run";
  assert(create_directory(folder));
  std::ofstream(folder / "count") << 0;
  std::mutex mutex;
  const auto add = [&] {
    const auto lock = fixed ? std::unique_lock(mutex) : std::unique_lock<std::mutex>();
    int count = 0;
    std::ifstream(folder / "count") >> count;
    std::ofstream(folder / "count") << count + 1;
  };
  together(add, add);
  int count = 0;
  std::ifstream(folder / "count") >> count;
  assert(count == 2);
}

// ---- Signals and cancellation ----

BUG(a_handler_takes_a_lock_that_its_thread_may_hold, "deadlock") {
  static std::mutex mutex;
  std::signal(SIGUSR1, fixed ? +[](int) {} : +[](int) { const std::scoped_lock lock(mutex); });
  std::jthread worker([] { const std::scoped_lock lock(mutex); });
  pthread_kill(worker.native_handle(), SIGUSR1);
}

BUG(a_signal_interrupts_a_read, "assertion") {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  action.sa_flags = fixed ? SA_RESTART : 0;
  sigaction(SIGUSR1, &action, nullptr);
  const Pipe pipe;
  std::jthread reader([&] { assert(pipe.receive()); });
  pthread_kill(reader.native_handle(), SIGUSR1);
  pipe.send();
}

BUG(a_signal_comes_between_the_check_and_the_pause, "deadlock") {
  static std::atomic<bool> has_come = false;
  std::signal(SIGUSR1, [](int) { has_come = true; });
  sigset_t usual;
  sigset_t blocked;
  sigfillset(&blocked);
  pthread_sigmask(SIG_BLOCK, fixed ? &blocked : nullptr, &usual);
  const std::jthread sender([waiter = pthread_self()] { pthread_kill(waiter, SIGUSR1); });
  std::atomic<int> tries = 0;
  while (!has_come) ++tries, fixed ? sigsuspend(&usual) : pause();
}

CORRECT(one_thread_waits_for_the_signals_of_all) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  sigaddset(&set, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  int reason = 0;
  together(
      [&] { reason = 1, kill(getpid(), SIGTERM), alarm(3600); },
      [&] {
        int signal = 0;
        assert(sigwait(&set, &signal) == 0 && signal == SIGTERM && reason == 1);
        signalfd_siginfo next{};
        assert(read(signalfd(-1, &set, 0), &next, sizeof next) > 0 && next.ssi_signo == SIGALRM);
      });
}

CORRECT(a_program_mends_its_own_fault) {
  alignas(4096) static std::array<volatile char, 4096> page;
  mprotect(const_cast<char*>(page.data()), page.size(), PROT_NONE);
  std::signal(SIGSEGV,
              [](int) { mprotect(const_cast<char*>(page.data()), page.size(), PROT_WRITE); });
  page[0] = 1;
}

BUG(a_cancelled_waiter_keeps_its_mutex, "deadlock") {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  const auto body = [](void* unlocks) -> void* {
    pthread_mutex_lock(&mutex);
    const std::unique_ptr<pthread_mutex_t, int (*)(pthread_mutex_t*)> held(
        unlocks != nullptr ? &mutex : nullptr, pthread_mutex_unlock);
    for (;;) pthread_cond_wait(&never, &mutex);
  };
  pthread_t waiter{};
  void* result = nullptr;
  pthread_create(&waiter, nullptr, body, fixed ? &mutex : nullptr);
  pthread_cancel(waiter);
  assert(pthread_join(waiter, &result) == 0 && result == PTHREAD_CANCELED);
  pthread_mutex_lock(&mutex);
}

CORRECT(cancellation_ends_every_kind_of_wait) {
  static const Pipe pipe;
  static const Server server;
  for (void (*wait)() :
       {+[] { (void)pipe.receive(); }, +[] { accept(server.listener, nullptr, nullptr); },
        +[] { pause(); }, +[] { poll(nullptr, 0, -1); }, +[] { sleep(3600), std::abort(); }}) {
    pthread_t waiter{};
    pthread_create(
        &waiter, nullptr,
        [](void* call) -> void* { return reinterpret_cast<void (*)()>(call)(), nullptr; },
        reinterpret_cast<void*>(wait));
    pthread_cancel(waiter);
    pthread_join(waiter, nullptr);
  }
}

// ---- Only with --faults, each of which a test names ----

CORRECT(fault_short) {
  const Pipe pipe;
  assert(write(pipe.ends[1], "four", 4) == 4);
  std::array<char, 4> bytes{};
  for (ssize_t size = 0, got = 0; size < 4; size += got) {
    got = read(pipe.ends[0], bytes.data(), bytes.size());
    assert(fixed || got == 4);
  }
}

// The runtime looks for a cycle in a long loop, and must not read what cannot be read.
CORRECT(a_long_loop_closes_descriptors_and_unmaps_memory) {
  static const std::atomic<bool> stops{false};
  for (int i = 0; i < 1500 && !stops; ++i) {
    close(eventfd(0, 0));
    if (i % 8 != 0) continue;
    void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<volatile char*>(page) = 1;
    mprotect(page, 4096, PROT_NONE);
    if (i % 16 == 0) munmap(page, 4096);
  }
}

CORRECT(its_own_status_is_the_same_in_each_run) {
  const auto status = [] {
    std::string line;
    std::getline(std::ifstream("/proc/self/stat"), line);
    return line;
  };
  assert(status().starts_with(std::to_string(getpid()) + " (") && status() == status());
}

CORRECT(an_address_with_no_name_is_given_as_a_number) {
  const sockaddr_in address{AF_INET, 0, {htonl(0x7F4D4D4D)}, {}};
  std::array<char, NI_MAXHOST> name{};
  assert(getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, name.data(),
                     name.size(), nullptr, 0, 0) == 0);
  assert(name.data() == std::string("127.77.77.77"));
}

CORRECT(fault_eintr) {
  const Pipe pipe;
  const std::jthread writer([&] {
    while (write(pipe.ends[1], "x", 1) != 1) {
    }
  });
  while (!pipe.receive()) assert(fixed && errno == EINTR);
}

CORRECT(fault_reset) {
  const Server server;
  assert(send(server.connected(), "x", 1, MSG_NOSIGNAL) == 1 || (fixed && errno == ECONNRESET));
}

CORRECT(fault_thread) {
  try {
    together([] {}, [] {}, [] {});
  } catch (const std::system_error&) {
    assert(fixed);
  }
}

CORRECT(fault_memory) {
  try {
    const std::vector<std::string> texts(3, std::string(100, 'x'));
  } catch (const std::bad_alloc&) {
    assert(fixed);
  }
}

}  // namespace
}  // namespace subjects
// NOLINTEND(concurrency-mt-unsafe)
