// What became of each mutant in a sweep, and the report of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "faults/mutants/mutant.hpp"

namespace lockstep::mutants {

/// From a mutant's name to why a user cannot see it or, after "Missed:", why no check does.
using Reasons = std::map<std::string, std::string, std::less<>>;
Reasons load_reasons();

enum class Check : std::uint8_t { checker, explored_scenarios, explored_tests, real_threads };

class Score {
 public:
  Score(Mutants chosen, Reasons reasons);

  void add(Check check, const Mutants& killed);

  // Of those that are alive.
  [[nodiscard]] Mutants explained() const;
  [[nodiscard]] Mutants unexplained() const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;

 private:
  struct Counts {
    std::size_t total = 0;
    std::size_t visible = 0;  ///< All but the survivors that a user cannot see.
    std::map<Check, std::size_t> killed_by;
  };
  [[nodiscard]] Mutants alive() const;
  [[nodiscard]] Counts count(bool only_concurrent) const;

  Mutants chosen_;
  Reasons reasons_;
  std::map<int, Check> killer_;
};

}  // namespace lockstep::mutants
