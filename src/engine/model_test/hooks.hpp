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
    shrink,    ///< Offer those that are one edit simpler than `numbers`.
  };
  Is is = Is::skip;
  Numbers numbers{};
};

struct Hooks {
  /// Call once for each model test, with the number of scenarios that it asks for.
  Request (*begin)(std::size_t scenarios);
  void (*offer)(Numbers scenario);
  /// These two end the run. A report's first line is its message.
  void (*end_offers)();
  void (*fail)(const char* report);
  /// While it is off, and no other thread lives, an atomic is no step.
  void (*set_scheduling)(bool is_on);
  /// A step, at which a call begins or ends. It returns the time.
  std::uint32_t (*mark)(bool is_end);
  /// In the run that is shown, adds a row. `text` is called outside the program, and takes no step.
  void (*show)(std::string (*text)(const void* call, bool is_end), const void* call, bool is_end);
};

}  // namespace lockstep::detail::model_test

/// Only `explore` defines it. Null if the program runs natively.
extern "C" [[gnu::weak]] const lockstep::detail::model_test::Hooks* lockstep_detail_model_hooks();
