// Includes point one way, as docs/architecture.md says.
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include "proptests/commands/command.hpp"

namespace lockstep::tests {
namespace {

namespace fs = std::filesystem;

/// Every folder of source. One may include only from those before it.
const std::vector<std::string> folder_order = [] {
  std::istringstream words(R"(
      lockstep/detail lockstep/detail/task lockstep/detail/platform lockstep/detail/queue
      lockstep/detail/pool lockstep/detail/future lockstep/detail/group lockstep/detail/coroutine
      lockstep/detail/calls lockstep
      engine/kernel engine/kernel/strategies engine/kernel/exhaustive engine/kernel/search engine/sim
      engine/model_test/include/lockstep/detail/model_test engine/model_test/include/lockstep
      engine/model_test
      support
      explore/host explore/execution explore/memory explore/threads explore/io explore/report
      explore/suites explore/search explore/session
      check/scenario check/table check/parts check/judge check/run check/report
      faults/catalogue faults/mutants cli conform)");
  return std::vector<std::string>(std::istream_iterator<std::string>(words), {});
}();

/// The first of each pair includes nothing from the second, though the order would allow it.
const std::vector<std::pair<std::string, std::string>> kept_apart{
    {"engine/kernel", "lockstep"}, {"explore", "lockstep"}, {"explore", "engine/sim"},
    {"check", "explore"},          {"faults", "explore"},   {"cli", "explore"},
    {"conform", "explore"}};

std::ptrdiff_t rank_of(const fs::path& file) {
  return std::ranges::find(folder_order, file.parent_path().string()) - folder_order.begin();
}

/// Paths are relative to src. The library's public headers have fixed paths in one folder, so for
/// `includes_of` they stand for what they include.
std::set<fs::path> includes_of(const fs::path& file) {
  static const std::regex include(R"re(\n#include "([^"]+)")re");
  const std::string text = '\n' + check::read_file("src" / file);
  std::set<fs::path> found;
  for (std::sregex_iterator at(text.begin(), text.end(), include), end; at != end; ++at) {
    for (const fs::path& base : {file.parent_path(), {}, {"engine/model_test/include"}}) {
      const fs::path path = (base / at->str(1)).lexically_normal();
      if (!exists("src" / path)) continue;
      if (path.parent_path() == "lockstep" && file.string().starts_with("lockstep/")) {
        found.merge(includes_of(path));
      } else {
        found.insert(path);
      }
      break;
    }
  }
  return found;
}

TEST(Layout, AFolderIncludesOnlyThoseBeforeIt) {
  int includes = 0;
  for (const auto& entry : fs::recursive_directory_iterator("src")) {
    const fs::path file = entry.path().lexically_relative("src");
    if (file.extension() != ".hpp" && file.extension() != ".cpp") continue;
    EXPECT_LT(rank_of(file), std::ssize(folder_order)) << file << " is in an unknown folder";
    for (const fs::path& included : includes_of(file)) {
      const auto joins = [&](const auto& pair) {
        return file.string().starts_with(pair.first) && included.string().starts_with(pair.second);
      };
      EXPECT_TRUE(rank_of(included) <= rank_of(file) && std::ranges::none_of(kept_apart, joins))
          << file << " includes " << included;
      ++includes;
    }
  }
  EXPECT_GT(includes, 1000);
}

}  // namespace
}  // namespace lockstep::tests
