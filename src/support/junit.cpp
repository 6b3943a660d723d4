#include "support/junit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"

namespace lockstep::check {
namespace {

/// A program's output need not be UTF-8, which would spoil the whole file.
std::string as_xml(std::string_view text) {
  std::string ascii;
  for (const char c : text)
    ascii += static_cast<unsigned char>(c) < 0x80
                 ? std::string(1, c)
                 : fmt::format("\\x{:02X}", static_cast<unsigned char>(c));
  return escape_markup(ascii);
}

}  // namespace

std::string junit_xml(const std::string& suite, const std::vector<JunitCase>& cases,
                      double seconds) {
  using Result = JunitCase::Result;
  const auto count = [&](Result result) {
    return std::ranges::count(cases, result, &JunitCase::result);
  };
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
      "time=\"{:.3f}\">\n",
      as_xml(suite), cases.size(), count(Result::failed), count(Result::error),
      count(Result::skipped), seconds);
  for (const JunitCase& one : cases) {
    xml += fmt::format(R"(  <testcase classname="{}" name="{}">)", as_xml(one.group),
                       as_xml(one.name));
    if (one.result == Result::failed) {
      xml += fmt::format("<failure message=\"{}\">{}</failure>", as_xml(one.message),
                         as_xml(one.text));
    } else if (one.result != Result::passed) {
      xml += fmt::format("<{} message=\"{}\"/>", one.result == Result::error ? "error" : "skipped",
                         as_xml(one.message));
    }
    xml += "</testcase>\n";
  }
  return xml + "</testsuite>\n";
}

}  // namespace lockstep::check
