// How a model test and the runtime of `explore` work together. The runtime starts the program anew
// for each schedule, so it keeps the scenarios, as lists of numbers that mean nothing to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace lockstep::detail::model_test {

using Numbers = std::span<const std::uint32_t>;

/// What a model test is to do in this run.
struct Request {
  enum class Is : std::uint8_t {
    skip,
    run,       ///< The scenario `numbers`.
    generate,  ///< Offer scenarios: `numbers` has the seed's two halves, the first and how many.
    list,      ///< Offer those that are written, and every small one if `numbers` has a 1.
    shrink,    ///< Offer those that are one edit simpler than `numbers`.
  };
  Is is = Is::skip;
  Numbers numbers{};
};

enum class Offer : std::uint8_t {
  usual,
  written,       ///< It deserves more schedules.
  if_run_fails,  ///< Its calls are about to be made, to generate another from what they reach.
};

struct TestSize {
  std::size_t scenarios = 0;  ///< To generate.
  std::size_t calls_in_every_scenario = 0;
};

enum class Fault : std::uint8_t { no_order, broken_invariant, cannot_run };

struct Hooks {
  /// Call once for each model test.
  Request (*begin)(TestSize size);
  void (*offer)(Numbers scenario, Offer offer);
  /// These two end the run. A report's first line is its message.
  void (*end_offers)();
  void (*fail)(Fault fault, const char* report);
  /// Switching it on forgets what code was reached.
  void (*watch_code)(bool is_on);
  /// How much was new in what the watched code has done since this was last called.
  std::size_t (*take_novelty)();
  /// While it is off, and no other thread lives, an atomic is no step.
  void (*set_scheduling)(bool is_on);
  /// A step, at which a call begins or ends. It returns the time.
  std::uint32_t (*mark)(bool is_end);
  /// In the run that is shown, adds a row. `text` is called outside the program, and takes no step.
  void (*show)(std::string (*text)(const void* call, bool is_end), const void* call, bool is_end,
               bool may_block);
};

}  // namespace lockstep::detail::model_test

/// Only `explore` defines it. Null if the program runs natively.
extern "C" [[gnu::weak]] const lockstep::detail::model_test::Hooks* lockstep_detail_model_hooks();
