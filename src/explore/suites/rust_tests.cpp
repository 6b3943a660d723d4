#include "explore/suites/framework.hpp"

namespace lockstep::explore {
namespace {

/// What `cargo test` builds.
class RustTests final : public Framework {
 public:
  [[nodiscard]] bool is_present() const override { return program_has_text("RUST_TEST_THREADS"); }
  [[nodiscard]] bool may_have_no_case() const override { return true; }

  [[nodiscard]] bool only_informs(const Words& arguments) const override {
    return has_option(arguments, {"--list", "--help", "-h"});
  }

  [[nodiscard]] Words to_list(Words arguments) const override {
    arguments.emplace_back("--list");
    return arguments;
  }

  [[nodiscard]] Words cases_in(const std::string& listing,
                               const Words& /*arguments*/) const override {
    constexpr std::string_view mark = ": test";
    Words cases;
    for (const std::string& line : lines_of(listing)) {
      if (line.ends_with(mark)) cases.push_back(line.substr(0, line.size() - mark.size()));
    }
    return cases;
  }

  [[nodiscard]] Words to_run(Words arguments, const std::string& test_case) const override {
    Words words{arguments.front(), "--exact", test_case, "--test-threads=1", "--nocapture"};
    if (has_option(arguments, {"--ignored", "--include-ignored"}))
      words.emplace_back("--include-ignored");
    return words;
  }

  [[nodiscard]] bool ran_nothing(const std::string& output) const override {
    return output.find("test result: ok. 0 passed; 0 failed;") != std::string::npos;
  }
};

}  // namespace

const Framework& rust_tests() {
  static const auto* const framework = new RustTests();
  return *framework;
}

}  // namespace lockstep::explore
