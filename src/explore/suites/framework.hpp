// What it takes to search a test program case by case.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

namespace lockstep::explore {

/// The first is the program's name.
using Words = std::vector<std::string>;

class Framework {
 public:
  virtual ~Framework() = default;

  /// Whether a module of the program holds it.
  [[nodiscard]] virtual bool is_present() const = 0;
  /// Whether these arguments ask for a listing or for help, and run no test.
  [[nodiscard]] virtual bool only_informs(const Words& arguments) const = 0;
  /// Whether its users give one filter to many programs, so that matching nothing is no mistake.
  [[nodiscard]] virtual bool may_have_no_case() const { return false; }
  /// Call before the first run of a search.
  virtual void prepare() const {}
  /// Whether the listed case with this index falls to this process, if the framework has shards.
  [[nodiscard]] virtual bool is_own_share(std::size_t /*index*/) const { return true; }
  /// The arguments that list the cases which `arguments` would run.
  [[nodiscard]] virtual Words to_list(Words arguments) const = 0;
  [[nodiscard]] virtual Words cases_in(const std::string& listing,
                                       const Words& arguments) const = 0;
  [[nodiscard]] virtual Words to_run(Words arguments, const std::string& test_case) const = 0;
  /// Whether a run with this output ran no case, or skipped the only one.
  [[nodiscard]] virtual bool ran_nothing(const std::string& output) const = 0;
  /// Where these arguments ask for JUnit XML, or nothing.
  [[nodiscard]] virtual std::string junit_file(const Words& /*arguments*/) const { return ""; }
};

const Framework& boost_test();
const Framework& catch2();
const Framework& doctest();
const Framework& google_test();
const Framework& rust_tests();

/// Null for a program that uses none of them.
const Framework* framework_of_program();

// For the frameworks' own files.

/// Frameworks are usually linked statically, where they have no symbols that we can look up.
bool program_has_text(std::string_view text);
/// Whether `word` is one of these options, with or without `=VALUE`.
bool is_option(const std::string& word, std::initializer_list<std::string_view> options);
bool has_option(const Words& arguments, std::initializer_list<std::string_view> options);
/// What follows `=` in the last such option, or else the next word.
std::string value_of(const Words& arguments, std::initializer_list<std::string_view> options);
Words split(const std::string& text, char separator);
inline Words lines_of(const std::string& text) { return split(text, '\n'); }
/// With a backslash before each of `special`.
std::string escaped(const std::string& text, std::string_view special);

}  // namespace lockstep::explore
