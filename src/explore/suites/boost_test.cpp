#include <algorithm>

#include "explore/suites/framework.hpp"

namespace lockstep::explore {
namespace {

class BoostTest final : public Framework {
 public:
  [[nodiscard]] bool is_present() const override {
    return program_has_text("BOOST_TEST_LIST_CONTENT");
  }

  [[nodiscard]] bool only_informs(const Words& arguments) const override {
    return has_option(arguments,
                      {"--list_content", "--list_labels", "--help", "-?", "--usage", "--version"});
  }

  [[nodiscard]] Words to_list(Words arguments) const override {
    arguments.insert(arguments.begin() + 1, "--list_content=HRF");
    return arguments;
  }

  /// A tree, with four spaces for each level and a star after what would run.
  [[nodiscard]] Words cases_in(const std::string& listing,
                               const Words& /*arguments*/) const override {
    const Words lines = lines_of(listing);
    const auto depth_of = [&](std::size_t i) {
      return i < lines.size() ? lines[i].find_first_not_of(' ') / 4 : 0;
    };
    Words cases;
    Words path;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (depth_of(i) > path.size()) continue;
      std::string name = lines[i].substr(4 * depth_of(i));
      name.erase(std::min(name.find(": "), name.size()));  // Its description.
      const bool would_run = name.ends_with('*');
      path.resize(depth_of(i));
      path.push_back((path.empty() ? "" : path.back() + '/') + name.substr(0, name.size() - 1));
      if (would_run && depth_of(i + 1) <= depth_of(i)) cases.push_back(path.back());
    }
    return cases;
  }

  [[nodiscard]] Words to_run(Words arguments, const std::string& test_case) const override {
    if (const auto option = std::ranges::find(arguments, "-t"); option + 1 < arguments.end())
      arguments.erase(option, option + 2);
    std::erase_if(arguments, [](const std::string& word) {
      return is_option(word, {"--run_test", "--result_code"});
    });
    arguments.insert(arguments.begin() + 1, "--run_test=" + test_case);
    return arguments;
  }

  [[nodiscard]] bool ran_nothing(const std::string& output) const override {
    return output.find("no test cases matching filter") != std::string::npos ||
           output.find("test tree is empty") != std::string::npos;
  }
};

}  // namespace

const Framework& boost_test() {
  static const auto* const framework = new BoostTest();
  return *framework;
}

}  // namespace lockstep::explore
