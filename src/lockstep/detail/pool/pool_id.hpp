#pragma once

#include <atomic>
#include <cstdint>

namespace lockstep::detail {

/// Differs for every pool that the process ever makes, which an address does not. Each shared
/// library may have a counter of its own, so the counter's address is part of it.
struct PoolId {
  const void* counter = nullptr;
  std::uint64_t number = 0;
  bool operator==(const PoolId&) const = default;

  static PoolId next() {
    static std::atomic<std::uint64_t> pools{0};
    return {&pools, pools.fetch_add(1)};
  }
};

}  // namespace lockstep::detail
