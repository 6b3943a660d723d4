#pragma once

#include <vector>

#include "pair_corpus.hpp"
#include "sampler.hpp"

namespace lockstep::detail::kernel {

/// Reads-from fuzzing. A run demands or forbids a few pairs of a write and a read, and favours or
/// delays steps to bring that about. Its demands are a small change to those of a run that saw a
/// new pair. `Pos` chooses among steps of equal rank.
class Pairs final : public PrioritySampler<Pairs> {
 public:
  /// What the run finds that `corpus` lacks goes to `notes`.
  Pairs(std::uint64_t seed, const PairCorpus& corpus, std::vector<PairNotes>& notes);

  std::size_t choose(const Choice& choice, std::span<const std::uint32_t> open);
  std::size_t took(const Choice& choice, std::size_t index);

 private:
  /// Of one object, with the last few distinct places that have used it.
  struct Uses {
    std::uint32_t last_write = 0;
    std::array<std::uint32_t, 8> writes{}, reads{};
    std::size_t write_places = 1;
    std::size_t read_places = 0;
  };

  void change_demands();
  Uses& uses_of(const Context& thread);
  int rank(const Context& thread, const Choice& choice);
  void note_read(Uses& uses, std::uint32_t place);
  void note_write(Uses& uses, std::uint32_t place);
  void note_possible(Pair pair);
  PairNotes& own_notes();

  const PairCorpus& corpus_;
  std::vector<PairNotes>& notes_;
  bool has_notes_ = false;
  std::vector<Demand> demands_, unmet_;
  std::vector<Uses> objects_;
  std::vector<std::uint32_t> best_;
  std::size_t steps_ = 0;
};

}  // namespace lockstep::detail::kernel
