// The system calls on sockets, in terms of socket.hpp.
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "explore/execution/faults.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/socket.hpp"
#include "explore/io/transfers.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

constexpr int socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

/// 0 if we have sockets of that kind.
long check_kind(int family, int type, int protocol) {
  if (family != AF_UNIX && family != AF_INET && family != AF_INET6) return -EAFNOSUPPORT;
  if (type == SOCK_RAW && family != AF_UNIX) return -EPERM;
  if (type != SOCK_STREAM && type != SOCK_DGRAM && (type != SOCK_SEQPACKET || family != AF_UNIX))
    return type > SOCK_PACKET ? -EINVAL : -ESOCKTNOSUPPORT;
  const int usual = family == AF_UNIX ? 0 : type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
  return protocol == 0 || protocol == usual ? 0 : -EPROTONOSUPPORT;
}

long make_socket(const Call& call) {
  const auto family = call.get<int>(0);
  const int flags = call.get<int>(1) & socket_flags;
  const int type = call.get<int>(1) & ~socket_flags;
  if (const long error = check_kind(family, type, call.get<int>(2))) return error;
  if (call.number == SYS_socketpair && family != AF_UNIX) return -EOPNOTSUPP;
  step_on_descriptors();
  auto& socket = make_file<Socket>(family, type, flags);
  const bool closes_on_exec = (flags & SOCK_CLOEXEC) != 0;
  if (call.number == SYS_socket) return show_call(call, add_descriptor(socket, closes_on_exec));
  auto& other = make_file<Socket>(family, type, flags);
  socket.pair_with(other);
  return show_call(call, add_two_descriptors(socket, other, closes_on_exec, call.get<int*>(3)));
}

std::string_view bytes_at(const void* address, socklen_t size) {
  return {static_cast<const char*>(address), address != nullptr ? size : 0};
}

/// As much as fits. `size` becomes the whole length.
void give(std::string_view bytes, void* to, socklen_t* size) {
  if (to == nullptr || size == nullptr) return;
  bytes.copy(static_cast<char*>(to), *size);
  *size = static_cast<socklen_t>(bytes.size());
}

long bind_or_connect(Socket& socket, const Call& call) {
  const std::string_view bytes = bytes_at(call.get<const void*>(1), call.get<socklen_t>(2));
  if (call.number == SYS_connect && socket.type == SOCK_DGRAM &&
      bytes.starts_with(std::string(2, '\0'))) {
    socket.remote.reset();
    return 0;
  }
  SocketAddress address;
  if (const long error = address.parse(socket.family, bytes)) return error;
  return call.number == SYS_bind ? socket.bind(address) : socket.connect(address);
}

long accept_connection(Socket& socket, const Call& call) {
  const int flags = call.number == SYS_accept4 ? call.get<int>(3) : 0;
  if ((flags & ~socket_flags) != 0) return -EINVAL;
  if (socket.type == SOCK_DGRAM) return -EOPNOTSUPP;
  end_if_cancelled();
  const bool waits = (socket.status_flags & O_NONBLOCK) == 0;
  if (waits && socket.is_listening && happens(Fault::interruption)) return -EINTR;
  for (const Instant deadline = socket.deadline(/*to_read=*/true); socket.is_listening;) {
    if (Socket* accepted = socket.accept()) {
      accepted->status_flags |= flags & SOCK_NONBLOCK;
      give(accepted->remote.value_or(SocketAddress()).bytes(socket.family), call.get<void*>(1),
           call.get<socklen_t*>(2));
      --accepted->references;
      return add_descriptor(*accepted, (flags & SOCK_CLOEXEC) != 0);
    }
    if (!waits) return -EAGAIN;
    if ((socket.events() & POLLRDHUP) != 0) break;
    if (const long error = await_file(socket, call.get<int>(0), POLLIN, "accept on", deadline))
      return error;
  }
  return -EINVAL;
}

