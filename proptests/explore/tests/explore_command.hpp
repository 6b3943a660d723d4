// Runs `lockstep explore` on the programs in proptests/explore.
#pragma once

#include <regex>

#include "proptests/commands/command.hpp"

namespace lockstep::tests {

struct Subject {
  std::string name;
  std::string kind;  ///< Empty if it is correct.
};

inline std::vector<Subject> subjects_in(const std::string& file) {
  const std::string text = check::read_file("proptests/explore/" + file);
  const std::regex declaration(R"re(\n(?:BUG|CORRECT)\((\w+)(?:,\s+"(.*)")?\))re");
  std::vector<Subject> all;
  for (std::sregex_iterator at(text.begin(), text.end(), declaration), end; at != end; ++at)
    all.push_back({(*at)[1], (*at)[2]});
  EXPECT_FALSE(all.empty()) << file;
  return all;
}

class Explore : public Command {
 protected:
  [[nodiscard]] nlohmann::json search(const process::Command& arguments, int status,
                                      const std::string& schedules,
                                      const process::Command& options = {}) const {
    return json(process::Command{"explore", subjects, "--seed", "1", "--jobs", "1", "--schedules",
                                 schedules, "--failures", path("failures")} +
                    options + process::Command{"--"} + arguments,
                status);
  }

  void passes(const process::Command& arguments, const std::string& schedules,
              const process::Command& options = {}) const {
    SCOPED_TRACE(arguments.front());
    EXPECT_EQ(search(arguments, 0, schedules, options).value("verdict", ""), "pass");
  }

  void finds_and_replays(const Subject& bug, const process::Command& options = {}) const {
    SCOPED_TRACE(bug.name);
    const auto found = search({bug.name}, 1, "100000", options);
    ASSERT_EQ(found.value("kind", ""), bug.kind) << found;
    const auto again = search({bug.name}, 1, "1", {"--replay", found["replay"]});
    EXPECT_EQ(again["searched"], false);
    for (const char* key : {"kind", "message", "details", "replay"})
      EXPECT_EQ(again[key], found[key]);
    // A status has no place, unless a call gave it.
    if (found["message"].get<std::string>().starts_with("the program exits")) return;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, ".cpp:", found["details"].get<std::string>());
  }

  /// Each bug in the file is found, and its fix and every correct program pass.
  void judges_each_in(const std::string& file, const std::string& schedules) const {
    for (const Subject& subject : subjects_in(file)) {
      if (!subject.kind.empty()) finds_and_replays(subject);
      passes({subject.name, "fixed"}, schedules);
    }
  }

  /// Builds and searches a C program.
  [[nodiscard]] process::Finished explore_c(const std::string& text,
                                            const process::Command& more = {}) const {
    return run(
        process::Command{"explore", file(text, "given.c"), "--seed", "1", "--schedules", "200"} +
        more);
  }

  std::string subjects = LOCKSTEP_BUILD "/bin/explore-subjects";
};

}  // namespace lockstep::tests
