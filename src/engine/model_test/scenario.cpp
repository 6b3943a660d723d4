#include "scenario.hpp"

#include <rapidcheck.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "beginnings.hpp"
#include "orders.hpp"

namespace lockstep::detail::model_test {
namespace {

constexpr std::size_t most_in_short_beginning = 4;

template <class T>
T from_to(T least, T most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<T>(least, most + 1));
}

std::vector<PlannedCall> draw_calls(const Subject& subject, std::vector<std::uint32_t> operations,
                                    std::size_t part, std::size_t count, std::uint32_t size) {
  std::erase_if(operations,
                [&](std::uint32_t i) { return !subject.operations[i].may_run_in(part); });
  std::vector<PlannedCall> calls;
  while (!operations.empty() && calls.size() < count)
    calls.push_back({*rc::gen::elementOf(operations), {from_to(0U, 1023U), size}});
  return calls;
}

Scenario draw_scenario(const Subject& subject, int size) {
  // A race needs several calls of the same few kinds, so some kinds come more often than others.
  std::vector<std::uint32_t> operations;
  for (std::uint32_t i = 0; i < subject.operations.size(); ++i)
    operations.insert(operations.end(), *rc::gen::element(1U, 1U, 4U), i);
  // Calls meet only if their arguments are often equal.
  const auto size_of_arguments = static_cast<std::uint32_t>(*rc::gen::element(3, 6, 12, size));
  const auto grown = [&](std::size_t most) {
    return std::min(most, 1 + (static_cast<std::size_t>(size) / 12));
  };
  const std::size_t threads = std::min(subject.threads, from_to<std::size_t>(2, 3));
  Scenario scenario;
  for (std::size_t part = before; part <= after; ++part) {
    const std::size_t count = part == before || part == after
                                  ? from_to<std::size_t>(0, grown(3) + 1)
                              : part <= threads ? from_to<std::size_t>(1, grown(subject.calls))
                                                : 0;
    scenario[part] = draw_calls(subject, operations, part,
                                part == before ? std::min(count, subject.calls_before) : count,
                                size_of_arguments);
  }
  return scenario;
}

}  // namespace

Scenario generate(const Subject& subject, std::uint64_t seed, std::size_t number,
                  const Hooks* hooks) {
  const int size = static_cast<int>(number % (rc::kNominalSize + 1));
  const rc::Gen<Scenario> scenarios = rc::gen::exec([&] { return draw_scenario(subject, size); });
  const bool is_long = number % 2 == 1 && subject.calls_before > most_in_short_beginning &&
                       !subject.operations.empty();
  const auto long_one = is_long ? generate_long(subject, seed, number, hooks) : std::nullopt;
  Scenario scenario =
      long_one ? *long_one : scenarios(rc::Random(rc::Random::Key{seed, number}), size).value();
  while (const auto stuck = call_that_may_block_for_ever(subject, scenario)) {
    auto& calls = scenario[stuck->part];
    calls.erase(calls.begin() + static_cast<std::ptrdiff_t>(stuck->index));
  }
  return scenario;
}

std::vector<Scenario> smaller(const Subject& subject, const Scenario& scenario) {
  std::vector<Scenario> all;
  const auto edit = [&]() -> Scenario& { return all.emplace_back(scenario); };
  const auto take_out = [](std::vector<PlannedCall>& calls, std::size_t index) {
    PlannedCall call = calls[index];
    calls.erase(calls.begin() + static_cast<std::ptrdiff_t>(index));
    return call;
  };
  for (std::size_t part = after + 1; part-- > before;) {
    if (scenario[part].size() > 1) edit()[part].clear();
  }
  // A long beginning usually needs only one kind of call, or only a part of itself.
  if (const std::size_t length = scenario[before].size(); length > most_in_short_beginning) {
    for (std::uint32_t operation = 0; operation < subject.operations.size(); ++operation) {
      const auto is_it = [&](const PlannedCall& call) { return call.operation == operation; };
      if (std::erase_if(edit()[before], is_it) < 2) all.pop_back();
    }
    for (std::size_t span = length / 2; span > 2 && span >= length / 4; span /= 2) {
      for (std::size_t first = 0; first + span <= length; first += span) {
        auto& calls = edit()[before];
        const auto start = calls.begin() + static_cast<std::ptrdiff_t>(first);
        calls.erase(start, start + static_cast<std::ptrdiff_t>(span));
      }
    }
  }
  for (std::size_t part = after + 1; part-- > before;) {
    for (std::size_t i = scenario[part].size(); i-- > 0;) take_out(edit()[part], i);
  }
  for (std::size_t part = before + 1; part < after; ++part) {
    if (scenario[part].empty()) continue;
    Scenario& earlier = edit();
    earlier[before].push_back(take_out(earlier[part], 0));
    Scenario& later = edit();
    later[after].insert(later[after].begin(), take_out(later[part], later[part].size() - 1));
  }
  // Calls that meet at one key must change it together.
  const auto shrink_together = [&](const auto& is_among, std::uint32_t shrink) {
    std::size_t changed = 0;
    for (PlannedCall& call : edit() | std::views::join | std::views::filter(is_among)) {
      call.arguments.shrinks.push_back(shrink);
      subject.operations[call.operation].call_with(call.arguments)
          ? void(++changed)
          : call.arguments.shrinks.pop_back();
    }
    if (changed < 2) all.pop_back();
  };
  shrink_together([](const PlannedCall&) { return true; }, 0);
  std::set<ArgumentsKey> keys;
  for (const PlannedCall& call : scenario | std::views::join) keys.insert(call.arguments);
  for (const ArgumentsKey& key : keys) {
    for (const std::uint32_t shrink : {0U, 1U})
      shrink_together([&](const PlannedCall& call) { return call.arguments == key; }, shrink);
  }
  constexpr std::uint32_t shrinks_of_each_call = 2;
  for (std::size_t part = before; part <= after; ++part) {
    for (std::size_t i = 0; i < scenario[part].size() * shrinks_of_each_call; ++i) {
      PlannedCall& call = edit()[part][i / shrinks_of_each_call];
      call.arguments.shrinks.push_back(i % shrinks_of_each_call);
      if (!subject.operations[call.operation].call_with(call.arguments)) all.pop_back();
    }
  }
  std::erase_if(all, [&](const Scenario& one) {
    return call_that_may_block_for_ever(subject, one).has_value();
  });
  return all;
}

std::vector<std::uint32_t> numbers_of(const Scenario& scenario) {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t part = before; part <= after; ++part) {
    for (const auto& [operation, key] : scenario[part]) {
      numbers.insert(numbers.end(), {part, operation, key.seed, key.size,
                                     static_cast<std::uint32_t>(key.shrinks.size())});
      numbers.insert(numbers.end(), key.shrinks.begin(), key.shrinks.end());
    }
  }
  return numbers;
}

std::optional<Scenario> scenario_of(const Subject& subject, Numbers numbers) {
  constexpr std::size_t fixed = 5;
  Scenario scenario;
  while (!numbers.empty()) {
    if (numbers.size() < fixed || numbers.size() - fixed < numbers[4] || numbers[0] > after ||
        numbers[1] >= subject.operations.size() ||
        !subject.operations[numbers[1]].may_run_in(numbers[0]))
      return std::nullopt;
    const Numbers shrinks = numbers.subspan(fixed, numbers[4]);
    scenario[numbers[0]].push_back(
        {numbers[1], {numbers[2], numbers[3], {shrinks.begin(), shrinks.end()}}});
    numbers = numbers.subspan(fixed + shrinks.size());
  }
  return scenario;
}

}  // namespace lockstep::detail::model_test
