#include "explore/host/address_space.hpp"

#include <sys/mman.h>

#include <fstream>
#include <sstream>

#include "explore/host/placement.hpp"
#include "explore/host/real_call.hpp"

namespace lockstep::explore {

std::byte* map_memory(std::uintptr_t at, std::size_t bytes, bool is_usable) {
  // Not through the C library, which another sanitizer's runtime may have replaced.
  const long memory =
      real_call(SYS_mmap, at, bytes, is_usable ? PROT_READ | PROT_WRITE : PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  if (memory < 0) give_up(3, "cannot reserve address space; is there a limit on it?");
  return reinterpret_cast<std::byte*>(memory);
}

std::vector<Mapping> list_mappings() {
  std::vector<Mapping> all;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream words(line);
    Mapping& one = all.emplace_back();
    char dash = 0;
    std::string access;
    std::string ignored;
    std::string name;
    words >> std::hex >> one.start >> dash >> one.end >> access >> ignored >> ignored >> ignored >>
        name;
    one.protection = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
                     (access[2] == 'x' ? PROT_EXEC : 0);
    one.is_private_and_anonymous = access[3] == 'p' && name.empty();
    one.is_shared = access[3] == 's';
  }
  return all;
}

}  // namespace lockstep::explore
