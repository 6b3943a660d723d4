// Where one event takes one call into the pool, in the table.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "check/table/table.hpp"
#include "lockstep/detail/platform/event.hpp"

namespace lockstep::check {

/// Between calls, the cursor is at `returned`.
struct CallState {
  table::Cursor cursor;
  std::array<std::int32_t, table::value_names.size()> values{};
  std::int32_t listed = 0;  ///< Workers that it has yet to go through.
  auto operator<=>(const CallState&) const = default;
};

struct TableMove {
  CallState after;
  std::vector<std::uint16_t> rows;
  bool used_set_size = false;
};

CallState start_of_call(detail::PoolCall call, table::Bits kind);

/// Nothing if the table has no such operation. `set_size` is the number of workers in the set.
std::optional<TableMove> table_move(CallState call, const detail::Event& event,
                                    std::int32_t set_size);

}  // namespace lockstep::check
