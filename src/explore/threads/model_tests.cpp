#include "explore/threads/model_tests.hpp"

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/story.hpp"
#include "explore/memory/novelty.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

using detail::model_test::TestSize, detail::model_test::Offer, detail::model_test::Numbers,
    detail::model_test::Request;

struct ModelTests {
  kernel::Cell cell;
  View of_ended_calls;
  std::uint32_t time = 0;
};

Request begin_model_test(TestSize size) {
  const InMode in_runtime;
  auto& met = execution.model_tests;
  met.push_back(size);
  const Numbers numbers = execution.options->scenario;
  if (numbers.empty() || numbers.front() != met.size() - 1) return {};
  // What the test framework has done so far is of no interest.
  if (execution.story != nullptr && execution.threads == 1 &&
      execution.story->failed_check.empty()) {
    execution.story->steps.clear();
    execution.story->last_write.clear();
    execution.story->last_of_thread.clear();
    execution.story->since_last_change.clear();
  }
  return {execution.question != nullptr ? execution.question->is : Request::Is::run,
          numbers.subspan(1)};
}

void offer_scenario(Numbers scenario, Offer is) {
  const InMode in_runtime;
  auto& offers = execution.question->offers;
  if (!offers.empty() && offers.back().is == Offer::if_run_fails) offers.pop_back();
  offers.push_back({{execution.options->scenario.front()}, is});
  offers.back().scenario.insert(offers.back().scenario.end(), scenario.begin(), scenario.end());
}

void end_offers() {
  mode = Mode::runtime;
  scheduler().stop();
}

void fail_model_test(detail::model_test::Fault fault, const char* report) {
  mode = Mode::runtime;
  fail(std::array{not_linearizable, broken_invariant, unfinished}[static_cast<std::size_t>(fault)],
       report);
}

void set_scheduling(bool is_on) { execution.schedules_atomics = is_on || living_threads() > 1; }

/// A call sees the stores of those that have ended, so their order in the schedule is one that a
/// program could tell. But they do not happen before it, which would hide races.
std::uint32_t mark_call(bool is_end) {
  const InMode in_runtime;
  auto& tests = of_execution<ModelTests>();
  // The steps of a long beginning would only hide those of the threads from a strategy that counts.
  constexpr std::uint32_t short_beginning = 8;
  if (execution.threads == 1 && tests.time >= short_beginning &&
      execution.options->has_newest_rules) {
    execution.schedules_atomics = false;
    return ++tests.time;
  }
  step(is_end ? Op::store : Op::load, tests.cell);
  if (is_end) {
    release(tests.of_ended_calls);
    note(Change::write);
  } else {
    execution.self->view.join(tests.of_ended_calls, /*only_visibility=*/true);
  }
  return ++tests.time;
}

void show_call_of_test(std::string (*text)(const void*, bool), const void* call, bool is_end,
                       bool may_block) {
  if (execution.story == nullptr) return;
  const InMode in_runtime;
  Step step = step_here(text(call, is_end));
  step.is_call_of_test = true;
  if (is_end || may_block) {
    execution.story->calls_that_should_not_block.erase(step.thread);
  } else {
    execution.story->calls_that_should_not_block[step.thread] = step.text;
  }
  add_step(std::move(step));
}

}  // namespace

}  // namespace lockstep::explore

extern "C" const lockstep::detail::model_test::Hooks* lockstep_detail_model_hooks() {
  using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own
  static constexpr lockstep::detail::model_test::Hooks hooks{
      begin_model_test, offer_scenario, end_offers, fail_model_test,  watch_code,
      take_novelty,     set_scheduling, mark_call,  show_call_of_test};
  return mode == Mode::program ? &hooks : nullptr;
}
