#include "explore/io/socket.hpp"

#include <sys/time.h>

#include <algorithm>
#include <csignal>

#include "explore/execution/faults.hpp"
#include "explore/execution/process.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/file_tree.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

// About what Linux lets a connection hold, with its usual settings.
constexpr std::size_t local_capacity = std::size_t{208} << 10U;
constexpr std::size_t tcp_capacity = std::size_t{2560} << 10U;
constexpr std::size_t longest_udp_message = 65'507;
constexpr std::uint16_t first_free_port = 40'000;

struct Network {
  std::vector<Socket*> sockets;
  std::uint16_t last_port = first_free_port;
  kernel::Cell cell;
};

Network& network() {
  scheduler().touch(of_execution<Network>().cell, /*writes=*/true);
  return of_execution<Network>();
}

const char* kind_of_socket(int family, int type) {
  return family == AF_UNIX     ? "a local socket"
         : type == SOCK_STREAM ? "a TCP socket"
                               : "a UDP socket";
}

}  // namespace

Socket::Socket(int its_family, int its_type, int flags)
    : OpenFile(kind_of_socket(its_family, its_type), O_RDWR | (flags & SOCK_NONBLOCK)),
      family(its_family),
      type(its_type),
      local(SocketAddress::any(its_family)) {
  network().sockets.push_back(this);
}

// ---- Addresses ----

bool Socket::covers(const SocketAddress& address) const {
  if (!local.is_any()) return local.host == address.host;
  return local.is_ipv4() == address.is_ipv4() ||
         (!local.is_ipv4() && option<int>(IPPROTO_IPV6, IPV6_V6ONLY) == 0);
}

bool Socket::keeps_from_binding(const Socket& other, const SocketAddress& address) const {
  if (!is_bound_ || is_local() || type != other.type || local.port != address.port) return false;
  const bool other_takes_both =
      !address.is_ipv4() && other.option<int>(IPPROTO_IPV6, IPV6_V6ONLY) == 0;
  const bool other_covers_ours =
      address.is_any() && (other_takes_both || local.is_ipv4() == address.is_ipv4());
  if (!covers(address) && !other_covers_ours) return false;
  const auto both = [&](int name) {
    return option<int>(SOL_SOCKET, name) != 0 && other.option<int>(SOL_SOCKET, name) != 0;
  };
  return !both(SO_REUSEPORT) && (is_listening || !both(SO_REUSEADDR));
}

long Socket::bind_to_port(SocketAddress address) {
  const auto& sockets = network().sockets;
  const auto is_taken = [&] {
    return std::ranges::any_of(
        sockets, [&](const Socket* one) { return one->keeps_from_binding(*this, address); });
  };
  if (address.port != 0 && is_taken()) return -EADDRINUSE;
  for (std::size_t tries = 0; address.port == 0; ++tries) {
    if (tries > UINT16_MAX) return -EADDRINUSE;
    std::uint16_t& last = network().last_port;
    last = last == UINT16_MAX ? first_free_port : last + 1;
    if (std::ranges::none_of(sockets, [&](const Socket* one) { return one->local.port == last; }))
      address.port = last;
  }
  local = address;
  is_bound_ = true;
  return 0;
}

long Socket::bind(SocketAddress address) {
  if (!is_local() && !address.is_any() && !address.is_loopback()) return -EADDRNOTAVAIL;
  if (is_bound_) return -EINVAL;
  if (!is_local()) return bind_to_port(address);
  if (address.path.empty()) address.path = '\0' + std::to_string(++network().last_port);
  if (address.path.starts_with('\0')) {
    if (std::ranges::any_of(network().sockets, [&](const Socket* one) {
          return one->is_bound_ && one->type == type && one->local.path == address.path;
        }))
      return -EADDRINUSE;
  } else {
    const Found found = find_path(AT_FDCWD, address.path.c_str(), /*follows_link=*/false);
    const long result = add_node(found, S_IFSOCK | ACCESSPERMS);
    if (result < 0) return result == -EEXIST ? -EADDRINUSE : result;
    node_ = find_path(AT_FDCWD, address.path.c_str(), /*follows_link=*/false).node;
  }
  local = address;
  is_bound_ = true;
  return 0;
}

