#include "explore/search/sampled_run.hpp"

#include <algorithm>
#include <list>
#include <optional>

#include "explore/execution/system_calls.hpp"
#include "explore/memory/heap.hpp"
#include "explore/search/prefix.hpp"

namespace lockstep::explore {
namespace {

struct KnownPrefix {
  EarlyPicks picks;  ///< As at its start until it is copied, and then as at its end.
  Prefix prefix{};
};

/// Those of one search, for as long as its runs have the same conditions.
struct Prefixes {
  Options options;
  std::size_t most_steps = 0;
  std::list<KnownPrefix> copied;
  std::list<KnownPrefix> found;  ///< At most one, which the next run copies.
  std::size_t runs = 0;
  /// Each costs part of a run, so a program that spoils its copies must not get ever more.
  std::size_t copies_left = 4;
};

Prefixes& prefixes() {
  static auto* const known = new Prefixes();
  return *known;
}

void forget_copies() {
  forget_latest_run();
  prefixes().copied.clear();
  forget_heaps_of_prefixes();
}

/// Forgets those that no longer hold.
void bring_up_to_date(const Conditions& conditions) {
  Prefixes& known = prefixes();
  known.options.passed_over = conditions.options->passed_over;
  known.options.keeps_date = conditions.options->keeps_date;
  if (known.options != *conditions.options || known.most_steps != conditions.most_steps) {
    forget_prefixes();
    known.options = *conditions.options;
    known.most_steps = conditions.most_steps;
  }
  forget_latest_run();
  const auto is_current = [](const KnownPrefix& one) { return one.prefix.is_current(); };
  if (has_block_outlived_its_prefix() || !std::ranges::all_of(known.copied, is_current))
    forget_copies();
}

}  // namespace

void forget_prefixes() {
  forget_copies();
  prefixes() = {};
}

EarlyPicks::EarlyPicks(std::uint64_t seed)
    : random_(kernel::scramble(~seed)),
      odds_(1 + random_.below(2)),
      has_seldom_(random_.one_in(16)) {}

std::size_t EarlyPicks::pick(std::size_t options) {
  const std::size_t picked = random_.one_in(odds_) ? random_.below(options) : 0;
  if (count_ < made_.size()) made_[count_] = {options, picked, seldom_count_};
  ++count_;
  return picked;
}

std::size_t EarlyPicks::pick_seldom() {
  ++seldom_count_;
  return has_seldom_ && random_.one_in(4 * odds_) ? 1 : 0;
}

bool EarlyPicks::follow(const EarlyPicks& other) {
  EarlyPicks tried = *this;
  const auto has_no_seldom_until = [&](std::size_t count) {
    while (has_seldom_ && tried.seldom_count_ < count) {
      if (tried.pick_seldom() != 0) return false;
    }
    return true;
  };
  const auto is_same = [&](const Pick& made) {
    return has_no_seldom_until(made.seldom_count) && tried.pick(made.options) == made.picked;
  };
  if (!std::ranges::all_of(std::span(other.made_).first(other.count_), is_same) ||
      !has_no_seldom_until(other.seldom_count_))
    return false;
  *this = tried;
  return true;
}

SampledRun::SampledRun(std::unique_ptr<kernel::Strategy> sampler, std::uint64_t seed)
    : sampler_(std::move(sampler)), early_(seed) {
  clock = sampler_->clock;
  reads_places = sampler_->reads_places;
  reads_state = sampler_->reads_state;
}

std::size_t SampledRun::next(const kernel::Choice& choice) {
  if (execution.threads > 1) return sampler_->next(choice);
  if (choice.moves.size() == 1) return 0;
  if (execution.prefix != nullptr) execution.prefix->rule_out_later_ends();
  return sampler_->next(choice);
}

std::size_t SampledRun::pick(std::size_t options) {
  if (execution.threads > 1) return sampler_->pick(options);
  const std::size_t picked = early_.pick(options);
  if (execution.prefix != nullptr && !early_.are_usual()) execution.prefix->rule_out_later_ends();
  return picked;
}

std::size_t SampledRun::pick_seldom() {
  return execution.threads > 1 ? sampler_->pick_seldom() : early_.pick_seldom();
}

std::size_t SampledRun::pick_among_many(std::size_t options) {
  return execution.threads > 1 ? sampler_->pick_among_many(options) : pick(options);
}

/// Runs the prefix that an earlier run has found, with that run's picks. The sampler is not asked.
bool SampledRun::copy_prefix(const MainCall& entry, Conditions conditions) {
  KnownPrefix& found = prefixes().found.front();
  if (!found.prefix.prepare_to_copy()) return false;
  conditions.prefix = &found.prefix;
  std::swap(early_, found.picks);
  run_program(entry, *this, conditions);
  std::swap(early_, found.picks);
  return found.prefix.trim_copy();
}

kernel::Outcome SampledRun::run(const MainCall& entry, Conditions conditions,
                                bool may_skip_prefix) {
  if (!may_skip_prefix || !sees_system_calls()) return run_program(entry, *this, conditions);
  Prefixes& known = prefixes();
  bring_up_to_date(conditions);
  if (!known.found.empty()) {
    --known.copies_left;
    if (copy_prefix(entry, conditions)) known.copied.splice(known.copied.end(), known.found);
    known.found.clear();
    bring_up_to_date(conditions);
  }
  const auto same = std::ranges::find_if(
      known.copied, [this](const KnownPrefix& one) { return early_.follow(one.picks); });
  // A search of only a few runs would gain nothing.
  constexpr std::size_t least_runs = 2;
  if (same != known.copied.end()) {
    conditions.prefix = &same->prefix;
  } else if (++known.runs > least_runs && known.copies_left != 0 && early_.are_usual()) {
    conditions.prefix = &known.found.emplace_back(early_).prefix;
  }
  return run_program(entry, *this, conditions);
}

}  // namespace lockstep::explore
