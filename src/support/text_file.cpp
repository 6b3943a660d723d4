#include "support/text_file.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "support/input_error.hpp"
#include "support/limits.hpp"

namespace lockstep::check {

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> block{}; file && text.size() <= limit::file_bytes;) {
    file.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file.is_open() || file.bad()) {
    throw InputError(path.string() + ": cannot read it: " + std::generic_category().message(errno));
  }
  if (text.size() > limit::file_bytes) {
    throw InputError(fmt::format("{}: the file is too large; the limit on size is {} bytes",
                                 path.string(), limit::file_bytes));
  }
  return text;
}

void write_file(const std::filesystem::path& path, std::string_view text) {
  std::error_code reported_below;
  std::filesystem::create_directories(path.parent_path(), reported_below);
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) {
    throw InputError(path.string() +
                     ": cannot write it: " + std::generic_category().message(errno));
  }
}

}  // namespace lockstep::check
