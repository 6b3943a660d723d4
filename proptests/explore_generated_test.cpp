// `explore` against two authorities that are not ours: the C++ standard, and the C library itself.
#include <rapidcheck.h>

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
    return check::read_file(path("results")) + (finished.status == 0 ? "" : finished.output);
  }

  [[nodiscard]] std::set<std::string> outcomes_of(const litmus::Program& program,
                                                  const std::string& schedules,
                                                  const std::string& memory = "weak") const {
    process::Command threads(program.back().thread + 1);
    for (const litmus::Operation& op : program) threads[op.thread] += op.text();
    std::istringstream lines(
        results_of("explored-litmus", threads,
                   {"LOCKSTEP_SCHEDULES=" + schedules, "LOCKSTEP_MEMORY=" + memory}));
    return {std::istream_iterator<std::string>(lines), {}};
  }

  /// With a fixed seed and count, and shrinking.
  template <class Property>
  static void holds_for_generated(Property property) {
    rc::detail::TestParams parameters;
    parameters.seed = 1;
    parameters.maxSuccess = static_cast<int>(cases());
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
  const std::size_t threads = any(2U, 2U, 3U);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    std::size_t place = thread == 0 ? 0 : any(1U, 1U, 0U);
    for (const bool is_first : {true, false}) {
      const char kind = any('R', 'R', 'W', 'W', 'U');
      const Order one_sided = kind == 'R'   ? Order::acquire
                              : kind == 'W' ? Order::release
                                            : any(Order::acquire, Order::release, Order::acq_rel);
      program.push_back({kind, place, any(Order::relaxed, one_sided, Order::seq_cst),
                         kind == 'R' ? 0 : ++values, thread});
      if (is_first && thread < 2 && any(false, false, true))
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

TEST_F(ExploreGenerated, LitmusProgramsHaveTheOutcomesThatTheStandardAllows) {
  holds_for_generated([this] {
    const litmus::Program program = generate_litmus();
    for (const auto& op : program) RC_LOG() << op.thread << ':' << op.text() << ' ';
    const litmus::Outcomes outcomes = litmus::Executions(program).outcomes;
    std::set<std::string> seen = outcomes_of(program, "1500");
    if (!without(outcomes.in_running_order, seen).empty()) seen = outcomes_of(program, "80000");
    const std::set<std::string> forbidden = without(seen, outcomes.allowed);
    const std::set<std::string> missed = without(outcomes.in_running_order, seen);
    RC_ASSERT(forbidden == std::set<std::string>());
    RC_ASSERT(missed == std::set<std::string>());
  });
}

TEST_F(ExploreGenerated, TheComparisonOfOutcomesCanFailEitherWay) {
  const auto buffering = [](Order order) {
    return litmus::Program{
        {'W', 0, order, 1, 0}, {'R', 1, order, 0, 0}, {'W', 1, order, 2, 1}, {'R', 0, order, 0, 1}};
  };
  const std::set<std::string> neither_sees_the_other{"0012"};
  const litmus::Program weak = buffering(Order::relaxed);
  EXPECT_EQ(without(outcomes_of(weak, "1000"),
                    litmus::Executions(buffering(Order::seq_cst)).outcomes.allowed),
            neither_sees_the_other);
  EXPECT_EQ(
      without(litmus::Executions(weak).outcomes.in_running_order, outcomes_of(weak, "1000", "sc")),
      neither_sees_the_other);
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