Socket* Socket::find(const SocketAddress& address, long& why_not) const {
  why_not = -ECONNREFUSED;
  const void* node = nullptr;
  if (is_local() && !address.path.starts_with('\0')) {
    const Found found = find_path(AT_FDCWD, address.path.c_str(), /*follows_link=*/true);
    if (found.node == nullptr) return why_not = found.error != 0 ? found.error : -ENOENT, nullptr;
    node = found.node;
  }
  std::vector<Socket*> takers;
  for (Socket* one : network().sockets) {
    if (!one->is_bound_ || one->is_local() != is_local()) continue;
    const bool is_there = !is_local() ? one->local.port == address.port && one->covers(address)
                          : node != nullptr ? one->node_ == node
                                            : one->local.path == address.path;
    if (is_there && node != nullptr && one->type != type) why_not = -EPROTOTYPE;
    if (is_there && one->type == type && one->is_listening == has_connections())
      takers.push_back(one);
  }
  // An exact address comes before a wildcard. Among equals, as with SO_REUSEPORT, any may get it.
  if (!std::ranges::all_of(takers, [](const Socket* one) { return one->local.is_any(); }))
    std::erase_if(takers, [](const Socket* one) { return one->local.is_any(); });
  return takers.empty() ? nullptr : takers[scheduler().pick(takers.size())];
}

// ---- Connections ----

long Socket::listen() {
  if (!has_connections()) return -EOPNOTSUPP;
  if (remote || was_refused_ || (is_local() && !is_bound_)) return -EINVAL;
  if (const long failure = is_bound_ ? 0 : bind_to_port(local)) return failure;
  for (const Socket* one : network().sockets) {
    if (one != this && one->is_listening && one->keeps_from_binding(*this, local))
      return -EADDRINUSE;
  }
  is_listening = true;
  input_has_ended_ = output_has_ended_ = false;
  return 0;
}

void Socket::pair_with(Socket& other) {
  peer_ = &other;
  other.peer_ = this;
  remote = other.local;
  other.remote = local;
}

long Socket::connect(SocketAddress address) {
  if (std::exchange(was_refused_, false)) {
    input_has_ended_ = output_has_ended_ = false;
    return error != 0 ? -std::exchange(error, 0) : -ECONNABORTED;
  }
  if (has_connections() && (remote || is_listening)) {
    if (std::exchange(is_connecting, false)) return 0;
    return is_listening && is_local() ? -EINVAL : -EISCONN;
  }
  if (!is_local() && address.is_any()) address = address.on_loopback();
  if (!is_local() && !address.is_loopback()) return -ENETUNREACH;
  long why_not = 0;
  Socket* taker = find(address, why_not);
  if (taker == nullptr && has_connections() && !is_local() && (status_flags & O_NONBLOCK) != 0) {
    // The refusal comes as an answer, which such a call does not wait for.
    error = ECONNREFUSED;
    was_refused_ = output_has_ended_ = true;
    end_input();
    return -EINPROGRESS;
  }
  if (taker == nullptr && (has_connections() || is_local())) return why_not;
  if (!is_local() && local.is_any()) local.host = address.on_loopback().host;
  if (const long failure = is_bound_ || is_local() ? 0 : bind_to_port(local)) return failure;
  if (!has_connections()) {
    remote = address;
    peer_ = is_local() ? taker : nullptr;
    return 0;
  }
  if (is_local() && taker->input_has_ended_) return -ECONNREFUSED;
  auto& accepted = make_file<Socket>(taker->family, type, 0);
  accepted.local = is_local() ? taker->local : address;
  accepted.is_bound_ = !is_local();
  accepted.options = taker->options;
  accepted.references = 1;
  pair_with(accepted);
  input_has_ended_ = output_has_ended_ = false;
  release(accepted.connected_);
  taker->arrivals_.push_back(&accepted);
  taker->announce(POLLIN);
  announce(POLLOUT);
  is_connecting = !is_local() && (status_flags & O_NONBLOCK) != 0;
  return is_connecting ? -EINPROGRESS : 0;
}

Socket* Socket::accept() {
  if (arrivals_.empty()) return nullptr;
  Socket* accepted = arrivals_.front();
  arrivals_.pop_front();
  acquire(accepted->connected_);
  announce(0);
  return accepted;
}

void Socket::end_input() {
  input_has_ended_ = true;
  inbox_.end();
  announce(POLLHUP);
}

void Socket::lose_connection(int cause) {
  if (is_dead_) return;
  // Linux reports a reset that follows an orderly end as a broken pipe.
  error = peer_has_ended_output_ && cause == ECONNRESET ? EPIPE : cause;
  is_dead_ = output_has_ended_ = true;
  end_input();
}