long get_name(Socket& socket, const Call& call) {
  const bool is_own = call.number == SYS_getsockname;
  if (!is_own && (!socket.remote || socket.has_lost_connection())) return -ENOTCONN;
  give((is_own ? socket.local : *socket.remote).bytes(socket.family), call.get<void*>(1),
       call.get<socklen_t*>(2));
  return 0;
}

/// Most options change only speed, so they are kept just to be read back.
long set_option(Socket& socket, const Call& call) {
  if (socket.family == AF_UNIX && call.get<int>(1) != SOL_SOCKET) return -EOPNOTSUPP;
  if (call.get<int>(1) == SOL_SOCKET && call.get<socklen_t>(4) < sizeof(int) &&
      call.get<int>(2) != SO_BINDTODEVICE)
    return -EINVAL;
  socket.options[{call.get<int>(1), call.get<int>(2)}] =
      bytes_at(call.get<const void*>(3), call.get<socklen_t>(4));
  return 0;
}

/// Whether we know its value when the program has not set it. The switches are off at first.
bool is_modelled_option(int level, int name) {
  const auto is_among = [name](std::initializer_list<int> names) {
    return std::ranges::count(names, name) != 0;
  };
  if (level == IPPROTO_TCP)
    return is_among({TCP_NODELAY, TCP_CORK, TCP_DEFER_ACCEPT, TCP_FASTOPEN});
  if (level == IPPROTO_IPV6) return is_among({IPV6_V6ONLY, IPV6_TCLASS});
  if (level == IPPROTO_IP) return is_among({IP_TOS});
  return level == SOL_SOCKET &&
         is_among({SO_ERROR, SO_TYPE, SO_DOMAIN, SO_PROTOCOL, SO_ACCEPTCONN, SO_PEERCRED, SO_LINGER,
                   SO_RCVTIMEO, SO_SNDTIMEO, SO_RCVBUF, SO_SNDBUF, SO_REUSEADDR, SO_REUSEPORT,
                   SO_KEEPALIVE, SO_BROADCAST, SO_DEBUG, SO_DONTROUTE, SO_OOBINLINE, SO_PASSCRED});
}

long get_option(Socket& socket, const Call& call) {
  const auto level = call.get<int>(1);
  const auto name = call.get<int>(2);
  const auto answer = [&](const auto& value) {
    auto* size = call.get<socklen_t*>(4);
    *size = std::min<socklen_t>(*size, sizeof value);
    std::memcpy(call.get<void*>(3), &value, *size);
    return 0L;
  };
  const int given = socket.option<int>(level, name);
  if (level != SOL_SOCKET && socket.family == AF_UNIX) return -EOPNOTSUPP;
  if (!socket.options.contains({level, name}) && !is_modelled_option(level, name))
    refuse("reading socket option " + std::to_string(name) + " of level " + std::to_string(level));
  if (level != SOL_SOCKET) return answer(given);
  switch (name) {
    case SO_ERROR: return answer(std::exchange(socket.error, 0));
    case SO_TYPE: return answer(socket.type);
    case SO_DOMAIN: return answer(socket.family);
    case SO_PROTOCOL:
      return answer(socket.family == AF_UNIX     ? 0
                    : socket.type == SOCK_STREAM ? int{IPPROTO_TCP}
                                                 : int{IPPROTO_UDP});
    case SO_ACCEPTCONN: return answer(socket.is_listening ? 1 : 0);
    case SO_PEERCRED: return answer(ucred{process_id, geteuid(), getegid()});
    case SO_LINGER: return answer(socket.option<linger>(level, name));
    case SO_RCVTIMEO:
    case SO_SNDTIMEO: return answer(socket.option<timeval>(level, name));
    case SO_RCVBUF:
    case SO_SNDBUF: return answer(static_cast<int>(socket.buffer_size(name)));
    default: return answer(given);
  }
}

long send_message(Socket& socket, int number, const msghdr& message, int flags) {
  if (message.msg_controllen != 0) refuse("a message with control data");
  Transfer transfer{{message.msg_iov, message.msg_iovlen},
                    flags,
                    {},
                    std::string(bytes_at(message.msg_name, message.msg_namelen))};
  return write_to_file(socket, number, transfer);
}

