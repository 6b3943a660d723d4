#include "support/text_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "engine/kernel/token.hpp"
#include "support/input_error.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

std::string read_file(const std::filesystem::path& path, std::size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> block{}; file && text.size() <= most_bytes;) {
    file.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file.is_open() || file.bad()) {
    throw InputError(path.string() + ": cannot read it: " + std::generic_category().message(errno));
  }
  if (text.size() > most_bytes) {
    throw InputError(fmt::format("{}: the file is too large; the limit on size is {} bytes",
                                 path.string(), most_bytes));
  }
  return text;
}

std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes) {
  std::string text = read_file(path, most_bytes);
  if (text.find('\0') != std::string::npos)
    throw InputError(path.string() + ": it is not UTF-8 text; save it as that");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string read_token_file(const std::filesystem::path& path) {
  std::string text = read_text_file(path, /*most_bytes=*/std::size_t{256} << 20U);
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return text;
}

std::vector<Line> lines_with_content(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::vector<Line> lines;
  std::istringstream stream(text);
  std::size_t number = 0;
  for (std::string whole; ++number, std::getline(stream, whole);) {
    const std::string_view line = kernel::trimmed(whole);
    if (!line.empty() && !line.starts_with('#')) lines.push_back({number, std::string(line)});
  }
  return lines;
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