long Socket::shut_down(int how) {
  if (how < SHUT_RD || how > SHUT_RDWR) return -EINVAL;
  if (is_listening && !is_local()) {
    if (how == SHUT_WR) return 0;
    is_listening = false;
    for (Socket* waiting : std::exchange(arrivals_, {})) {
      if (waiting->peer_ != nullptr) waiting->peer_->lose_connection(ECONNRESET);
      drop_reference(*waiting);
    }
    announce(POLLHUP);
    return 0;
  }
  const bool is_connected = is_local() || (remote && !is_dead_);
  if (how != SHUT_WR) end_input();
  if (how != SHUT_RD) output_has_ended_ = true;
  announce(POLLHUP);
  if (peer_ == nullptr || !has_connections()) {
    is_dead_ = is_dead_ || (peer_has_ended_output_ && output_has_ended_ && !is_local());
    return is_connected ? 0 : -ENOTCONN;
  }
  if (how != SHUT_WR && is_local()) {
    peer_->output_has_ended_ = true;
    peer_->announce(POLLHUP);
  }
  if (how != SHUT_RD && !is_dead_) {
    if (!std::exchange(peer_->peer_has_ended_output_, true) || is_local()) peer_->end_input();
    if (!is_local() && peer_has_ended_output_) is_dead_ = peer_->is_dead_ = true;
  }
  return is_connected ? 0 : -ENOTCONN;
}

void Socket::close() {
  if (is_listening) shut_down(SHUT_RD);
  for (Socket* waiting : std::exchange(arrivals_, {})) {
    if (waiting->peer_ != nullptr) waiting->peer_->error = ECONNRESET;
    drop_reference(*waiting);
  }
  if (peer_ != nullptr && has_connections()) {
    const auto lingering = option<linger>(SOL_SOCKET, SO_LINGER);
    const bool resets =
        inbox_.size() != 0 || (!is_local() && lingering.l_onoff != 0 && lingering.l_linger == 0);
    if (resets && is_local()) peer_->error = ECONNRESET;
    resets && !is_local() ? peer_->lose_connection(ECONNRESET) : void(shut_down(SHUT_RDWR));
  }
  std::erase(network().sockets, this);
  for (Socket* one : network().sockets) {
    if (one->peer_ != this) continue;
    one->peer_ = nullptr;
    one->announce(one->has_connections() ? 0 : POLLOUT);
  }
}

// ---- Data ----

std::size_t Socket::buffer_size(int name) const {
  // Linux doubles what it is given, up to its usual size.
  const auto given = static_cast<std::size_t>(option<unsigned>(SOL_SOCKET, name));
  return given == 0 ? local_capacity
                    : std::max<std::size_t>(2 * std::min(given, local_capacity),
                                            name == SO_SNDBUF ? 4608 : 2304);
}

std::size_t Socket::capacity() const {
  if (!has_connections() || peer_ == nullptr) return local_capacity;
  if (is_local()) return peer_->buffer_size(SO_SNDBUF);
  // Only a buffer whose size was not set grows by itself.
  return peer_->options.contains({SOL_SOCKET, SO_SNDBUF})
             ? peer_->buffer_size(SO_SNDBUF) + buffer_size(SO_RCVBUF)
             : tcp_capacity;
}

std::size_t Socket::room() const {
  // What Linux keeps beside each write counts too. TCP joins small writes.
  constexpr std::size_t cost_of_write = 767;
  const bool joins_writes = !is_local() && has_connections();
  const std::size_t used = inbox_.size() + (joins_writes ? 0 : cost_of_write * inbox_.writes());
  return capacity() - std::min(capacity(), used);
}

bool Socket::is_nearly_full() const { return room() < std::min(capacity(), local_capacity) / 4; }

void Socket::reset_at_random() {
  if (is_local() || peer_ == nullptr || is_dead_ || !happens(Fault::reset)) return;
  lose_connection(ECONNRESET);
  peer_->lose_connection(ECONNRESET);
}

long Socket::read(Transfer& transfer) {
  if ((transfer.flags & (MSG_OOB | MSG_ERRQUEUE)) != 0)
    refuse("urgent data, or a socket's queue of errors,");
  if (was_refused_) return -std::exchange(error, 0);
  if (has_connections() && !remote) return is_local() && is_stream() ? -EINVAL : -ENOTCONN;
  reset_at_random();
  const bool reports_error_first = !is_stream();
  const bool reports_error = error != 0 && (is_local() || !peer_has_ended_output_);
  if (reports_error && (reports_error_first || inbox_.is_empty())) return -std::exchange(error, 0);
  if (inbox_.is_empty()) {
    const bool would_wait =
        (status_flags & O_NONBLOCK) == 0 && (transfer.flags & MSG_DONTWAIT) == 0;
    if (!input_has_ended_ || (!has_connections() && !would_wait)) return -EAGAIN;
    inbox_.acquire_next();
    return 0;
  }
  const bool was_full = is_nearly_full();
  const std::size_t length = inbox_.get(transfer, is_stream());
  if (is_stream() && !is_local()) transfer.address.clear();
  if ((transfer.flags & MSG_PEEK) == 0) {
    const bool tells_writer = was_full || is_local();
    (peer_ != nullptr ? peer_ : this)->announce(tells_writer && peer_ != nullptr ? POLLOUT : 0);
  }
  return static_cast<long>((transfer.flags & MSG_TRUNC) != 0 ? length : transfer.done);
}

