#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <unordered_map>
#include <utility>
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
    const Question question{call, has_tag ? 0 : event.value, has_sizes ? event.other : 0, set_size,
                            kind};
    const auto known = answers_.find(question);
    const Answer& answer = known != answers_.end() ? known->second : ask_table(question);
    for (const std::uint16_t row : answer.rows) ++coverage.rows[row];
    return answer.after;
  }

 private:
  struct Question {
    const CallState* call;
    std::int64_t value;
    std::int64_t other;
    std::int32_t set_size;
    detail::EventKind kind;
    bool operator==(const Question&) const = default;
  };
  struct Answer {
    const CallState* after = nullptr;
    std::vector<std::uint16_t> rows{};
  };
  struct Hash {
    std::size_t operator()(const Question& q) const noexcept {
      const std::int64_t numbers =
          (((((q.value * 67) + q.other) * 67) + q.set_size) * 67) + static_cast<int>(q.kind);
      return (std::hash<const void*>()(q.call) * 4099) + static_cast<std::size_t>(numbers);
    }
  };

  [[gnu::noinline]] const Answer& ask_table(const Question& q) {
    auto found = table_step(*q.call, {q.kind, {}, q.value, q.other}, q.set_size);
    return answers_[q] = found ? Answer{copy_of(found->after), std::move(found->rows)} : Answer();
  }

  std::unordered_map<Question, Answer, Hash> answers_{4096};
  std::set<CallState> calls_;
  const CallState* const no_call_ = copy_of({});
  std::array<const CallState*, 32> beginnings_{};
};

}  // namespace lockstep::check
