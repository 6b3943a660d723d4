#include "explore/host/real_call.hpp"

#include <map>

namespace lockstep::explore {

std::string Call::name() const {
  static const auto* const names = new std::map<long, std::string>{
#include "system_call_names.inc"
  };
  const auto found = names->find(number);
  return found != names->end() ? found->second : "system call " + std::to_string(number);
}

}  // namespace lockstep::explore
