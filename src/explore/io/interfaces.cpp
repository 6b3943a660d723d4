#include "explore/io/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <cstdlib>

namespace lockstep::explore {
namespace {

constexpr std::array<char, 3> loopback_name{"lo"};
constexpr short loopback_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;

/// One block, since `freeifaddrs` frees just that.
struct Loopback {
  ifaddrs first{&second, name.data(), loopback_flags, as_address(v4), as_address(mask_v4),
                {},      nullptr};
  ifaddrs second{nullptr, name.data(), loopback_flags, as_address(v6), as_address(mask_v6),
                 {},      nullptr};
  std::array<char, 3> name = loopback_name;
  sockaddr_in v4{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  sockaddr_in mask_v4{AF_INET, 0, {htonl(IN_CLASSA_NET)}, {}};
  sockaddr_in6 v6{AF_INET6, 0, 0, in6addr_loopback, 0};
  sockaddr_in6 mask_v6{AF_INET6, 0, 0, {}, 0};

  Loopback() { std::ranges::fill(mask_v6.sin6_addr.s6_addr, 0xFF); }
  template <class Address>
  static sockaddr* as_address(Address& address) {
    return reinterpret_cast<sockaddr*>(&address);
  }
};

}  // namespace

long control_interface(const Call& call) {
  const auto command = call.get<unsigned>(1);
  if (command != SIOCGIFNAME && command != SIOCGIFINDEX && command != SIOCGIFFLAGS)
    refuse("this ioctl of a socket");
  ifreq& request = *call.get<ifreq*>(2);
  if (command == SIOCGIFNAME ? request.ifr_ifindex != 1
                             : request.ifr_name != std::string_view(loopback_name.data()))
    return -ENODEV;
  std::ranges::copy(loopback_name, request.ifr_name);
  command == SIOCGIFFLAGS ? void(request.ifr_flags = loopback_flags)
                          : void(request.ifr_ifindex = 1);
  return 0;
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// The C library would ask Linux through a netlink socket, which we do not have.
extern "C" {

int getifaddrs(ifaddrs** list) {
  if (mode != Mode::program) return LOCKSTEP_ORIGINAL(getifaddrs)(list);
  *list = &(new Loopback())->first;
  return 0;
}

struct if_nameindex* if_nameindex() {
  LOCKSTEP_REPLACES(if_nameindex);
  refuse("if_nameindex");
}
}
