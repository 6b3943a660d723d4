#include "explore/io/socket_address.hpp"

#include <netdb.h>
#include <strings.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {
namespace {

constexpr std::size_t ipv4_at = 12;
constexpr std::array<std::uint8_t, 16> any_ipv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

template <class Address>
Address address_in(std::string_view bytes) {
  Address address{};
  bytes.copy(reinterpret_cast<char*>(&address), sizeof address);
  return address;
}

template <class Address>
std::string bytes_of_address(const Address& address, std::size_t size = sizeof(Address)) {
  return {reinterpret_cast<const char*>(&address), size};
}

}  // namespace

long SocketAddress::parse(int of_family, std::string_view bytes) {
  *this = any(of_family);
  const std::size_t least = of_family == AF_UNIX   ? sizeof(sa_family_t)
                            : of_family == AF_INET ? sizeof(sockaddr_in)
                                                   : offsetof(sockaddr_in6, sin6_scope_id);
  if (bytes.size() < least || (of_family == AF_UNIX && bytes.size() > sizeof(sockaddr_un)))
    return -EINVAL;
  if (std::cmp_not_equal(address_in<sa_family_t>(bytes), of_family))
    return of_family == AF_UNIX ? -EINVAL : -EAFNOSUPPORT;
  if (family == AF_UNIX) {
    path = bytes.substr(least);
    if (!path.starts_with('\0')) path.erase(std::min(path.find('\0'), path.size()));
  } else if (family == AF_INET) {
    const auto address = address_in<sockaddr_in>(bytes);
    std::memcpy(&host[ipv4_at], &address.sin_addr, sizeof address.sin_addr);
    port = ntohs(address.sin_port);
  } else {
    const auto address = address_in<sockaddr_in6>(bytes);
    std::memcpy(host.data(), &address.sin6_addr, host.size());
    port = ntohs(address.sin6_port);
  }
  return 0;
}

std::string SocketAddress::bytes(int of_family) const {
  const auto tag = static_cast<sa_family_t>(of_family);
  if (of_family == AF_UNIX) {
    const bool is_file = !path.empty() && !path.starts_with('\0');
    return bytes_of_address(tag) + path + std::string(is_file ? 1 : 0, '\0');
  }
  if (of_family == AF_INET) {
    sockaddr_in address{tag, htons(port), {}, {}};
    std::memcpy(&address.sin_addr, &host[ipv4_at], sizeof address.sin_addr);
    return bytes_of_address(address);
  }
  sockaddr_in6 address{tag, htons(port), 0, {}, 0};
  std::memcpy(&address.sin6_addr, host.data(), host.size());
  return bytes_of_address(address);
}

SocketAddress SocketAddress::any(int family) {
  return {family, family == AF_INET ? any_ipv4 : std::array<std::uint8_t, 16>{}};
}

bool SocketAddress::is_ipv4() const {
  return std::equal(host.begin(), host.begin() + ipv4_at, any_ipv4.begin());
}
bool SocketAddress::is_any() const { return host == any_ipv4 || host == any(AF_INET6).host; }
bool SocketAddress::is_loopback() const {
  return is_ipv4() ? host[ipv4_at] == 127 : host == on_loopback().host;
}

SocketAddress SocketAddress::on_loopback() const {
  SocketAddress loopback = *this;
  loopback.host = any(is_ipv4() ? AF_INET : AF_INET6).host;
  if (is_ipv4()) loopback.host[ipv4_at] = 127;
  loopback.host.back() = 1;
  return loopback;
}

}  // namespace lockstep::explore

/// Knows `localhost`, whatever /etc/hosts says. The machine's own addresses play no part.
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** results) {
  using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own
  if (mode != Mode::program) return LOCKSTEP_ORIGINAL(getaddrinfo)(host, service, hints, results);
  addrinfo wanted = hints != nullptr ? *hints : addrinfo{};
  if (host != nullptr && (wanted.ai_flags & AI_NUMERICHOST) == 0 &&
      strcasecmp(host, "localhost") == 0)
    host = wanted.ai_family == AF_INET6 ? "::1" : "127.0.0.1";
  wanted.ai_flags &= ~AI_ADDRCONFIG;
  return LOCKSTEP_ORIGINAL(getaddrinfo)(host, service, &wanted, results);
}