long Socket::fail_to_write(const Transfer& transfer) {
  const bool raises = is_stream() && (transfer.flags & MSG_NOSIGNAL) == 0 && transfer.done == 0;
  const int cause = error != 0 && !is_local() ? std::exchange(error, 0) : EPIPE;
  if (raises && cause == EPIPE) raise_here(SIGPIPE);
  return -cause;
}

long Socket::send_datagram(Transfer& transfer) {
  SocketAddress to = remote.value_or(SocketAddress());
  if (const long failure = transfer.address.empty() ? 0 : to.parse(family, transfer.address))
    return failure;
  if (to.family == AF_UNSPEC) return is_local() ? -ENOTCONN : -EDESTADDRREQ;
  if (transfer.left() > (is_local() ? local_capacity : longest_udp_message)) return -EMSGSIZE;
  if (!is_local() && to.is_any()) to = to.on_loopback();
  if (!is_local() && !to.is_loopback()) return -ENETUNREACH;
  if (const long failure = is_bound_ || is_local() ? 0 : bind_to_port(local)) return failure;
  if (error != 0) return -std::exchange(error, 0);
  if (output_has_ended_) return -EPIPE;
  long why_not = -ECONNREFUSED;
  Socket* taker = is_local() && transfer.address.empty() ? peer_ : find(to, why_not);
  if (is_local() && taker == nullptr && transfer.address.empty()) remote.reset();
  if (is_local() && taker == nullptr) return why_not;
  if (is_local() && taker->input_has_ended_) return -EPIPE;
  if (is_local() && taker->room() < transfer.left()) return -EAGAIN;
  SocketAddress from = local;
  if (!is_local() && from.is_any()) from.host = to.on_loopback().host;
  if (taker != nullptr && !is_local() && taker->remote &&
      (taker->remote->port != from.port || taker->remote->host != from.host))
    taker = nullptr;
  std::string message = transfer.take(SIZE_MAX);
  if (taker == nullptr && remote) {
    error = ECONNREFUSED;
    announce(POLLERR);
  } else if (taker != nullptr && taker->room() >= message.size()) {
    taker->inbox_.put(std::move(message),
                      is_local() && !is_bound_ ? "" : from.bytes(taker->family));
    taker->announce(POLLIN);
  }
  return 0;
}

long Socket::write(Transfer& transfer) {
  if ((transfer.flags & MSG_OOB) != 0) refuse("urgent data");
  if (!has_connections()) return send_datagram(transfer);
  if (!remote && is_local()) return -ENOTCONN;
  reset_at_random();
  if (type == SOCK_SEQPACKET && error != 0) return -std::exchange(error, 0);
  if (!remote || output_has_ended_) return fail_to_write(transfer);
  if (transfer.left() == 0 && is_stream()) return 0;
  // A TCP sender learns only from the answer to its data that nobody will read it.
  if (peer_ == nullptr || (peer_->input_has_ended_ && peer_->output_has_ended_ && !is_local())) {
    transfer.take(tcp_capacity);
    if (peer_ != nullptr) peer_->lose_connection(ECONNRESET);
    lose_connection(ECONNRESET);
    return 1;
  }
  if (!is_stream() && transfer.left() > local_capacity) return -EMSGSIZE;
  if (peer_->room() < (is_stream() ? 1 : transfer.left())) return -EAGAIN;
  peer_->inbox_.put(transfer.take(peer_->room()), is_bound_ ? local.bytes(peer_->family) : "");
  peer_->announce(POLLIN);
  return transfer.done != 0 ? 1 : 0;
}

Instant Socket::deadline(bool to_read) const {
  const auto patience = option<timeval>(SOL_SOCKET, to_read ? SO_RCVTIMEO : SO_SNDTIMEO);
  const timespec length{patience.tv_sec, patience.tv_usec * 1000};
  return deadline_after(timerisset(&patience) ? &length : nullptr);
}

unsigned Socket::events() const {
  unsigned events = error != 0 ? POLLERR : 0;
  if (!inbox_.is_empty() || !arrivals_.empty()) events |= POLLIN;
  if (input_has_ended_) events |= POLLIN | POLLRDHUP;
  if (input_has_ended_ && output_has_ended_) events |= POLLHUP;
  if (is_listening) return events;
  if (has_connections() && !remote) events |= POLLHUP;
  if (peer_ == nullptr || output_has_ended_ || !peer_->is_nearly_full()) events |= POLLOUT;
  return events;
}

void Socket::acquire_readiness() {
  arrivals_.empty() ? inbox_.acquire_next() : acquire(arrivals_.front()->connected_);
}

long Socket::readable_bytes() const {
  if (is_listening) return -EINVAL;
  return static_cast<long>(has_connections() ? inbox_.size() : inbox_.size_of_next());
}

}  // namespace lockstep::explore