long receive_message(Socket& socket, int number, msghdr& message, int flags) {
  Transfer transfer{{message.msg_iov, message.msg_iovlen}, flags};
  const long result = read_from(socket, number, transfer);
  if (result < 0) return result;
  give(transfer.address, message.msg_name, &message.msg_namelen);
  message.msg_controllen = 0;
  message.msg_flags = transfer.was_cut ? MSG_TRUNC : 0;
  return result;
}

long send_to(Socket& socket, const Call& call) {
  iovec buffer{call.get<void*>(1), call.get<std::size_t>(2)};
  return send_message(socket, call.get<int>(0),
                      {call.get<void*>(4), call.get<socklen_t>(5), &buffer, 1, nullptr, 0, 0},
                      call.get<int>(3));
}

long receive_from(Socket& socket, const Call& call) {
  iovec buffer{call.get<void*>(1), call.get<std::size_t>(2)};
  auto* size = call.get<void*>(4) != nullptr ? call.get<socklen_t*>(5) : nullptr;
  msghdr message{call.get<void*>(4), size != nullptr ? *size : 0, &buffer, 1, nullptr, 0, 0};
  const long result = receive_message(socket, call.get<int>(0), message, call.get<int>(3));
  if (size != nullptr) *size = message.msg_namelen;
  return result;
}

long move_message(Socket& socket, const Call& call) {
  msghdr& message = *call.get<msghdr*>(1);
  return call.number == SYS_sendmsg
             ? send_message(socket, call.get<int>(0), message, call.get<int>(2))
             : receive_message(socket, call.get<int>(0), message, call.get<int>(2));
}

long move_messages(Socket& socket, const Call& call) {
  long moved = 0;
  for (auto flags = call.get<int>(3);
       mmsghdr & one : std::span(call.get<mmsghdr*>(1), call.get<unsigned>(2))) {
    const long result = call.number == SYS_sendmmsg
                            ? send_message(socket, call.get<int>(0), one.msg_hdr, flags)
                            : receive_message(socket, call.get<int>(0), one.msg_hdr, flags);
    if (result < 0) return moved != 0 ? moved : result;
    one.msg_len = static_cast<unsigned>(result);
    ++moved;
    if ((flags & MSG_WAITFORONE) != 0) flags |= MSG_DONTWAIT;
  }
  return moved;
}

long start_listening(Socket& socket, const Call& /*call*/) { return socket.listen(); }
long shut_down_socket(Socket& socket, const Call& call) {
  return socket.shut_down(call.get<int>(1));
}

template <long (*Handler)(Socket&, const Call&)>
constexpr auto on_socket = on_descriptor<Socket, Handler, -ENOTSOCK>;

}  // namespace

Rules socket_rules() {
  return {that_use(Uses::named_objects, {{SYS_socket, make_socket},
                                         {SYS_socketpair, make_socket},
                                         {SYS_bind, on_socket<bind_or_connect>},
                                         {SYS_connect, on_socket<bind_or_connect>},
                                         {SYS_listen, on_socket<start_listening>},
                                         {SYS_accept, on_socket<accept_connection>},
                                         {SYS_accept4, on_socket<accept_connection>},
                                         {SYS_shutdown, on_socket<shut_down_socket>},
                                         {SYS_getsockname, on_socket<get_name>},
                                         {SYS_getpeername, on_socket<get_name>},
                                         {SYS_setsockopt, on_socket<set_option>},
                                         {SYS_getsockopt, on_socket<get_option>},
                                         {SYS_sendto, on_socket<send_to>},
                                         {SYS_recvfrom, on_socket<receive_from>},
                                         {SYS_sendmsg, on_socket<move_message>},
                                         {SYS_recvmsg, on_socket<move_message>},
                                         {SYS_sendmmsg, on_socket<move_messages>},
                                         {SYS_recvmmsg, on_socket<move_messages>}})};
}

}  // namespace lockstep::explore
