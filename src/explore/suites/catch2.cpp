// Versions 2 and 3.
#include "explore/suites/framework.hpp"

namespace lockstep::explore {
namespace {

class Catch2 final : public Framework {
 public:
  [[nodiscard]] bool is_present() const override { return program_has_text("--wait-for-keypress"); }

  [[nodiscard]] bool only_informs(const Words& arguments) const override {
    return has_option(
        arguments, {"-l", "--list-tests", "--list-test-names-only", "-t", "--list-tags",
                    "--list-reporters", "--list-listeners", "--libidentify", "-h", "-?", "--help"});
  }

  [[nodiscard]] Words to_list(Words arguments) const override {
    arguments = without(arguments, {"-r", "--reporter", "-o", "--out", "-v", "--verbosity"},
                        /*drops_names=*/false);
    if (program_has_text("--list-test-names-only")) {
      arguments.emplace_back("--list-test-names-only");
    } else {
      arguments.insert(arguments.end(), {"--list-tests", "--verbosity", "quiet"});
    }
    return arguments;
  }

  [[nodiscard]] Words cases_in(const std::string& listing,
                               const Words& /*arguments*/) const override {
    Words cases = lines_of(listing);
    for (std::string& name : cases) {
      if (name.starts_with("\"#") && name.ends_with('"')) name = name.substr(1, name.size() - 2);
    }
    std::erase(cases, "");
    return cases;
  }

  [[nodiscard]] Words to_run(Words arguments, const std::string& test_case) const override {
    arguments = without(
        arguments,
        {"-f", "--input-file", "-r", "--reporter", "-o", "--out", "--shard-count", "--shard-index"},
        /*drops_names=*/true);
    arguments.push_back((test_case.starts_with('-') ? "\\" : "") + escaped(test_case, "\\,[]~\""));
    return arguments;
  }

  [[nodiscard]] bool ran_nothing(const std::string& output) const override {
    return output.find("\nNo tests ran") != std::string::npos ||
           output.find("test cases: 1 | 1 skipped") != std::string::npos;
  }

  [[nodiscard]] std::string junit_file(const Words& arguments) const override {
    const std::string reporter = value_of(arguments, {"-r", "--reporter"});
    return reporter == "junit" || reporter == "JUnit" ? value_of(arguments, {"-o", "--out"}) : "";
  }

 private:
  /// Names and tags are the words that are neither an option nor its value.
  static Words without(const Words& arguments, std::initializer_list<std::string_view> options,
                       bool drops_names) {
    Words kept{arguments.front()};
    for (std::size_t i = 1; i < arguments.size(); ++i) {
      const std::string& word = arguments[i];
      const bool has_value = word.find('=') == std::string::npos && i + 1 < arguments.size() &&
                             is_option(word, {"-o",
                                              "--out",
                                              "-r",
                                              "--reporter",
                                              "-n",
                                              "--name",
                                              "-x",
                                              "--abortx",
                                              "-w",
                                              "--warn",
                                              "-d",
                                              "--durations",
                                              "-D",
                                              "--min-duration",
                                              "-f",
                                              "--input-file",
                                              "-c",
                                              "--section",
                                              "-v",
                                              "--verbosity",
                                              "--order",
                                              "--rng-seed",
                                              "--use-colour",
                                              "--colour-mode",
                                              "--wait-for-keypress",
                                              "--shard-count",
                                              "--shard-index",
                                              "--benchmark-samples",
                                              "--benchmark-resamples",
                                              "--benchmark-confidence-interval",
                                              "--benchmark-warmup-time"});
      const bool is_kept =
          word.starts_with('-') ? !is_option(word, options) : !drops_names && !word.empty();
      if (is_kept) kept.push_back(word);
      if (has_value && is_kept) kept.push_back(arguments[i + 1]);
      if (has_value) ++i;
    }
    return kept;
  }
};

}  // namespace

const Framework& catch2() {
  static const auto* const framework = new Catch2();
  return *framework;
}

}  // namespace lockstep::explore
