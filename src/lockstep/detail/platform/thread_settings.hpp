#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "lockstep/detail/platform/native_thread.hpp"
#include "lockstep/detail/platform/processors.hpp"

#ifdef LOCKSTEP_POSIX
#include <csignal>
#endif
#ifdef __GLIBC__
#include <link.h>
#endif

namespace lockstep::detail {

/// What a pool's threads start with. A thread would otherwise inherit the processors and the signal
/// mask of whichever thread gave the pool a task, so this takes those of the thread that makes it.
class ThreadSettings {
 public:
  explicit ThreadSettings(std::size_t usable_stack = 0)
      : stack_size(usable_stack == 0 ? 0 : std::max(usable_stack, usable_stack + overhead())) {
#ifdef LOCKSTEP_POSIX
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked_);
#endif
  }

  void apply_to_this_thread() const {
    affinity_.apply_to_this_thread();
#ifdef LOCKSTEP_POSIX
    pthread_sigmask(SIG_SETMASK, &blocked_, nullptr);
#endif
  }

  std::size_t stack_size;  ///< To ask the system for, or 0 for its default.

 private:
  /// The GNU C library takes a thread's `thread_local` variables out of its stack.
  static std::size_t overhead() {
    std::size_t total = 0;
#ifdef __GLIBC__
    const auto add = [](dl_phdr_info* module, std::size_t /*size*/, void* sum) {
      for (const auto& part : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
        if (part.p_type == PT_TLS) *static_cast<std::size_t*>(sum) += part.p_memsz + part.p_align;
      }
      return 0;
    };
    dl_iterate_phdr(add, &total);
    total += 8192;  // Its own record of the thread, and its reserve for libraries loaded later.
#endif
    return total;
  }

  Affinity affinity_;
#ifdef LOCKSTEP_POSIX
  sigset_t blocked_{};
#endif
};

}  // namespace lockstep::detail
