// The functions through which `ThreadPoolExecutor` reaches most of its code, for separate
// compilation.
#pragma once

#include "lockstep/detail/platform/native_platform.hpp"
#include "lockstep/thread_pool_executor.hpp"

namespace lockstep::detail {
using NativeQueue = TunedQueue<NativePlatform>;
using NativeCore = PoolCore<NativePlatform, NativeQueue>;
}  // namespace lockstep::detail

/// `how` is `template`, to compile them here, or `extern template`, to leave that to another file.
// NOLINTBEGIN(bugprone-macro-parentheses): `how` is no expression
#define LOCKSTEP_ENTRY_POINTS(how)                                                         \
  namespace lockstep::detail {                                                             \
  how std::shared_ptr<NativeCore> make_core<NativePlatform, NativeQueue>(Options&&);       \
  how TaskHandle execute_or_reject(NativeCore&, Task&&, Deadline<NativePlatform>);         \
  how std::optional<TaskHandle> try_execute(NativeCore&, Task&, const WaitLimit&);         \
  how bool take_back(NativeCore&, Ticket);                                                 \
  how bool wait_idle(const std::shared_ptr<NativeCore>&, const Deadline<NativePlatform>&); \
  how void set_sizes(NativeCore&, std::optional<std::size_t>, std::optional<std::size_t>); \
  how bool prestart(NativeCore&);                                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
