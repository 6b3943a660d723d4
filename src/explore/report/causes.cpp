#include "explore/report/causes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace lockstep::explore {
namespace {

class Ranking {
 public:
  explicit Ranking(const Story& story) : steps_(story.steps), ranks(steps_.size()) {
    for (std::size_t i = 0; i < steps_.size(); ++i) alike_[likeness(steps_[i])].push_back(i);
    // What happens seldom tells more than what happens all the time.
    for (const auto& [likeness, indexes] : alike_) {
      for (const std::size_t i : indexes)
        ranks[i] = 3 + static_cast<unsigned>(std::bit_width(indexes.size() * steps_[i].times));
    }
    add_switches();
    for (const auto& [thread, wait] : story.waits) raise_steps_like(wait, 1);
    for (const auto& [thread, last] : story.last_of_thread) raise(last, 1);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].is_stale) raise_with_its_like(i, 1);
      if (steps_[i].is_culprit) add_culprit(i);
      if (steps_[i].is_fault || steps_[i].is_call_of_test) ranks[i] = 0;
    }
    if (const auto link = weak_link(story)) ranks[link->from] = ranks[link->to] = 0;
  }

 private:
  using Likeness = std::tuple<const volatile void*, std::uint32_t, std::string>;
  static Likeness likeness(const Step& step) {
    // The starts of many threads, and their joins, are alike.
    return {step.thing.address, step.thing.life,
            step.thing.address == nullptr ? step.text.substr(0, step.text.find(' ')) : ""};
  }

  void raise(std::size_t index, unsigned rank) { ranks[index] = std::min(ranks[index], rank); }

  void raise_steps_like(const Step& step, unsigned rank) {
    const auto found = alike_.find(likeness(step));
    if (found == alike_.end() || step.thing.address == nullptr) return;
    const std::span<const std::size_t> all = found->second;
    for (const std::size_t i : all.size() <= 16 ? all : all.last(4)) raise(i, rank);
  }

  void raise_with_its_like(std::size_t index, unsigned rank) {
    raise(index, rank);
    // The last step of a thread that is joined is no cause of anything.
    if (steps_[index].cause != no_step && steps_[index].thing.address != nullptr)
      raise(steps_[index].cause, rank);
    raise_steps_like(steps_[index], rank);
  }

  /// A thread fails for what it has lately read.
  void add_culprit(std::size_t index) {
    ranks[index] = 0;
    std::size_t left = 4;
    for (std::size_t i = index; i-- > 0 && left > 0;) {
      if (steps_[i].thread != steps_[index].thread) continue;
      raise_with_its_like(i, 1);
      --left;
    }
  }

  /// Shrinking has left the switches that the failure needs. A long run also has some for fairness,
  /// in the middle of routine steps.
  void add_switches() {
    for (std::size_t i = 1; i < steps_.size(); ++i) {
      if (steps_[i].thread == steps_[i - 1].thread) continue;
      for (const std::size_t edge : {i - 1, i}) {
        if (ranks[edge] < rank_of_routine) raise_with_its_like(edge, 2);
      }
    }
    // A thread that is stopped between two steps on one thing, while another changes it.
    std::map<ThreadId, std::size_t> previous;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const auto [last, is_first] = previous.try_emplace(steps_[i].thread, i);
      const std::size_t before = std::exchange(last->second, i);
      if (!is_first && steps_[i - 1].thread != steps_[i].thread &&
          steps_[before].text.starts_with("load") && steps_[i].text.starts_with("store") &&
          steps_[before].thing.address == steps_[i].thing.address) {
        raise(before, 2);
        raise(i, 2);
      }
    }
  }

  const std::vector<Step>& steps_;
  std::map<Likeness, std::vector<std::size_t>> alike_;

 public:
  std::vector<unsigned> ranks;
};

}  // namespace

std::optional<WeakLink> weak_link(const Story& story) {
  const auto& steps = story.steps;
  const auto earlier = std::ranges::find_if(steps, &Step::is_culprit);
  if (earlier == steps.end() || &*earlier == &steps.back() || !steps.back().is_culprit)
    return std::nullopt;
  // For each step that the earlier access leads to, the latest such step of another thread whose
  // effect its own thread had seen by then.
  std::map<ThreadId, std::optional<WeakLink>> reached{{earlier->thread, std::nullopt}};
  std::map<std::size_t, std::optional<WeakLink>> weakest_to;
  for (auto i = static_cast<std::size_t>(earlier - steps.begin()); i < steps.size(); ++i) {
    const Step& step = steps[i];
    const auto seen = weakest_to.find(step.cause);
    if (seen != weakest_to.end() && steps[step.cause].thread != step.thread) {
      const bool loses_order = steps[step.cause].follows_suspect && !step.follows_suspect;
      if (loses_order || seen->second || !reached.contains(step.thread))
        reached[step.thread] = loses_order ? WeakLink{step.cause, i} : seen->second;
    }
    const auto own = reached.find(step.thread);
    if (own == reached.end()) continue;
    weakest_to[i] = step.follows_suspect ? std::nullopt : own->second;
    if (step.other) reached[*step.other] = weakest_to[i];
  }
  const auto later = reached.find(steps.back().thread);
  return later != reached.end() ? later->second : std::nullopt;
}

std::vector<unsigned> rank_steps(const Story& story) { return Ranking(story).ranks; }

Story tell_with_stacks(const std::function<void(Story&)>& tell) {
  Story first;
  tell(first);
  constexpr std::size_t most_stacks = 4000;
  const std::vector<unsigned> ranks = rank_steps(first);
  std::vector<std::size_t> order(ranks.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return ranks[i]; });
  order.resize(std::min(order.size(), most_stacks));
  std::set<std::size_t> wanted;
  bool lacks_one = false;
  const auto want = [&](const Step& step) {
    wanted.insert(step.moment);
    lacks_one = lacks_one || step.stack.empty();
  };
  for (const std::size_t i : order) want(first.steps[i]);
  for (const auto& [thread, wait] : first.waits) want(wait);
  std::set<std::uint32_t> lives;
  for (const Step& step : first.steps) {
    if (step.is_culprit && step.thing.life != 0) lives.insert(step.thing.life);
  }
  if (!lacks_one && lives.empty()) return first;
  first = {.moments_with_stacks = lacks_one ? std::optional(std::move(wanted)) : std::nullopt,
           .lives_with_stacks = std::move(lives)};
  tell(first);
  return first;
}

}  // namespace lockstep::explore
