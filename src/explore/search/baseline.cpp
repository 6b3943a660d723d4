#include "explore/search/baseline.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "explore/execution/execution.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace lockstep::explore {
namespace {

std::string key_of(const std::string& fingerprint) {
  std::string key = check::lower_case(fingerprint);
  std::erase_if(key, [](char c) { return c == ' ' || c == '\t'; });
  return key;
}

}  // namespace

Fingerprints Fingerprints::read(const std::string& path) {
  const std::vector<std::string_view> kinds{
      assertion, kernel::uncaught, kernel::crash, kernel::deadlock, kernel::step_limit,
      data_race, use_after_free,   leak,          not_linearizable, broken_invariant};
  Fingerprints all;
  for (const auto& [number, line] :
       check::lines_with_content(path.empty() ? "" : check::read_text_file(path))) {
    const std::size_t colon = std::min(line.find(':'), line.size());
    const std::string kind = line.substr(0, colon);
    if (std::ranges::count(kinds, key_of(kind)) == 0)
      throw check::InputError(
          fmt::format("{}:{}: {}", path, number, check::unknown("kind of finding", kind, kinds)));
    if (colon + 1 >= line.size())
      throw check::InputError(
          fmt::format("{}:{}: the rest of a fingerprint must follow \"{}:\"", path, number, kind));
    all.add(line);
  }
  return all;
}

bool Fingerprints::add(const std::string& fingerprint) {
  return by_key_.try_emplace(key_of(fingerprint), fingerprint).second;
}

bool Fingerprints::contains(const std::string& fingerprint) const {
  return by_key_.contains(key_of(fingerprint));
}

std::vector<std::string> Fingerprints::all() const {
  std::vector<std::string> texts;
  texts.reserve(by_key_.size());
  for (const auto& [key, text] : by_key_) texts.push_back(text);
  return texts;
}

void add_to_baseline(const std::string& path, const std::vector<BaselineEntry>& entries) {
  // The lock lasts until the process ends, which is soon.
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0 || flock(file, LOCK_EX) != 0)
    throw check::InputError(path + ": it cannot be written");
  Fingerprints known = Fingerprints::read(path);
  std::string text =
      std::filesystem::is_empty(path)
          ? "# Known findings, for `lockstep explore --baseline`. Delete a line once it is fixed.\n"
          : "";
  for (const auto& [fingerprint, comment] : entries) {
    if (!known.add(fingerprint)) continue;
    text += comment.empty() ? fmt::format("\n{}\n", fingerprint)
                            : fmt::format("\n# {}\n{}\n", comment, fingerprint);
  }
  if (!(std::ofstream(path, std::ios::app) << text << std::flush))
    throw check::InputError(path + ": it cannot be written");
}

}  // namespace lockstep::explore
