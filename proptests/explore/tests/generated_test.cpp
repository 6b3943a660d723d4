// `explore` against two authorities that are not ours: the C++ standard, and the C library itself.
#include <rapidcheck.h>

#include <ranges>
#include <sstream>

#include "explore_command.hpp"
#include "litmus_model.hpp"

namespace lockstep::tests {
namespace {

/// The variable asks for a longer search than CI's.
std::size_t cases() {
  const char* given = std::getenv("LOCKSTEP_GENERATED_CASES");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::stoul(given) : 60;
}

class ExploreGenerated : public Explore {
 protected:
  /// What `program` writes to descriptor 3.
  [[nodiscard]] std::string results_of(const std::string& program,
                                       const process::Command& arguments,
                                       const process::Command& variables) const {
    std::filesystem::remove_all(path("files"));
    for (const char* name : {"files/file", "files/folder/inner"})
      check::write_file(path(name), "text");
    std::filesystem::create_symlink("file", path("files/link"));
    const auto finished = process::run(
        process::Command{"sh", "-c", R"(cd "$0/files" && exec env "$@" 3>../results)", path("")} +
        variables + process::Command{LOCKSTEP_BUILD "/bin/" + program} + arguments);
    return check::read_file(path("results"), std::size_t{64} << 20U) +
           (finished.status == 0 ? "" : finished.output);
  }

  /// The lines that the runs write. If the search does not pass, its report is among them.
  [[nodiscard]] std::set<std::string> lines_of(const std::string& program,
                                               const process::Command& arguments,
                                               const process::Command& variables) const {
    std::istringstream lines(results_of(program, arguments, variables));
    return {std::istream_iterator<std::string>(lines), {}};
  }

  [[nodiscard]] std::set<std::string> outcomes_of(const litmus::Program& program,
                                                  const process::Command& variables) const {
    return lines_of("explored-litmus", threads_of(program), variables);
  }

  /// The JSON of an exhaustive search, with the runs' lines as `outcomes`.
  [[nodiscard]] nlohmann::json search_of(const litmus::Program& program) const {
    const auto finished = process::run(
        process::Command{"sh", "-c", R"(exec env "$@" 3>"$0")", path("results"),
                         "LOCKSTEP_JSON=1"} +
        exhaustive + process::Command{LOCKSTEP_BUILD "/bin/explored-litmus"} + threads_of(program));
    auto result = nlohmann::json::parse(finished.output);
    std::istringstream lines(check::read_file(path("results")));
    result["outcomes"] = std::set<std::string>{std::istream_iterator<std::string>(lines), {}};
    return result;
  }

  void compare_litmus_programs(std::size_t count) const;

  static process::Command threads_of(const litmus::Program& program) {
    process::Command threads(program.back().thread + 1);
    for (const litmus::Operation& op : program) threads[op.thread] += op.text();
    return threads;
  }

  const process::Command exhaustive{"LOCKSTEP_STRATEGY=exhaustive"};
  const process::Command sampled{"LOCKSTEP_SCHEDULES=1000"};

  /// With a fixed seed and count, and shrinking.
  template <class Property>
  static void holds_for_generated(Property property, std::size_t count = cases()) {
    rc::detail::TestParams parameters;
    parameters.seed = 1;
    parameters.maxSuccess = static_cast<int>(count);
    const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
    std::ostringstream text;
    rc::detail::printResultMessage(result, text);
    EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << text.str();
  }
};

using Order = std::memory_order;

/// Threads go from one place to the other, as in the classic tests, since that is where orders
/// matter.
litmus::Program generate_litmus() {
  const auto any = [](auto... values) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::element(values...));
  };
  litmus::Program program;
  int values = 0;
  const std::size_t threads = any(2U, 2U, 3U, 3U, 4U);
  // Most orders that matter need several operations of one strength.
  const Order usual = any(Order::relaxed, Order::relaxed, Order::acq_rel, Order::seq_cst);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    std::size_t place = thread == 0 ? 0 : any(1U, 1U, 0U);
    for (std::size_t left = threads == 2 ? any(2U, 3U) : any(1U, 2U, 2U); left > 0; --left) {
      const char kind = any('R', 'R', 'R', 'W', 'W', 'W', 'W', 'U', 'C');
      Order order = any(usual, usual, usual, Order::relaxed, Order::acq_rel, Order::seq_cst);
      if (order == Order::acq_rel) {
        order = kind == 'R'   ? Order::acquire
                : kind == 'W' ? Order::release
                              : any(Order::acquire, Order::release, Order::acq_rel);
      }
      program.push_back({kind, place, order, kind == 'R' ? 0 : ++values, thread,
                         kind == 'C' ? any(0, 0, 1, 2, 3, values + 1) : 0});
      if (left > 1 && any(false, false, true))
        program.push_back(
            {'F', 0,
             any(Order::acquire, Order::release, Order::acq_rel, Order::seq_cst, Order::seq_cst), 0,
             thread});
      place = any(1 - place, 1 - place, 1 - place, place);
    }
  }
  return program;
}

