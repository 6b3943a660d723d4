#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "support/limits.hpp"

namespace lockstep::check {

// Each throws `InputError` with the path and the cause.
std::string read_file(const std::filesystem::path& path,
                      std::size_t most_bytes = limit::file_bytes);
/// For a file that a user saved: without its byte-order mark. UTF-16 is refused.
std::string read_text_file(const std::filesystem::path& path,
                           std::size_t most_bytes = limit::file_bytes);
void write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace lockstep::check
