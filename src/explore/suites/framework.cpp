#include "explore/suites/framework.hpp"

#include <algorithm>

#include "explore/process/modules.hpp"

namespace lockstep::explore {

const Framework* framework_of_program() {
  for (const Framework* framework : {&google_test()}) {
    if (framework->is_present()) return framework;
  }
  return nullptr;
}

bool program_has_text(std::string_view text) {
  return std::ranges::any_of(modules(), [&](const Module& module) {
    return !module.serves_only_us && !module.is_system && !module.name().starts_with("libstdc++") &&
           module.has_text(text);
  });
}

}  // namespace lockstep::explore
