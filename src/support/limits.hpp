// Limits on any file that we read.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::check::limit {

inline constexpr std::size_t file_bytes = std::size_t{1} << 20U;
inline constexpr std::size_t nesting = 16;
inline constexpr std::size_t keys = 2000;  ///< In one object.
inline constexpr std::uint32_t number = 1'000'000'000;

}  // namespace lockstep::check::limit
