// Small programs for `explore`, linked as one. `explore-subjects NAME` runs one of them, and
// `explore-subjects NAME fixed` runs it with its fix. They use nothing of Lockstep's, except to
// tell a test what a run cannot print.
#pragma once

#undef NDEBUG
#include <array>
#include <atomic>
#include <cassert>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace subjects {

using namespace std::chrono_literals;
using std::memory_order_acq_rel, std::memory_order_acquire, std::memory_order_relaxed,
    std::memory_order_release, std::memory_order_seq_cst;

/// A list, because every schedule constructs the statics anew, and a map would take most of its
/// time.
struct Program {
  Program(const char* its_name, void (*its_body)(bool fixed)) : name(its_name), body(its_body) {
    first = this;
  }

  static inline const Program* first = nullptr;
  const char* name;
  void (*body)(bool fixed);
  const Program* next = first;
};

/// Runs each on a thread of its own, and joins them.
void together(auto... bodies) { const std::array threads{std::jthread(bodies)...}; }

}  // namespace subjects

// The tests find these in the source. A BUG must fail as `kind` unless it is fixed, and a CORRECT
// program must pass.
#define CORRECT(name)                        \
  void name(bool fixed);                     \
  const Program name##_program(#name, name); \
  void name([[maybe_unused]] bool fixed)
#define BUG(name, kind) CORRECT(name)
