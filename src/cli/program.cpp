#include "cli/program.hpp"

#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <system_error>
#include <utility>

#include "support/input_error.hpp"

namespace lockstep::cli {

namespace fs = std::filesystem;

std::string program_name() {
  const char* name = std::getenv("LOCKSTEP_COMMAND");  // NOLINT(concurrency-mt-unsafe): never set
  return name != nullptr ? name : "lockstep";
}

fs::path data_folder() { return process::program_folder().parent_path() / "share" / "lockstep"; }

const std::vector<check::CatalogueEntry>& catalogue() {
  static const auto entries = check::load_catalogue(data_folder() / "bugs");
  return entries;
}

void become(const std::string& name, const Arguments& arguments) {
  std::vector<std::string> words = arguments.words;
  words.insert(words.begin(), process::sibling(name));
  if (fs::equivalent(words[0], "/proc/self/exe")) {
    throw check::InputError(name + " is older than the catalogue: build it again");
  }
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execv(argv[0], argv.data());
  throw std::system_error(errno, std::generic_category(), words[0]);
}

kernel::Sampling sampling_named(const std::string& name) {
  const auto& names = kernel::sampling_names;
  const auto found = std::ranges::find(names, name.empty() ? "blend" : check::lower_case(name));
  if (found != names.end()) return static_cast<kernel::Sampling>(found - names.begin());
  throw check::InputError(check::unknown(
      "strategy", name, {kernel::strategy_names.begin(), kernel::strategy_names.end()}));
}

std::optional<kernel::Clock> clock_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  return name == "any" ? kernel::Clock::any : kernel::Clock::ordered;
}

void require_writable(const std::string& path) {
  if (path.empty()) return;
  if (fs::is_directory(path)) throw check::InputError(path + ": is a folder");
  const fs::path target = fs::exists(path) ? fs::path(path) : fs::absolute(path).parent_path();
  if (access(target.c_str(), W_OK) != 0)
    throw std::system_error(errno, std::generic_category(), path);
}

std::string wrap(const std::string& text) {
  std::istringstream words(text);
  std::string wrapped;
  std::string line;
  for (std::string word; words >> word; line += (line.empty() ? "" : " ") + word) {
    if (line.size() + word.size() >= 100) wrapped += std::exchange(line, "") + '\n';
  }
  return wrapped + line + '\n';
}

}  // namespace lockstep::cli
