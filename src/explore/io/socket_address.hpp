// Addresses on a machine whose only network is its own loopback.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <string>

namespace lockstep::explore {

struct SocketAddress {
  int family = AF_UNSPEC;
  std::array<std::uint8_t, 16> host{};  ///< IPv4 is kept as IPv6 maps it.
  std::uint16_t port = 0;
  std::string path{};  ///< Of a local socket. An abstract one begins with a zero.

  /// Gives 0 or an error. `bytes` is a `sockaddr`.
  long parse(int of_family, std::string_view bytes);
  /// As a `sockaddr` for a socket of that family.
  [[nodiscard]] std::string bytes(int of_family) const;

  static SocketAddress any(int family);
  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] bool is_any() const;
  [[nodiscard]] bool is_loopback() const;
  /// The usual loopback address of the same version.
  [[nodiscard]] SocketAddress on_loopback() const;
};

}  // namespace lockstep::explore
