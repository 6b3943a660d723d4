#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "check/judge/coverage.hpp"
#include "check/judge/table_step.hpp"

namespace lockstep::check {

/// A `CallState`, with the steps from it that have been seen so far. Both are kept small, because
/// cache misses are most of what following a step costs.
struct CachedCall {
  struct Step {
    std::uint32_t value = 0;
    std::uint32_t other = 0;
    std::int32_t set_size = 0;
    detail::EventKind kind{};
    bool used_set_size = true;
    std::uint16_t row_count = 0;
    std::size_t first_row = 0;    ///< An index into the cache's rows.
    CachedCall* after = nullptr;  ///< Null if the table has no such step.
  };

  const CallState* state = nullptr;
  std::vector<Step> steps{};
};

/// Remembers what `table_step` said, since runs repeat the same few hundred steps.
class StepCache {
 public:
  /// It lasts as long as the cache. There are few, because a scenario's sizes are limited.
  CachedCall* cached(const CallState& state) {
    const auto [known, is_new] = by_state_.try_emplace(state);
    if (is_new) known->second = &calls_.emplace_back(CachedCall{&known->first});
    return known->second;
  }

  [[nodiscard]] CachedCall* no_call() const { return no_call_; }
  /// For a call that has left the table, and is followed no further.
  [[nodiscard]] CachedCall* departed() { return &departed_; }

  CachedCall* beginning(detail::PoolCall call, table::Bits kind) {
    CachedCall*& known =
        beginnings_.at(static_cast<std::size_t>(call)).at(kind / table::grows_first);
    return known != nullptr ? known : known = cached(start_of_call(call, kind));
  }

  /// Counts the step's rows in `coverage`. Null if the table has no such step.
  CachedCall* step(CachedCall& call, const detail::Event& event, std::int32_t set_size,
                   Coverage& coverage) {
    if (&call == &departed_) return &departed_;
    const Step& step = find(call, event, set_size);
    for (const std::uint16_t row : std::span(rows_).subspan(step.first_row, step.row_count))
      ++coverage.rows[row];
    // For this thread's next event.
    if (step.after != nullptr) __builtin_prefetch(step.after->steps.data());
    return step.after;
  }

 private:
  using Step = CachedCall::Step;

  const Step& find(CachedCall& call, const detail::Event& event, std::int32_t set_size) {
    // Tags, deadlines and workers' numbers mean nothing to the table.
    using enum detail::EventKind;
    const detail::EventKind kind = event.kind;
    const bool has_sizes =
        kind == read_bound || kind == read_limits || kind == change_core || kind == change_max;
    const bool has_tag = kind == enqueue || kind == queue_full || kind == hand_off ||
                         kind == take || kind == remove || kind == begin;
    const auto value = static_cast<std::uint32_t>(has_tag ? 0 : event.value);
    const auto other = static_cast<std::uint32_t>(has_sizes ? event.other : 0);
    for (const Step& step : call.steps) {
      if (step.value == value && step.kind == kind && step.other == other &&
          (!step.used_set_size || step.set_size == set_size))
        return step;
    }
    return add(call, {value, other, set_size, kind});
  }

  [[gnu::noinline]] const Step& add(CachedCall& call, Step step) {
    const detail::Event event{step.kind, {}, step.value, step.other};
    if (const auto found = table_step(*call.state, event, step.set_size)) {
      // Many steps take the same rows, and share them.
      const auto same_rows = std::ranges::search(rows_, found->rows);
      step.first_row = static_cast<std::size_t>(same_rows.begin() - rows_.begin());
      if (same_rows.empty()) rows_.insert(rows_.end(), found->rows.begin(), found->rows.end());
      step.row_count = static_cast<std::uint16_t>(found->rows.size());
      step.used_set_size = found->used_set_size;
      step.after = cached(found->after);
    }
    return call.steps.emplace_back(step);
  }

  std::map<CallState, CachedCall*> by_state_;
  std::deque<CachedCall> calls_;
  std::vector<std::uint16_t> rows_;
  CachedCall* const no_call_ = cached({});
  CachedCall departed_;
  std::array<std::array<CachedCall*, 4>, 32> beginnings_{};
};

}  // namespace lockstep::check
