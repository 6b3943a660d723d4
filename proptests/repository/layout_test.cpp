// Includes point one way, as docs/architecture.md says.
#include <map>
#include <regex>
#include <set>

#include "proptests/commands/command.hpp"

namespace lockstep::tests {
namespace {

TEST(Layout, AFolderIncludesOnlyThoseBelowIt) {
  const std::vector<std::string> order{"support", "scenario",  "table", "judge",  "check",
                                       "report",  "catalogue", "cli",   "conform"};
  std::map<std::string, std::set<std::string>> allowed{
      {"lockstep", {"lockstep"}},
      {"kernel", {"exhaustive", "search", "strategies"}},
      {"model_test", {"lockstep"}},
      {"process", {"process"}},
      {"sim", {"lockstep", "kernel"}}};
  std::set<std::string> below{"model", "lockstep", "kernel", "process", "sim"};
  for (const std::string& folder : order) {
    below.insert(folder);
    allowed[folder] = below;
  }
  allowed["explore"] = {"explore", "kernel", "model_test", "process", "report", "support"};
  allowed["mutants"] = below;
  allowed["mutants"].insert("mutants");

  const std::regex include(R"(#include "(?:\.\./)?(\w+)/)");
  int includes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator("src")) {
    if (file.path().extension() != ".hpp" && file.path().extension() != ".cpp") continue;
    const std::string folder = *std::next(file.path().begin());
    const std::string text = check::read_file(file);
    for (std::sregex_iterator at(text.begin(), text.end(), include), end; at != end;
         ++at, ++includes) {
      EXPECT_TRUE(allowed.at(folder).contains((*at)[1])) << file << " includes from " << (*at)[1];
    }
  }
  EXPECT_GT(includes, 200);
}

}  // namespace
}  // namespace lockstep::tests
