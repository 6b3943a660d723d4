#include "listing.hpp"

#include <algorithm>
#include <ranges>

#include "orders.hpp"

namespace lockstep::detail::model_test {
namespace {

/// Each operation with its simplest arguments, and with others if it has any. Operations whose
/// arguments are generated alike get the same.
std::vector<PlannedCall> calls_to_combine(const Subject& subject) {
  std::vector<PlannedCall> calls;
  for (std::uint32_t index = 0; const Operation& operation : subject.operations) {
    calls.push_back({index, {}});
    const std::string simplest = operation.call_with({})->arguments_text();
    for (std::uint32_t seed = 0; seed < 100; ++seed) {
      const ArgumentsKey key{seed, 3 + seed};
      if (operation.call_with(key)->arguments_text() == simplest) continue;
      calls.push_back({index, key});
      break;
    }
    ++index;
  }
  return calls;
}

class Combinations {
 public:
  explicit Combinations(const Subject& subject) : subject_(subject) {}

  /// Adds all that go on from `scenario_` with `count` more calls, in `first_part` or later.
  void add(std::size_t first_part, std::size_t count) {
    if (count == 0 && is_worth_running()) all.push_back(scenario_);
    for (std::size_t part = first_part; count > 0 && part <= after && all.size() <= most; ++part) {
      if (part != after && part > subject_.threads) continue;
      for (const PlannedCall& call : calls_) {
        if (!subject_.operations[call.operation].may_run_in(part)) continue;
        scenario_[part].push_back(call);
        add(part, count - 1);
        scenario_[part].pop_back();
      }
    }
  }

  static constexpr std::size_t most = 100'000;
  std::vector<Scenario> all;

 private:
  /// One thread alone is the same as none, and threads that may make the same calls can be swapped.
  [[nodiscard]] bool is_worth_running() const {
    const auto threads = std::span(scenario_).subspan(before + 1, after - 1);
    const auto busy =
        std::ranges::count_if(threads, [](const auto& calls) { return !calls.empty(); });
    const bool are_alike = std::ranges::all_of(
        subject_.operations, [](const Operation& one) { return one.only_thread == 0; });
    return (busy > 1 || (busy == 0 && scenario_[after].empty())) &&
           (!are_alike || std::ranges::is_sorted(threads, std::greater())) &&
           !call_that_may_block_for_ever(subject_, scenario_);
  }

  const Subject& subject_;
  const std::vector<PlannedCall> calls_ = calls_to_combine(subject_);
  Scenario scenario_;
};

}  // namespace

std::vector<Scenario> written_scenarios(const Subject& subject) {
  std::vector<Scenario> all;
  for (const auto& calls : subject.written) {
    Scenario& scenario = all.emplace_back();
    for (const auto& [part, operation, arguments] : calls)
      scenario[part].push_back({operation, {arguments, ArgumentsKey::written}});
  }
  return all;
}

std::optional<std::vector<Scenario>> every_scenario(const Subject& subject) {
  Combinations combinations(subject);
  for (std::size_t count = 1; count <= subject.calls_in_every_scenario; ++count)
    combinations.add(before, count);
  if (combinations.all.size() > Combinations::most) return std::nullopt;
  return std::move(combinations.all);
}

}  // namespace lockstep::detail::model_test
