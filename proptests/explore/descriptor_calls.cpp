// Pipes, eventfds, sockets and epoll. Every descriptor is non-blocking, and each socket talks only
// to another of this program's.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <tuple>
#include <utility>

#include "calls.hpp"

namespace calls {
namespace {

std::array<int, 6> open_ones{-1, -1, -1, -1, -1, -1};
int epoll_set = -1;

int& any_open(Choices& choose) { return open_ones[choose.below(open_ones.size())]; }

/// A timer takes a moment for real. Loopback delivers within the call that sends.
void settle() { usleep(100); }

std::array<int, 2> connected_over_loopback(int type) {
  const auto bound = [type](sockaddr_in& address) {
    const int made = socket(AF_INET, type, 0);
    address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    std::ignore = bind(made, reinterpret_cast<sockaddr*>(&address), size);
    getsockname(made, reinterpret_cast<sockaddr*>(&address), &size);
    return made;
  };
  std::array<sockaddr_in, 2> addresses{};
  std::array ends{bound(addresses[0]), bound(addresses[1])};
  if (type == SOCK_STREAM) listen(ends[1], 1);
  std::ignore = connect(ends[0], reinterpret_cast<sockaddr*>(&addresses[1]), sizeof(sockaddr_in));
  if (type == SOCK_DGRAM)
    std::ignore =
        connect(ends[1], reinterpret_cast<sockaddr*>(addresses.data()), sizeof(sockaddr_in));
  if (type == SOCK_STREAM) close(std::exchange(ends[1], accept(ends[1], nullptr, nullptr)));
  for (const int on = 1; const int end : ends)
    setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return ends;
}

long make_two(Choices& choose) {
  const std::size_t at = 2 * choose.below(open_ones.size() / 2);
  if (open_ones[at] >= 0 || open_ones[at + 1] >= 0) return skipped;
  std::array<int, 2> ends{};
  const std::size_t kind = choose.below(7);
  if (kind == 0) (void)!pipe(ends.data());
  if (kind == 1) socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  if (kind == 2) socketpair(AF_UNIX, choose.of({SOCK_DGRAM, SOCK_SEQPACKET}), 0, ends.data());
  if (kind == 3)
    ends = {eventfd(0, choose.of({0, int{EFD_SEMAPHORE}})), timerfd_create(CLOCK_MONOTONIC, 0)};
  if (kind >= 4) ends = connected_over_loopback(kind == 4 ? SOCK_DGRAM : SOCK_STREAM);
  for (const std::size_t i : {0U, 1U}) fcntl(open_ones[at + i] = ends[i], F_SETFL, O_NONBLOCK);
  return static_cast<long>((10 * kind) + at);
}

/// The result, after which descriptor it was on.
template <class Call>
long on_one(Choices& choose, const Call& call) {
  int& one = any_open(choose);
  if (one < 0) return skipped;
  const long place = &one - open_ones.data();
  const long result = checked(call(one));
  // What a local socket of messages does once its peer has gone differs between releases of Linux.
  if (result == -ECONNREFUSED) close(std::exchange(one, -1));
  settle();
  return (1'000'000 * place) + 500'000 + result;
}

long poll_all(Choices& /*choose*/) {
  long all = 0;
  for (const int one : open_ones) {
    pollfd wanted{one, POLLIN | POLLOUT | POLLRDHUP, 0};
    poll(&wanted, 1, 0);
    all = (all * 100) + (wanted.revents & 0x1F) + ((wanted.revents & POLLRDHUP) != 0 ? 32 : 0);
  }
  return all;
}

long select_all(Choices& /*choose*/) {
  fd_set readable;
  FD_ZERO(&readable);
  for (const int one : open_ones) {
    if (one >= 0) FD_SET(one, &readable);
  }
  fd_set writable = readable;
  timeval at_once{};
  return checked(select(64, &readable, &writable, nullptr, &at_once));
}

long wait_in_epoll(Choices& /*choose*/) {
  std::array<epoll_event, 6> events{};
  const int count = epoll_wait(epoll_set, events.data(), events.size(), 0);
  std::array<long, 6> by_place{};
  for (int i = 0; i < count; ++i)
    by_place[events[static_cast<std::size_t>(i)].data.u64] =
        events[static_cast<std::size_t>(i)].events & 0x1FU;
  long all = 0;
  for (const long one : by_place) all = (all * 100) + one;
  return all;
}

}  // namespace

std::vector<Call> descriptor_calls() {
  std::signal(SIGPIPE, SIG_IGN);
  epoll_set = epoll_create1(0);
  const Call write_some{"write", [](Choices& choose) {
                          const std::array<std::uint64_t, 2> bytes{1, 0};
                          return on_one(choose, [&](int one) {
                            return write(one, bytes.data(), choose.of<std::size_t>({8, 8, 3, 0}));
                          });
                        }};
  const Call read_some{"read", [](Choices& choose) {
                         std::array<char, 16> bytes{};
                         return on_one(choose, [&](int one) {
                           return read(one, bytes.data(), choose.of<std::size_t>({16, 8, 2}));
                         });
                       }};
  return {
      {"make", make_two},
      {"make", make_two},
      write_some,
      write_some,
      read_some,
      read_some,
      {"recv",
       [](Choices& choose) {
         std::array<char, 4> bytes{};
         return on_one(choose, [&](int one) {
           return recv(one, bytes.data(), bytes.size(), choose.of<int>({0, MSG_PEEK}));
         });
       }},
      {"close",
       [](Choices& choose) {
         return on_one(choose, [](int& one) { return close(std::exchange(one, -1)); });
       }},
      {"shutdown",
       [](Choices& choose) {
         return choose.below(2) == 0 ? skipped : on_one(choose, [&](int one) {
           return shutdown(one, choose.of({SHUT_WR, SHUT_WR, SHUT_RDWR}));
         });
       }},
      {"waiting bytes",
       [](Choices& choose) {
         return on_one(choose, [](int one) {
           int bytes = 0;
           return ioctl(one, FIONREAD, &bytes) == 0 ? bytes : -1;
         });
       }},
      {"error",
       [](Choices& choose) {
         return on_one(choose, [](int one) {
           int error = 0;
           socklen_t size = sizeof error;
           return getsockopt(one, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : -1;
         });
       }},
      {"timer",
       [](Choices& choose) {
         const itimerspec when{{}, choose.of<timespec>({{0, 0}, {0, 1}, {100, 0}, {0, -1}})};
         return on_one(choose, [&](int one) { return timerfd_settime(one, 0, &when, nullptr); });
       }},
      {"poll", poll_all},
      {"select", select_all},
      {"epoll_ctl",
       [](Choices& choose) {
         return on_one(choose, [&](int& one) {
           epoll_event wanted{choose.of<std::uint32_t>({EPOLLIN, EPOLLIN | EPOLLOUT,
                                                        EPOLLIN | EPOLLET, EPOLLIN | EPOLLONESHOT}),
                              {}};
           wanted.data.u64 = static_cast<std::uint64_t>(&one - open_ones.data());
           return epoll_ctl(epoll_set,
                            choose.of({EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL}),
                            one, &wanted);
         });
       }},
      {"epoll_wait", wait_in_epoll}};
}

}  // namespace calls
