#include "explore/threads/model_tests.hpp"

#include "explore/memory/shadow.hpp"
#include "explore/execution/steps.hpp"
#include "explore/threads/threads.hpp"
#include "explore/execution/story.hpp"

namespace lockstep::explore {
namespace {

using detail::model_test::Numbers, detail::model_test::Request;

struct ModelTests {
  std::vector<std::size_t> scenarios;
  kernel::Cell cell;
  View of_ended_calls;
  std::uint32_t time = 0;

  void reset() {
    scenarios.clear();
    of_ended_calls.clear();
    time = 0;
  }
};

Request begin_model_test(std::size_t scenarios) {
  const InMode in_runtime;
  auto& met = for_this_run<ModelTests>().scenarios;
  met.push_back(scenarios);
  const Numbers numbers = run.options->scenario;
  if (numbers.empty() || numbers.front() != met.size() - 1) return {};
  // What the test framework has done so far is of no interest.
  if (run.story != nullptr && run.threads == 1 && run.story->failed_check.empty()) {
    run.story->steps.clear();
    run.story->last_write.clear();
    run.story->last_of_thread.clear();
    run.story->since_last_change.clear();
  }
  return {run.question != nullptr ? run.question->is : Request::Is::run, numbers.subspan(1)};
}

void offer_scenario(Numbers scenario) {
  const InMode in_runtime;
  auto& offer = run.question->offers.emplace_back(1, run.options->scenario.front());
  offer.insert(offer.end(), scenario.begin(), scenario.end());
}

void end_offers() {
  mode = Mode::runtime;
  scheduler().stop();
}

void fail_model_test(const char* report) {
  mode = Mode::runtime;
  fail(not_linearizable, report);
}

void set_scheduling(bool is_on) { run.schedules_atomics = is_on || living_threads() > 1; }

/// A call sees the stores of those that have ended, so their order in the schedule is one that a
/// program could tell. But they do not happen before it, which would hide races.
std::uint32_t mark_call(bool is_end) {
  const InMode in_runtime;
  auto& tests = for_this_run<ModelTests>();
  step(is_end ? Op::store : Op::load, tests.cell);
  if (is_end) {
    release(tests.of_ended_calls);
    note(Change::write);
  } else {
    run.self->view.join(tests.of_ended_calls, /*only_visibility=*/true);
  }
  return ++tests.time;
}

void show_call_of_test(std::string (*text)(const void*, bool), const void* call, bool is_end) {
  if (run.story == nullptr) return;
  const InMode in_runtime;
  Step step = step_here(text(call, is_end));
  step.is_call_of_test = true;
  add_step(std::move(step));
}

}  // namespace

const std::vector<std::size_t>& model_tests_of_run() {
  return for_this_run<ModelTests>().scenarios;
}

}  // namespace lockstep::explore

extern "C" const lockstep::detail::model_test::Hooks* lockstep_detail_model_hooks() {
  using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own
  static constexpr lockstep::detail::model_test::Hooks hooks{
      begin_model_test, offer_scenario, end_offers,       fail_model_test,
      set_scheduling,   mark_call,      show_call_of_test};
  return mode == Mode::program ? &hooks : nullptr;
}
