// What earlier runs have told the strategy `pairs`.
#pragma once

#include <cstdint>
#include <vector>

#include "../number_set.hpp"

namespace lockstep::detail::kernel {

/// The places in the code of a write, and of a read that gets its value. Place 0 wrote the first.
struct Pair {
  std::uint32_t write;
  std::uint32_t read;

  [[nodiscard]] std::uint64_t key() const { return (std::uint64_t{write} << 32U) + read; }
  bool operator==(const Pair&) const = default;
};

struct Demand {
  Pair pair;
  bool is_wanted;  ///< Otherwise it is forbidden.
};

/// What one run adds to the corpus.
struct PairNotes {
  std::vector<Demand> demands{};
  std::vector<Pair> possible{};  ///< The two were on one object.
  std::vector<Pair> seen{};

  template <class Archive>
  void transfer(Archive& archive) {
    archive(demands);
    archive(possible);
    archive(seen);
  }
};

struct PairCorpus {
  std::vector<Pair> possible;
  NumberSet keys_of_possible, keys_of_seen;
  /// The demands of each run that saw a new pair.
  std::vector<std::vector<Demand>> fruitful{{}};

  void add(const PairNotes& notes) {
    for (const Pair pair : notes.possible) {
      if (keys_of_possible.insert(pair.key())) possible.push_back(pair);
    }
    const std::size_t before = keys_of_seen.size();
    for (const Pair pair : notes.seen) keys_of_seen.insert(pair.key());
    if (keys_of_seen.size() > before) fruitful.push_back(notes.demands);
  }
};

}  // namespace lockstep::detail::kernel
