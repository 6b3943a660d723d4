// How often each transition of the model and each row of the table was taken.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "check/table/table.hpp"
#include "model/model.hpp"

namespace lockstep::check {

struct Coverage {
  std::array<std::uint64_t, model::transition_names.size()> transitions{};
  std::array<std::uint64_t, table::most_rows> rows{};
  // Of the tuned queue, which has no rows.
  std::uint64_t wake_ups_passed_on = 0;
  std::uint64_t blocks_freed = 0;

  /// How often each of `guard_names` made a difference.
  [[nodiscard]] std::vector<std::uint64_t> guards() const;

  Coverage& operator+=(const Coverage& other);
  bool operator==(const Coverage&) const = default;
};

/// Those that the table names, and one of the tuned queue.
const std::vector<std::string_view>& guard_names();

}  // namespace lockstep::check
