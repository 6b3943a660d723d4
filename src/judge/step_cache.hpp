#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "judge/coverage.hpp"
#include "judge/table_step.hpp"

namespace lockstep::check {

/// Remembers what `table_step` said. Runs repeat the same few hundred steps, and walking the table
/// for each would take a seventh of a search.
class StepCache {
 public:
  /// The one copy of `call`, which lasts as long as the cache. There are few, because a scenario's
  /// sizes are limited.
  const CallState* copy_of(const CallState& call) { return &*calls_.insert(call).first; }

  [[nodiscard]] const CallState* no_call() const { return no_call_; }

  const CallState* beginning(detail::Entry entry, bool grows_first) {
    const CallState*& known =
        beginnings_.at((2 * static_cast<std::size_t>(entry)) + (grows_first ? 1 : 0));
    return known != nullptr ? known : known = copy_of(begin_call(entry, grows_first));
  }

  /// Counts the step's rows in `coverage`. Null if the table has no such step.
  const CallState* step(const CallState* call, const detail::Event& event, std::int32_t set_size,
                        Coverage& coverage) {
    // Tags, deadlines and workers' numbers mean nothing to the table.
    using enum detail::EventKind;
    const detail::EventKind kind = event.kind;
    const bool has_sizes = kind == read_bound || kind == read_limits;
    const bool has_tag = kind == enqueue || kind == queue_full || kind == hand_off ||
                         kind == take || kind == remove || kind == begin;
    const std::uint64_t value = has_tag ? 0 : static_cast<std::uint32_t>(event.value);
    const std::uint64_t other = has_sizes ? static_cast<std::uint32_t>(event.other) : 0;
    const std::uint64_t read = value << 32U | other;
    const std::uint32_t what =
        static_cast<std::uint32_t>(set_size) << 8U | static_cast<std::uint32_t>(kind);

    const std::uint64_t mixed =
        read + (reinterpret_cast<std::uintptr_t>(call) << 8U) + (std::uint64_t{what} << 48U);
    Entry& entry =
        entries_[((mixed ^ (mixed >> 29U)) * 0x9e3779b97f4a7c15ULL) >> (64U - index_bits)];
    if (entry.call != call || entry.read != read || entry.what != what) {
      const auto found =
          table_step(*call, {kind, {}, std::int64_t(value), std::int64_t(other)}, set_size);
      if (!found) return nullptr;
      entry = {call, copy_of(found->after), read, what, std::uint16_t(found->rows.size())};
      for (std::size_t i = 0; i < entry.row_count; ++i) entry.rows.at(i) = found->rows[i];
    }
    for (std::size_t i = 0; i < entry.row_count; ++i) ++coverage.rows[entry.rows[i]];
    return entry.after;
  }

 private:
  struct alignas(64) Entry {
    const CallState* call = nullptr;
    const CallState* after = nullptr;
    std::uint64_t read = 0;
    std::uint32_t what = 0;
    std::uint16_t row_count = 0;
    std::array<std::uint16_t, 81> rows{};
  };

  static constexpr unsigned index_bits = 12;
  std::vector<Entry> entries_{std::size_t{1} << index_bits};
  std::set<CallState> calls_;
  const CallState* const no_call_ = copy_of({});
  std::array<const CallState*, 32> beginnings_{};
};

}  // namespace lockstep::check
