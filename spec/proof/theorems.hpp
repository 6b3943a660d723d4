// What is proved of the table, for any number of threads and any sizes.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "spec/proof/places.hpp"

namespace lockstep::proof {

enum class Theorem : std::uint8_t {
  bounded,
  monotone,
  quiet_end,
  one_fate,
  no_stranding,
  terminated_at_rest,
  comes_to_rest,
  follows_model,
};

struct TheoremInfo {
  Theorem theorem;
  std::string_view promise;
  std::string_view result;
};

inline constexpr std::array<TheoremInfo, 8> theorems{{
    {Theorem::bounded, "bounded", "proved"},
    {Theorem::monotone, "monotone", "proved"},
    {Theorem::quiet_end, "quiet-end", "proved"},
    {Theorem::one_fate, "one-fate", "proved"},
    {Theorem::no_stranding, "no-stranding", "proved"},
    {Theorem::terminated_at_rest, "terminates", "proved: shut down and at rest is TERMINATED"},
    {Theorem::comes_to_rest, "terminates", "proved: a measure falls after shutdown"},
    {Theorem::follows_model, "(the model)", "proved: each step is its transition, or nothing"},
}};

struct Refutation {
  std::string claim;  ///< The invariant or conclusion that failed, in words.
  std::string state;
};

class Prover {
 public:
  explicit Prover(const table::Table& algorithm) : places_(algorithm) {}

  /// Nothing if the theorem is proved.
  std::optional<Refutation> refute(Theorem theorem);
  [[nodiscard]] const Places& places() const { return places_; }

 private:
  Places places_;
  std::map<std::string_view, std::optional<Refutation>> lemmas_;  ///< Each is checked once.
};

/// Nothing if, after a shutdown, every step but a new call lowers a measure that cannot go below 0.
std::optional<std::string> refute_measure(Places& places);

}  // namespace lockstep::proof
