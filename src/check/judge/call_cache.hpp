#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "check/judge/coverage.hpp"
#include "check/judge/table_move.hpp"

namespace lockstep::check {

/// A `CallState`, with the moves from it that have been seen so far. Both are kept small, because
/// cache misses are most of what following a move costs.
struct CachedCall {
  struct Move {
    std::uint32_t first = 0, second = 0;  ///< A digest of the event's fields.
    std::int32_t set_size = 0;
    detail::EventKind kind{};
    bool used_set_size = true;
    std::uint16_t row_count = 0;
    std::size_t first_row = 0;    ///< An index into the cache's rows.
    CachedCall* after = nullptr;  ///< Null if the table has no such move.
  };

  const CallState* state = nullptr;
  std::vector<Move> moves{};
};

/// Remembers what `table_move` said, since runs repeat the same few hundred moves.
class CallCache {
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

  /// Counts the move's rows in `coverage`. Null if the table has no such move.
  CachedCall* follow(CachedCall& call, const detail::Event& event, std::int32_t set_size,
                     Coverage& coverage) {
    if (&call == &departed_) return &departed_;
    const Move& move = find(call, event, set_size);
    for (const std::uint16_t row : std::span(rows_).subspan(move.first_row, move.row_count))
      ++coverage.rows[row];
    // For this thread's next event.
    if (move.after != nullptr) __builtin_prefetch(move.after->moves.data());
    return move.after;
  }

 private:
  using Move = CachedCall::Move;

  const Move& find(CachedCall& call, const detail::Event& event, std::int32_t set_size) {
    // Tags, deadlines and workers' numbers mean nothing to the table, and no event has two of the
    // fields that are added here.
    const auto first = static_cast<std::uint32_t>(event.word + event.core + event.minimum +
                                                  static_cast<std::size_t>(event.call));
    const auto second = static_cast<std::uint32_t>((2 * event.max) + (event.rose ? 1 : 0));
    for (const Move& move : call.moves) {
      if (move.first == first && move.kind == event.kind && move.second == second &&
          (!move.used_set_size || move.set_size == set_size))
        return move;
    }
    return add(call, event, {first, second, set_size, event.kind});
  }

  [[gnu::noinline]] const Move& add(CachedCall& call, const detail::Event& event, Move move) {
    if (const auto found = table_move(*call.state, event, move.set_size)) {
      // Many moves take the same rows, and share them.
      const auto same_rows = std::ranges::search(rows_, found->rows);
      move.first_row = static_cast<std::size_t>(same_rows.begin() - rows_.begin());
      if (same_rows.empty()) rows_.insert(rows_.end(), found->rows.begin(), found->rows.end());
      move.row_count = static_cast<std::uint16_t>(found->rows.size());
      move.used_set_size = found->used_set_size;
      move.after = cached(found->after);
    }
    return call.moves.emplace_back(move);
  }

  std::map<CallState, CachedCall*> by_state_;
  std::deque<CachedCall> calls_;
  std::vector<std::uint16_t> rows_;
  CachedCall* const no_call_ = cached({});
  CachedCall departed_;
  std::array<std::array<CachedCall*, 4>, 32> beginnings_{};
};

}  // namespace lockstep::check