std::set<std::string> without(std::set<std::string> all, const std::set<std::string>& some) {
  for (const std::string& one : some) all.erase(one);
  return all;
}

void ExploreGenerated::compare_litmus_programs(std::size_t count) const {
  std::size_t executions = 0;
  std::size_t schedules = 0;
  const auto property = [&] {
    const litmus::Program program = generate_litmus();
    for (const auto& op : program) RC_LOG() << op.thread << ':' << op.text() << ' ';
    const litmus::Outcomes model = litmus::Executions(program).outcomes;
    const nlohmann::json search = search_of(program);
    RC_ASSERT(search["verdict"] == "pass");
    RC_ASSERT(search["outcomes"].get<std::set<std::string>>() == model.allowed);
    RC_ASSERT(search["executions"].get<std::size_t>() == model.executions);
    // A swap that could have succeeded on an older store is also tried where it only fails.
    if (std::ranges::count(program, 'C', &litmus::Operation::kind) == 0)
      RC_ASSERT(search["schedules"].get<std::size_t>() == model.executions);
    executions += model.executions;
    schedules += search["schedules"].get<std::size_t>();
  };
  holds_for_generated(property, count);
  RecordProperty("executions", std::to_string(executions));
  RecordProperty("schedules", std::to_string(schedules));
  EXPECT_LT(schedules, executions + (executions / 4));
}

TEST_F(ExploreGenerated, LitmusProgramsHaveTheExecutionsOfTheModel) {
  compare_litmus_programs(4 * cases());
}
using FullExploreGenerated = ExploreGenerated;
TEST_F(FullExploreGenerated, LitmusProgramsHaveTheExecutionsOfTheModel) {
  compare_litmus_programs(4000);
}

TEST_F(ExploreGenerated, SamplingShowsNothingThatTheModelForbidsAndNearlyAllThatItAllows) {
  std::size_t allowed = 0;
  std::size_t seen = 0;
  holds_for_generated([&] {
    const litmus::Program program = generate_litmus();
    for (const auto& op : program) RC_LOG() << op.thread << ':' << op.text() << ' ';
    const std::set<std::string> model = litmus::Executions(program).outcomes.allowed;
    const std::set<std::string> sample = outcomes_of(program, sampled);
    RC_ASSERT(without(sample, model) == std::set<std::string>());
    allowed += model.size();
    seen += sample.size();
  });
  RecordProperty("outcomes", std::to_string(seen) + " of " + std::to_string(allowed));
  EXPECT_GT(seen, allowed * 3 / 4);
}

TEST_F(ExploreGenerated, TheComparisonOfOutcomesCanFailEitherWay) {
  const auto buffering = [](Order order) {
    return litmus::Program{
        {'W', 0, order, 1, 0}, {'R', 1, order, 0, 0}, {'W', 1, order, 2, 1}, {'R', 0, order, 0, 1}};
  };
  const std::set<std::string> neither_sees_the_other{"0012"};
  const litmus::Program weak = buffering(Order::relaxed);
  EXPECT_EQ(without(outcomes_of(weak, exhaustive),
                    litmus::Executions(buffering(Order::seq_cst)).outcomes.allowed),
            neither_sees_the_other);
  EXPECT_EQ(without(litmus::Executions(weak).outcomes.allowed,
                    outcomes_of(weak, exhaustive + process::Command{"LOCKSTEP_MEMORY=sc"})),
            neither_sees_the_other);
}

TEST_F(ExploreGenerated, SequentiallyConsistentDataBehindARelaxedFlagMayBeStale) {
  const auto passing = [](Order of_flag) {
    return litmus::Program{{'W', 0, Order::seq_cst, 1, 0},
                           {'W', 1, of_flag, 2, 0},
                           {'R', 1, of_flag, 0, 1},
                           {'R', 0, Order::seq_cst, 0, 1}};
  };
  for (const process::Command& how : {exhaustive, sampled}) {
    EXPECT_EQ(without(outcomes_of(passing(Order::relaxed), how),
                      outcomes_of(passing(Order::seq_cst), how)),
              std::set<std::string>{"2012"});
  }
}

