#include "shared_library.hpp"

lockstep::ThreadPoolExecutor* lockstep::tests::make_pool_in_library(
    std::function<void()> terminated) {
  auto* pool = new ThreadPoolExecutor({.core_pool_size = 1, .terminated = std::move(terminated)});
  pool->prestart_core_thread();
  return pool;
}
