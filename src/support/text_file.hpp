#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "support/limits.hpp"

namespace lockstep::check {

// Both throw `InputError` with the path and the cause.
std::string read_file(const std::filesystem::path& path,
                      std::size_t most_bytes = limit::file_bytes);
void write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace lockstep::check
