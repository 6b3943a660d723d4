#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/limits.hpp"

namespace lockstep::check {

// Each throws `InputError` with the path and the cause.
std::string read_file(const std::filesystem::path& path,
                      std::size_t most_bytes = limit::file_bytes);
/// For a file that a user saved: without its byte-order mark. UTF-16 is refused.
std::string read_text_file(const std::filesystem::path& path,
                           std::size_t most_bytes = limit::file_bytes);
/// Without any space or line end, since a mail or an editor may have wrapped it.
std::string read_token_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view text);

struct Line {
  std::size_t number;
  std::string text;  ///< Without the spaces round it.
};
/// Those that are not empty, and do not begin with `#`. Any kind of line end will do.
std::vector<Line> lines_with_content(std::string text);

}  // namespace lockstep::check
