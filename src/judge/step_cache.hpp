#pragma once

#include <array>
#include <cstdint>
#include <forward_list>
#include <map>
#include <memory_resource>
#include <optional>
#include <vector>

#include "judge/coverage.hpp"
#include "judge/table_step.hpp"

namespace lockstep::check {

/// A `CallState`, with the steps from it that have been seen so far.
struct CachedCall {
  struct Step {
    detail::EventKind kind;
    std::optional<std::int32_t> set_size;  ///< Empty if any gives the same step.
    std::int64_t value;
    std::int64_t other;
    CachedCall* after;  ///< Null if the table has no such step.
    std::pmr::vector<std::uint16_t> rows;
  };

  std::pmr::forward_list<Step> steps;
  const CallState* state = nullptr;
};

/// Remembers what `table_step` said, since runs repeat the same few hundred steps.
class StepCache {
 public:
  /// It lasts as long as the cache. There are few, because a scenario's sizes are limited.
  CachedCall* cached(const CallState& state) {
    const auto known = calls_.try_emplace(state, CachedCall{decltype(CachedCall::steps)(&memory_)});
    known.first->second.state = &known.first->first;
    return &known.first->second;
  }

  [[nodiscard]] CachedCall* no_call() const { return no_call_; }

  CachedCall* beginning(detail::Entry entry, bool grows_first) {
    CachedCall*& known =
        beginnings_.at((2 * static_cast<std::size_t>(entry)) + (grows_first ? 1 : 0));
    return known != nullptr ? known : known = cached(begin_call(entry, grows_first));
  }

  /// Counts the step's rows in `coverage`. Null if the table has no such step.
  CachedCall* step(CachedCall& call, const detail::Event& event, std::int32_t set_size,
                   Coverage& coverage) {
    const CachedCall::Step& step = find(call, event, set_size);
    for (const std::uint16_t row : step.rows) ++coverage.rows[row];
    return step.after;
  }

 private:
  const CachedCall::Step& find(CachedCall& call, const detail::Event& event,
                               std::int32_t set_size) {
    // Tags, deadlines and workers' numbers mean nothing to the table.
    using enum detail::EventKind;
    const detail::EventKind kind = event.kind;
    const bool has_sizes = kind == read_bound || kind == read_limits;
    const bool has_tag = kind == enqueue || kind == queue_full || kind == hand_off ||
                         kind == take || kind == remove || kind == begin;
    const std::int64_t value = has_tag ? 0 : event.value;
    const std::int64_t other = has_sizes ? event.other : 0;
    for (const CachedCall::Step& step : call.steps) {
      if (step.kind == kind && step.value == value && step.other == other &&
          step.set_size.value_or(set_size) == set_size)
        return step;
    }
    return add(call, {kind, {}, value, other}, set_size);
  }

  /// At the end, since the steps that are seen first tend to be the commonest.
  [[gnu::noinline]] const CachedCall::Step& add(CachedCall& call, const detail::Event& event,
                                                std::int32_t set_size) {
    auto last = call.steps.before_begin();
    while (std::next(last) != call.steps.end()) ++last;
    CachedCall::Step& step =
        *call.steps.insert_after(last, {event.kind, set_size, event.value, event.other, nullptr,
                                        std::pmr::vector<std::uint16_t>(&memory_)});
    if (const auto found = table_step(*call.state, event, set_size)) {
      step.rows.assign(found->rows.begin(), found->rows.end());
      step.after = cached(found->after);
      if (!found->used_set_size) step.set_size.reset();
    }
    return step;
  }

  /// Keeps it all close together. Spread over the heap, most of a step's cost is cache misses.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::map<CallState, CachedCall> calls_{&memory_};
  CachedCall* const no_call_ = cached({});
  std::array<CachedCall*, 32> beginnings_{};
};

}  // namespace lockstep::check
