#include "beginnings.hpp"

#include <rapidcheck.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "orders.hpp"

namespace lockstep::detail::model_test {
namespace {

class LongScenario {
 public:
  LongScenario(const Subject& subject, std::uint64_t seed, std::size_t number)
      : subject_(subject), random_(rc::Random::Key{seed, number, 1}) {}

  /// One kind of call may far outnumber the others, so that the object fills or drains.
  void draw_beginning() {
    std::vector<std::uint32_t> operations;
    for (std::uint32_t i = 0; i < subject_.operations.size(); ++i)
      operations.insert(operations.end(), one_of({1U, 1U, 3U, 12U}), i);
    size_ = one_of({12U, 100U, 100U});
    const std::uint32_t seeds = one_of({4U, 32U, 1024U, 1024U, 1024U});
    const bool may_block =
        std::ranges::any_of(subject_.operations, [](const auto& one) { return bool(one.blocks); });
    const std::unique_ptr<Held> model = may_block ? subject_.make_model() : nullptr;
    for (std::size_t tries = 0; tries < subject_.calls_before; ++tries) {
      const PlannedCall call{operations[below(operations.size())], {below(seeds), size_}};
      const Operation& operation = subject_.operations[call.operation];
      if (operation.blocks && operation.blocks(*model)) continue;
      made_.push_back(operation.call_with(call.arguments));
      if (model) made_.back()->on_model(*model);
      calls_.push_back(call);
    }
  }

  /// The index of a call, with odds by how much code it is the first to reach.
  std::optional<std::size_t> draw_novel_call(const Hooks& hooks) {
    hooks.offer(numbers_of({calls_}), Offer::if_run_fails);
    std::vector<std::size_t> novelty;
    const std::unique_ptr<Held> tested = subject_.make_tested();
    hooks.watch_code(true);
    for (const auto& call : made_) {
      call->on_tested(*tested);
      const std::size_t its = hooks.take_novelty();
      // Later calls count for more, since short scenarios have the first ones.
      novelty.push_back(std::min<std::size_t>(its, 32) *
                        (std::clamp<std::size_t>(novelty.size(), 1, 16) - 1));
    }
    hooks.watch_code(false);
    std::partial_sum(novelty.begin(), novelty.end(), novelty.begin());
    if (novelty.empty() || novelty.back() == 0) return std::nullopt;
    return std::ranges::upper_bound(novelty, below(novelty.back())) - novelty.begin();
  }

  std::optional<std::size_t> draw_any_call() {
    return calls_.empty() ? std::nullopt : std::optional<std::size_t>(below(calls_.size()));
  }

  /// One thread makes that call, and perhaps the one before it. Or it makes the last of that kind
  /// before it, which is the one that wraps a ring or fills a table.
  Scenario with_threads_at(std::size_t index) {
    const std::uint32_t kind = calls_[index].operation;
    for (std::size_t earlier = below(2) == 0 ? index : 0; earlier-- > 0;) {
      if (calls_[earlier].operation == kind) index = std::exchange(earlier, 0);
    }
    const std::size_t own = std::max(subject_.operations[calls_[index].operation].only_thread, 1U);
    const bool takes_two = index > 0 && subject_.calls > 1 && below(4) == 0 &&
                           subject_.operations[calls_[index - 1].operation].may_run_in(own);
    calls_.resize(index + 1);
    const auto first = calls_.end() - (takes_two ? 2 : 1);
    Scenario scenario;
    scenario[before].assign(calls_.begin(), first);
    // Many calls of another kind leave the object empty or full.
    const std::uint32_t other =
        (kind + 1 + below(std::max<std::size_t>(subject_.operations.size() - 1, 1))) %
        static_cast<std::uint32_t>(subject_.operations.size());
    const std::size_t room = subject_.calls_before - scenario[before].size();
    if (other != kind && below(2) == 0)
      scenario[before].insert(scenario[before].end(), std::min({index, room, std::size_t{20}}),
                              {other, calls_.front().arguments});
    scenario[own].assign(first, calls_.end());
    const std::size_t threads = std::min<std::size_t>(subject_.threads, one_of({2U, 2U, 3U}));
    for (std::size_t part = before + 1; part <= threads; ++part) {
      const std::size_t more = part == own ? below(2) : 2 + below(2);
      add_calls(scenario, part, std::min(more, subject_.calls - scenario[part].size()));
    }
    add_calls(scenario, after, 1 + below(4));
    return scenario;
  }

  std::uint32_t below(std::size_t bound) {
    return static_cast<std::uint32_t>(random_.next() % bound);
  }

 private:
  unsigned one_of(std::initializer_list<unsigned> values) {
    return values.begin()[below(values.size())];
  }

  /// Most have the arguments of an earlier call, and half of those that of a recent one.
  void add_calls(Scenario& scenario, std::size_t part, std::size_t count) {
    std::vector<std::uint32_t> operations;
    for (std::uint32_t i = 0; i < subject_.operations.size(); ++i) {
      if (subject_.operations[i].may_run_in(part)) operations.push_back(i);
    }
    for (; count > 0 && !operations.empty(); --count) {
      const std::size_t among =
          below(2) == 0 ? calls_.size() : std::min<std::size_t>(calls_.size(), 4);
      const ArgumentsKey arguments = below(8) == 0
                                         ? ArgumentsKey{below(1024), size_}
                                         : calls_[calls_.size() - 1 - below(among)].arguments;
      scenario[part].push_back({operations[below(operations.size())], arguments});
    }
  }

  const Subject& subject_;
  rc::Random random_;
  std::uint32_t size_ = 0;
  std::vector<PlannedCall> calls_;
  std::vector<std::unique_ptr<Call>> made_;
};

}  // namespace

std::optional<Scenario> generate_long(const Subject& subject, std::uint64_t seed,
                                      std::size_t number, const Hooks* hooks) {
  LongScenario scenario(subject, seed, number);
  scenario.draw_beginning();
  // What matters may show in no code, as when a count reaches a power of two.
  const std::optional<std::size_t> index = hooks == nullptr || scenario.below(8) == 0
                                               ? scenario.draw_any_call()
                                               : scenario.draw_novel_call(*hooks);
  return index ? std::optional(scenario.with_threads_at(*index)) : std::nullopt;
}

}  // namespace lockstep::detail::model_test
