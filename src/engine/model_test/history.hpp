// One run of a scenario: when each call began and ended, and what it gave.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenario.hpp"

namespace lockstep::detail::model_test {

struct Record {
  std::size_t part;
  std::size_t index;  ///< Within its part.
  const Operation* operation;
  std::unique_ptr<Call> call;
  std::uint32_t began = 0;
  std::uint32_t ended = 0;
  Result result{};

  /// Such as "push(1)".
  [[nodiscard]] std::string text() const;
};

/// In the order of the scenario.
using History = std::vector<Record>;

/// Such as "returns 1", "returns" or "throws std::out_of_range".
std::string text_of(const Result& result);

/// The calls of a run that has yet to be made. Nothing if the arguments of one no longer exist.
std::optional<History> prepare(const Subject& subject, const Scenario& scenario);

/// Makes the calls on a new object. On real threads, where `hooks` is null, `seed` varies the
/// timing. It stops if an invariant is broken, and returns that one.
const Invariant* run(const Subject& subject, History& history, const Hooks* hooks,
                     std::uint64_t seed = 0);

}  // namespace lockstep::detail::model_test
