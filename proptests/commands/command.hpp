// Runs the built `lockstep` as a user would.
#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/child.hpp"
#include "support/text_file.hpp"

namespace lockstep::tests {

inline const std::string built_command = LOCKSTEP_BUILD "/bin/lockstep";

inline std::string repeat(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

inline process::Command operator+(process::Command words, const process::Command& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// Then `Entries.EachStillAppliesToTheLibrary` fails, and no other test need.
inline bool is_of_stale_entry(const process::Finished& finished) {
  return finished.status == 2 && finished.output.find("no longer applies") != std::string::npos;
}

class Command : public testing::Test {
 protected:
  /// `program` is relative to the build folder.
  static process::Finished run(process::Command words, const std::string& program = "bin/lockstep",
                               process::Errors errors = process::Errors::merged) {
    words.insert(words.begin(), LOCKSTEP_BUILD "/" + program);
    return process::run(words, errors);
  }

  static nlohmann::json json(process::Command words, int status,
                             const std::string& program = "bin/lockstep") {
    words.insert(words.begin() + 1, "--json");
    const auto finished = run(std::move(words), program, process::Errors::dropped);
    EXPECT_EQ(finished.status, status) << finished.output;
    return nlohmann::json::parse(finished.output);
  }

  static void expect(const process::Finished& finished, int status,
                     std::initializer_list<std::string> parts) {
    EXPECT_EQ(finished.status, status) << finished.output;
    for (const std::string& part : parts)
      EXPECT_PRED_FORMAT2(testing::IsSubstring, part, finished.output);
  }

  [[nodiscard]] std::string path(const std::string& name) const { return scratch_.path() / name; }

  [[nodiscard]] std::string file(const std::string& text,
                                 const std::string& name = "given.json") const {
    check::write_file(path(name), text);
    return path(name);
  }

 private:
  process::ScratchFolder scratch_;
};

}  // namespace lockstep::tests