/// For explore/run_calls.cpp. Each program takes calls from two groups that can meet.
process::Command generate_calls() {
  const auto group = rc::gen::element<std::string>("lsLS", "mtcn", "TLS", "rwS", "fks", "pa", "o",
                                                   "WP", "zls", "Cm", "Fl", "Rs", "vV", "Kl");
  const std::string letters = *group + *group;
  process::Command threads(*rc::gen::element(2U, 3U));
  for (std::size_t i = 0; i < 4; ++i) threads[i % threads.size()] += *rc::gen::elementOf(letters);
  return threads;
}

/// One thread writes bytes of a word and another reads one. A word has room for three accesses.
TEST_F(ExploreGenerated, TheExhaustiveSearchFindsEachRaceThatSamplingFinds) {
  std::size_t races = 0;
  holds_for_generated([&] {
    const auto writes =
        rc::gen::container<std::string>(5, rc::gen::elementOf(std::string("01234A")));
    const process::Command threads{*writes + 'S',
                                   {*rc::gen::elementOf(std::string("56789B")), 'S'}};
    const auto has_race = [&](const process::Command& how) {
      return results_of("explored-mixed", threads, how).find("data-race") != std::string::npos;
    };
    const bool is_found = has_race(exhaustive);
    RC_ASSERT(is_found || !has_race({"LOCKSTEP_SCHEDULES=200"}));
    races += is_found ? 1 : 0;
  });
  EXPECT_TRUE(races > 0 && races < cases()) << races;
}

TEST_F(ExploreGenerated, TheReducedSearchReachesWhatTheOthersDoWithEveryKindOfCall) {
  holds_for_generated([this] {
    const process::Command threads = generate_calls();
    for (const std::string& calls : threads) RC_LOG() << calls << ' ';
    // Past these, the searches grow long.
    const auto count = [&](std::string_view letters) {
      return std::ranges::count_if(threads | std::views::join, [&](char c) {
        return letters.find(c) != std::string_view::npos;
      });
    };
    RC_PRE(count("cf") <= 1);
    const bool is_any = count("TcfaPzC") <= 1 && *rc::gen::arbitrary<bool>();
    const process::Command clock{is_any ? "LOCKSTEP_CLOCK=any" : "LOCKSTEP_CLOCK=ordered"};
    const auto reached = [&](const process::Command& how) {
      return lines_of("explored-mixed", threads,
                      clock + process::Command{"LOCKSTEP_RACES=ignore"} + how);
    };
    const std::set<std::string> reduced = reached(exhaustive);
    RC_ASSERT(without(reached(sampled), reduced) == std::set<std::string>());
    const process::Command bounded = exhaustive + process::Command{"LOCKSTEP_PREEMPTIONS=1"};
    RC_ASSERT(without(reached(bounded), reduced) == std::set<std::string>());
  });
}

class ExploreCalls : public ExploreGenerated, public testing::WithParamInterface<int> {};

TEST_P(ExploreCalls, GiveWhatTheCLibraryAndLinuxGiveInEveryRun) {
  std::size_t results = 0;
  holds_for_generated([&] {
    const auto number = rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 1 << 20));
    process::Command arguments{std::to_string(GetParam())};
    for (const auto& [call, choices] : *rc::gen::scale(
             3,
             rc::gen::container<std::vector<std::pair<int, int>>>(rc::gen::pair(number, number))))
      arguments.insert(arguments.end(), {std::to_string(call), std::to_string(choices)});
    const std::string native = results_of("native-calls", arguments, {});
    // The usual schedule comes before the two that are sampled.
    const std::string explored = results_of("explored-calls", arguments, {"LOCKSTEP_SCHEDULES=2"});
    RC_ASSERT(explored == repeat(native, 3));
    results += static_cast<std::size_t>(std::ranges::count(native, '\n'));
  });
  EXPECT_GT(results, 20U * cases());
}

constexpr std::array kinds_of_call{"locks", "the_process", "descriptors", "files"};
INSTANTIATE_TEST_SUITE_P(Of, ExploreCalls, testing::Range(0, 4), [](const auto& kind) {
  return kinds_of_call[static_cast<std::size_t>(kind.param)];
});

}  // namespace
}  // namespace lockstep::tests
