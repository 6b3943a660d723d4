// What it takes to search a test program case by case.
#pragma once

#include <string>
#include <vector>

namespace lockstep::explore {

using Words = std::vector<std::string>;

class Framework {
 public:
  Framework() = default;
  Framework(const Framework&) = delete;
  Framework& operator=(const Framework&) = delete;
  virtual ~Framework() = default;

  /// Whether a module of the program holds it.
  [[nodiscard]] virtual bool is_present() const = 0;
  /// Whether these arguments ask for a listing or for help, and run no test.
  [[nodiscard]] virtual bool only_informs(const Words& arguments) const = 0;
  /// The arguments that list the cases which `arguments` would run.
  [[nodiscard]] virtual Words to_list(Words arguments) const = 0;
  [[nodiscard]] virtual Words cases_in(const std::string& listing,
                                       const Words& arguments) const = 0;
  [[nodiscard]] virtual Words to_run(Words arguments, const std::string& test_case) const = 0;
  /// Whether a run with this output ran no case.
  [[nodiscard]] virtual bool ran_nothing(const std::string& output) const = 0;
};

const Framework& google_test();

/// Null for a program that uses none of them.
const Framework* framework_of_program();

/// Frameworks are usually linked statically, where they have no symbols that we can look up.
bool program_has_text(std::string_view text);

}  // namespace lockstep::explore
