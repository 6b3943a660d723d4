#include "pairs.hpp"

#include <algorithm>

#include "../scheduler.hpp"

namespace lockstep::detail::kernel {
namespace {

/// A delay that cannot succeed must end, and a long run must not fill the memory with notes.
constexpr std::size_t most_guided_steps = 4000;

/// False if it was there already.
bool remember(std::array<std::uint32_t, 8>& places, std::size_t& count, std::uint32_t place) {
  if (std::ranges::count(std::span(places).first(std::min(count, places.size())), place) != 0)
    return false;
  places[count++ % places.size()] = place;
  return true;
}

}  // namespace

Pairs::Pairs(std::uint64_t seed, const PairCorpus& corpus, std::vector<PairNotes>& notes)
    : PrioritySampler(seed),
      corpus_(corpus),
      notes_(notes),
      demands_(corpus.fruitful[random.below(corpus.fruitful.size())]) {
  reads_places = true;
  for (std::size_t left = 1 + random.below(2); left > 0 && !corpus.possible.empty(); --left)
    change_demands();
  unmet_ = demands_;
  objects_.reserve(32);
}

void Pairs::change_demands() {
  const Demand fresh{corpus_.possible[random.below(corpus_.possible.size())], !random.one_in(3)};
  if (demands_.empty() || random.below(5) < 2) return demands_.push_back(fresh);
  Demand& old = demands_[random.below(demands_.size())];
  switch (random.below(3)) {
    case 0: old = fresh; break;
    case 1: old.is_wanted = !old.is_wanted; break;
    default: old = demands_.back(), demands_.pop_back();
  }
}

Pairs::Uses& Pairs::uses_of(const Context& thread) {
  const std::uint32_t number = Scheduler::current().number_of(*thread.cell);
  if (objects_.size() <= number) objects_.resize(number + 1);
  return objects_[number];
}

int Pairs::rank(const Context& thread, const Choice& choice) {
  if (thread.cell == nullptr || thread.is_in_wait) return 0;
  const std::uint32_t last_write = uses_of(thread).last_write;
  int rank = 0;
  for (const auto& [pair, is_wanted] : unmet_) {
    const bool would_read_it = last_write == pair.write;
    const auto is_the_read = [&, read = pair.read](const Context* other) {
      return other->place == read && other->cell == thread.cell;
    };
    if (thread.place == pair.read) {
      rank += would_read_it == is_wanted ? 1 : -1;
    } else if (thread.place == pair.write && is_wanted) {
      rank += !would_read_it && std::ranges::any_of(choice.movers, is_the_read) ? 1 : 0;
    } else if (thread.place == pair.write) {
      --rank;
    } else if (thread.op != Op::load && would_read_it) {
      rank += is_wanted ? -1 : 1;  // The step would overwrite the value.
    }
  }
  return rank;
}

std::size_t Pairs::choose(const Choice& choice, std::span<const std::uint32_t> open) {
  // Demands could keep threads that retry in step with each other for ever.
  if (choice.yielded && random.one_in(8)) unmet_.clear();
  if (steps_ > most_guided_steps || unmet_.empty()) return PrioritySampler::choose(choice, open);
  int highest = std::numeric_limits<int>::min();
  for (const std::uint32_t i : open) {
    const int its_rank = rank(*choice.movers[i], choice);
    if (its_rank > highest) best_.clear();
    if (its_rank >= highest) best_.push_back(i);
    highest = std::max(highest, its_rank);
  }
  return PrioritySampler::choose(choice, best_);
}

std::size_t Pairs::took(const Choice& choice, std::size_t index) {
  redraw_those_in_conflict(choice, index, ++steps_);
  const Context& thread = *choice.movers[index];
  if (thread.cell == nullptr || thread.is_in_wait || steps_ > most_guided_steps) return index;
  // A lock is taken to read the lock before it, and not that one's unlock.
  if (thread.op == Op::update && thread.cell->owner == thread.id) return index;
  Uses& uses = uses_of(thread);
  if (thread.op == Op::load || thread.op == Op::update || thread.op == Op::lock)
    note_read(uses, thread.place);
  if (thread.op != Op::load) note_write(uses, thread.place);
  return index;
}

void Pairs::note_read(Uses& uses, std::uint32_t place) {
  const Pair pair{uses.last_write, place};
  if (!corpus_.keys_of_seen.contains(pair.key())) own_notes().seen.push_back(pair);
  std::erase_if(unmet_, [&](const Demand& one) { return one.is_wanted && one.pair == pair; });
  if (!remember(uses.reads, uses.read_places, place)) return;
  for (std::size_t i = 0; i < std::min(uses.write_places, uses.writes.size()); ++i)
    note_possible({uses.writes[i], place});
}

void Pairs::note_write(Uses& uses, std::uint32_t place) {
  uses.last_write = place;
  if (!remember(uses.writes, uses.write_places, place)) return;
  for (std::size_t i = 0; i < std::min(uses.read_places, uses.reads.size()); ++i)
    note_possible({place, uses.reads[i]});
}

void Pairs::note_possible(Pair pair) {
  if (!corpus_.keys_of_possible.contains(pair.key())) own_notes().possible.push_back(pair);
}

PairNotes& Pairs::own_notes() {
  if (!std::exchange(has_notes_, true)) notes_.push_back({demands_});
  return notes_.back();
}

}  // namespace lockstep::detail::kernel
