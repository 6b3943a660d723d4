// Holds each thread of the executor to its lines in spec/algorithm.md, with the values that it
// read.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "judge/coverage.hpp"
#include "lockstep/detail/platform/event.hpp"
#include "table/table.hpp"

namespace lockstep::check {

class Follower {
 public:
  Follower(bool grows_first, Coverage& coverage);

  /// Says how the event departs from the table, if it does. The rest of that call is then let be.
  std::optional<std::string> see(std::size_t thread, const detail::Event& event);

 private:
  /// One call into the pool. Between calls, the cursor is at `returned`.
  struct Call {
    table::Cursor cursor;
    std::array<std::int32_t, table::value_names.size()> values{};
    std::int32_t listed = 0;  ///< Workers that it has yet to go through.
  };
  struct Thread {
    Call call;
    std::vector<Call> outer;  ///< Calls that are running the user's code that made this one.
  };

  void enter(Thread& thread, const detail::Event& event);
  bool follow(Call& call, const detail::Event& event, int lookahead);
  bool follow_unseen_step(Call& call, const detail::Event& event, int lookahead);
  void advance(Call& call, table::Answer answer);
  [[nodiscard]] std::string departure(const Call& call) const;

  const table::Table& table_ = table::Table::shipped();
  const table::Bits settings_;
  Coverage& coverage_;
  std::vector<Thread> threads_;
  std::int32_t set_size_ = 0;
  /// Rows followed for this event. They are counted once it is known that the event fits.
  std::array<std::uint16_t, 128> rows_{};
  std::size_t rows_used_ = 0;
};

}  // namespace lockstep::check
