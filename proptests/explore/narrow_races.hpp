#pragma once

#include <chrono>
#include <thread>
#include <utility>

#define RACE(name) std::pair(#name, &(name))

namespace lockstep {

using namespace std::chrono_literals;

void together(const auto& first, const auto& second) {
  const std::jthread other(first);
  second();
}

void twice(const auto& action) { together(action, action); }

}  // namespace lockstep
