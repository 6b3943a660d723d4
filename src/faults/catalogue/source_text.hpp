// Finding and changing places in the library's source, without moving any line.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::check {

/// The same text with its comments turned to spaces, so that offsets and lines are kept.
std::string without_comments(std::string source);

struct Insertion {
  std::size_t at;
  std::ptrdiff_t order;  ///< Among those at one place, so that changes nest.
  std::string text;
};

std::string with_insertions(std::string source, std::vector<Insertion> insertions);

/// The library's headers, relative to `library` and in order.
std::vector<std::filesystem::path> headers_in(const std::filesystem::path& library);

/// Leaves an unchanged file alone, so that nothing is compiled again for it.
void update_file(const std::filesystem::path& path, const std::string& text);

}  // namespace lockstep::check
