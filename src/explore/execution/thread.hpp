// One of the program's threads, and what it takes steps on.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/kernel/scheduler.hpp"
#include "explore/execution/view.hpp"
#include "explore/host/mode.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::explore {

using kernel::Instant;
using kernel::Op;
using kernel::ThreadId;

inline kernel::Scheduler& scheduler() { return kernel::Scheduler::current(); }

/// Anything of the program's that threads take steps on.
struct Object {
  struct Reads {
    std::uint32_t stretch = 0;
    std::uint32_t count = 0;
  };
  static constexpr ThreadId nobody = ~ThreadId{0};

  kernel::Cell cell;
  ThreadId last_user = nobody;
  std::vector<Reads> reads;  ///< By thread.

  void reset() {
    if (cell.owner) scheduler().set_owner(cell, std::nullopt);
    cell.history = 0;
    last_user = nobody;
  }
};

struct Destructor {
  void (*function)(void*);
  void* object;
  const void* module = nullptr;

  void call() const {
    const InMode as_program(Mode::program);
    function(object);
  }
};

struct Cancellation {
  bool is_requested = false;
  bool is_enabled = true;
  bool is_asynchronous = false;
  bool ended_wait = false;  ///< The request, and not a notification, woke the thread.
};

struct CallFrame;
struct Process;
/// For `__builtin_setjmp`, which unlike the C library's runs none of the program's clean-up.
using JumpTarget = std::array<void*, 5>;

struct Thread {
  ThreadId id = 0;
  Process* process = nullptr;
  pid_t system_id = 0;
  std::size_t slot = 0;
  View view;
  View at_release_fence;    ///< What its relaxed stores release.
  View for_acquire_fence;   ///< What its relaxed loads have read, for a later fence to acquire.
  std::uint64_t stamp = 0;  ///< Its ID and time, as memory/shadow.hpp keeps them.
  int ignored_scopes = 0;   ///< In which annotations say not to check its accesses.

  std::uint32_t stretch = 0;  ///< Names the time since it last changed anything or slept.
  std::size_t rereads = 0;    ///< In that time.
  std::size_t changes = 0;    ///< That others could see, and readings of files and random numbers.
  bool read_clock_last = false;
  Instant last_reading{};     ///< Of a clock.
  std::uintptr_t caller = 0;  ///< Where the program last called us.

  std::uintptr_t stack_bottom = 0;
  std::size_t stack_bytes = 0;
  std::size_t stack_bytes_asked_for = 0;
  bool was_given_stack = false;      ///< It runs on one of ours all the same.
  CallFrame* frame = nullptr;        ///< Of the innermost instrumented call.
  std::uintptr_t lowest_in_use = 0;  ///< Of its stack, while it is suspended.
  std::uintptr_t lowest_shared = 0;  ///< No other thread has used its stack below this.

  std::uint64_t blocked_signals = 0;
  std::uint64_t pending_signals = 0;
  bool has_ended = false;
  bool is_killed = false;   ///< Its process is ending, so it leaves as soon as it runs.
  JumpTarget way_out{};     ///< To the kernel's own stack for it.
  bool is_programs = true;  ///< Otherwise it does work of ours.
  bool knows_own_handle = false;
  std::optional<ThreadId> joiner;
  std::size_t steps_at_last_pause = 0;

  std::string name;
  void* (*body)(void*) = nullptr;
  void* argument = nullptr;
  void* result = nullptr;
  bool is_joinable = true;
  Cancellation cancellation;
  Object end;                                    ///< For joins that may give up.
  std::vector<Destructor> destructors;           ///< Of its `thread_local` variables.
  std::uint64_t processors = ~std::uint64_t{0};  ///< A bit for each that it may run on.
  std::uint32_t futex_mask = 0;                  ///< While it sleeps on one.
};

inline std::string name_of(ThreadId thread) {
  return thread == 0 ? "main" : "thread " + std::to_string(thread);
}

}  // namespace lockstep::explore
