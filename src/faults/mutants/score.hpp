// What became of each mutant in a sweep, and the report of it.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "faults/mutants/mutant.hpp"
#include "support/json.hpp"

namespace lockstep::mutants {

enum class Check : std::uint8_t {
  proof,
  checker,
  explored_scenarios,
  explored_tests,
  real_threads,
  sanitizer,
  service_tests
};
inline constexpr std::array<std::string_view, 7> check_names{
    "proof",        "checker",   "explored_scenarios", "explored_tests",
    "real_threads", "sanitizer", "service_tests"};

/// Those of survivors.txt that still exist.
Mutants listed_survivors();
Json as_json(const Mutants& mutants);

class Score {
 public:
  explicit Score(Mutants chosen) : alive(chosen), chosen_(std::move(chosen)) {}

  Mutants alive;

  void add(Check check, const Mutants& killed);
  /// Those alive that survivors.txt lacks.
  [[nodiscard]] Mutants new_survivors() const;
  /// Rewrites the lines of survivors.txt that are about the chosen mutants.
  void save_survivors();

  [[nodiscard]] std::string text() const;
  [[nodiscard]] Json json() const;

 private:
  Mutants chosen_;
  Mutants listed_ = listed_survivors();
  std::array<std::size_t, check_names.size()> kills_{};
};

}  // namespace lockstep::mutants
