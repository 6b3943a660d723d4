#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>

#include "explore/suites/framework.hpp"

namespace lockstep::explore {
namespace {

/// The filters of every `--run_test`, or else of the variable that stands for it.
Words filters_in(const Words& arguments) {
  Words filters;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_option(arguments[i], {"--run_test", "-t"})) continue;
    const Words option{arguments[i], i + 1 < arguments.size() ? arguments[i + 1] : ""};
    for (const std::string& filter : split(value_of(option, {"--run_test", "-t"}), ':'))
      filters.push_back(filter);
  }
  const char* variable = secure_getenv("BOOST_TEST_RUN_FILTERS");
  return filters.empty() && variable != nullptr ? split(variable, ':') : filters;
}

/// Each level of a filter, between slashes, has patterns between commas.
bool filter_covers(const std::string& filter, const std::string& test_case) {
  Words levels = split(filter, '/');
  std::erase(levels, "");
  const Words names = split(test_case, '/');
  const auto level_matches = [](const std::string& level, const std::string& name) {
    return std::ranges::any_of(split(level, ','), [&](const std::string& pattern) {
      return fnmatch(escaped(pattern, "[?\\").c_str(), name.c_str(), 0) == 0;
    });
  };
  return levels.size() <= names.size() &&
         std::equal(levels.begin(), levels.end(), names.begin(), level_matches);
}

/// The listing takes no notice of filters, so we apply them. One with `!` wins, wherever it stands.
bool is_chosen(const std::string& test_case, bool runs_by_default, const Words& filters) {
  const auto selects = [](const std::string& filter) {
    return !filter.starts_with('!') && !filter.starts_with('+');
  };
  bool chosen = runs_by_default && std::ranges::none_of(filters, selects);
  for (const std::string& filter : filters) {
    if (!filter_covers(filter.substr(selects(filter) ? 0 : 1), test_case)) continue;
    if (filter.starts_with('!')) return false;
    chosen = true;
  }
  return chosen;
}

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
  [[nodiscard]] Words cases_in(const std::string& listing, const Words& arguments) const override {
    const Words filters = filters_in(arguments);
    // The listing has no labels, so the cases that one chooses are searched together.
    if (std::ranges::any_of(filters, [](const std::string& f) { return f.find('@') < 2; }))
      return {};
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
      if (depth_of(i + 1) <= depth_of(i) && is_chosen(path.back(), would_run, filters))
        cases.push_back(path.back());
    }
    return cases;
  }

  [[nodiscard]] Words to_run(Words arguments, const std::string& test_case) const override {
    if (const auto option = std::ranges::find(arguments, "-t"); option + 1 < arguments.end())
      arguments.erase(option, option + 2);
    std::erase_if(arguments, [](const std::string& word) {
      return is_option(word, {"--run_test", "--result_code", "--color_output"});
    });
    arguments.insert(arguments.begin() + 1, {"--run_test=" + test_case, "--color_output=no"});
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
