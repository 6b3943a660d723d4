#include "tree.hpp"

#include <algorithm>
#include <deque>
#include <memory>

#include "../exhaustive/reduced.hpp"
#include "../random.hpp"

namespace lockstep::detail::kernel {
namespace {

/// Up to so many jobs, the reduced search is dealt out in the same way, and so has one result.
constexpr std::size_t least_lanes = 16;

/// The root's one branch is the run that takes every default.
Branches root() { return {{}, {}, {{nowhere, {}}}}; }

std::size_t branches_in(const auto& all) {
  std::size_t count = 0;
  for (const Branches& branches : all) count += branches.left.size();
  return count;
}

/// Takes every second branch of the oldest run, since that has the largest ones.
Branches take_half(std::vector<Branches>& stack) {
  Branches& oldest = stack.front();
  Branches taken = oldest;
  std::size_t i = 0;
  std::erase_if(oldest.left, [&](const Branch&) { return i++ % 2 == 0; });
  i = 0;
  std::erase_if(taken.left, [&](const Branch&) { return i++ % 2 != 0; });
  if (oldest.left.empty()) stack.erase(stack.begin());
  return taken;
}

}  // namespace

// Lanes of a bounded search see each other's states only between rounds, so it has no spare ones.
Tree::Tree(const Bounds& bounds, std::size_t jobs)
    : bounds_(bounds), stacks_(bounds.preemptions ? jobs : std::max(jobs, least_lanes)) {
  stacks_.front().push_back(root());
}

std::optional<Branches> Tree::run_next(Branches& from, const Run& run, const SearchedStates& shared,
                                       SearchedStates& own, Lane& found) const {
  Path path = from.left.back().at == nowhere ? Path() : from.path_of(from.left.back());
  std::unique_ptr<Branching> strategy;
  if (bounds_.preemptions) {
    strategy = std::make_unique<Bounded>(std::move(path), bounds_, shared, own);
  } else {
    strategy = std::make_unique<Reduced>(std::move(path), bounds_);
  }
  const auto last_state = run(*strategy);
  if (!last_state) return std::nullopt;
  from.left.pop_back();
  Branching::Findings findings = strategy->finish();
  found.doubts |= findings.doubts;
  if (bounds_.preemptions) found.last_states.push_back(*last_state);
  if (!bounds_.preemptions && findings.is_execution) ++found.executions;
  return std::move(findings.branches);
}

void Tree::take_shard(const Run& run, std::uint64_t shard, std::uint64_t shards) {
  constexpr std::size_t branches_for_each = 64;
  std::deque<Branches> queue{root()};
  Lane found;
  while (!queue.empty() && branches_in(queue) < branches_for_each * shards) {
    auto more = run_next(queue.front(), run, searched_, searched_, found);
    if (!more) break;
    if (queue.front().left.empty()) queue.pop_front();
    if (!more->left.empty()) queue.push_back(std::move(*more));
  }
  if (shard != 0) found = {.doubts = found.doubts};
  for (std::uint64_t number = 0; Branches & branches : queue) {
    std::erase_if(branches.left, [&](const Branch&) { return number++ % shards != shard; });
    if (!branches.left.empty()) found.stack.push_back(std::move(branches));
  }
  collect(std::move(found));
}

std::size_t Tree::deal() {
  for (auto& idle : stacks_) {
    if (!idle.empty()) continue;
    auto& fullest = *std::ranges::max_element(stacks_, {},
                                              [](const auto& stack) { return branches_in(stack); });
    if (branches_in(fullest) > 1) idle.push_back(take_half(fullest));
  }
  const std::size_t lanes = stacks_.size();
  const std::size_t idle = std::erase_if(stacks_, [](const auto& stack) { return stack.empty(); });
  stacks_.resize(lanes);
  return lanes - idle;
}

Lane Tree::work(std::size_t lane, std::uint64_t most, const Run& run) {
  Lane found{lane, std::move(stacks_[lane])};
  SearchedStates new_states;
  SearchedStates& own = stacks_.size() == 1 ? searched_ : new_states;
  for (auto& stack = found.stack; !stack.empty() && most > 0; --most) {
    auto more = run_next(stack.back(), run, searched_, own, found);
    if (!more) break;
    if (stack.back().left.empty()) stack.pop_back();
    if (!more->left.empty()) stack.push_back(std::move(*more));
  }
  for (const auto& [hash, spare] : new_states) found.searched.push_back({hash, spare});
  return found;
}

void Tree::collect(Lane&& lane) {
  stacks_[lane.number] = std::move(lane.stack);
  executions_ += lane.executions;
  last_states_.insert(lane.last_states.begin(), lane.last_states.end());
  for (const auto& [hash, spare] : lane.searched)
    searched_[hash] = std::max(searched_[hash], spare);
  doubts_ |= lane.doubts;
}

// Each level of the tree is taken to branch as a few of its runs do, which are drawn at random from
// the branches of those of the level above.
double Tree::estimate(std::uint64_t most, const Run& run) const {
  const std::uint64_t width = std::clamp<std::uint64_t>(most / 32, 1, 256);
  Random random(most);
  SearchedStates states;
  Lane unused;
  std::vector<Branches> level;
  for (const auto& stack : stacks_) level.insert(level.end(), stack.begin(), stack.end());
  auto size_of_level = static_cast<double>(branches_in(level));
  double total = 0;
  while (branches_in(level) > 0) {
    total += size_of_level;
    std::vector<Branches> below;
    while (below.size() < width && branches_in(level) > 0) {
      std::size_t drawn = random.below(branches_in(level));
      auto from = level.begin();
      for (; drawn >= from->left.size(); ++from) drawn -= from->left.size();
      std::swap(from->left[drawn], from->left.back());
      auto more = most-- > 0 ? run_next(*from, run, searched_, states, unused) : std::nullopt;
      if (!more) return total;
      below.push_back(std::move(*more));
    }
    size_of_level *= static_cast<double>(branches_in(below)) / static_cast<double>(below.size());
    level = std::move(below);
  }
  return total;
}

}  // namespace lockstep::detail::kernel
