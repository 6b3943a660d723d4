#include "faults/catalogue/source_text.hpp"

#include <algorithm>
#include <tuple>

#include "support/text_file.hpp"

namespace lockstep::check {

namespace fs = std::filesystem;

std::string without_comments(std::string source) {
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (source[at] == '"' || source[at] == '\'') {
      const char quote = source[at++];
      for (; at < source.size() && source[at] != quote && source[at] != '\n'; ++at) {
        if (source[at] == '\\') ++at;
      }
    } else if (source.compare(at, 2, "//") == 0 || source.compare(at, 2, "/*") == 0) {
      const bool is_line = source[at + 1] == '/';
      const std::size_t end = is_line ? source.find('\n', at) : source.find("*/", at) + 2;
      for (; at < std::min(end, source.size()); ++at) {
        if (source[at] != '\n') source[at] = ' ';
      }
      --at;
    }
  }
  return source;
}

std::string with_insertions(std::string source, std::vector<Insertion> insertions) {
  std::ranges::sort(insertions, std::greater(),
                    [](const auto& i) { return std::tie(i.at, i.order); });
  for (const Insertion& insertion : insertions) source.insert(insertion.at, insertion.text);
  return source;
}

std::vector<fs::path> headers_in(const fs::path& library) {
  std::vector<fs::path> headers;
  for (const auto& entry : fs::recursive_directory_iterator(library)) {
    if (entry.path().extension() == ".hpp")
      headers.push_back(entry.path().lexically_relative(library));
  }
  std::ranges::sort(headers);
  return headers;
}

void update_file(const fs::path& path, const std::string& text) {
  if (!fs::exists(path) || read_file(path) != text) write_file(path, text);
}

}  // namespace lockstep::check
