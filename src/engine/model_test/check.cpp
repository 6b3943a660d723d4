// Runs a model test: as `explore` asks if the program is linked with it, or else on real threads.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>

#include "listing.hpp"
#include "report.hpp"

namespace lockstep::detail::model_test {
namespace {

/// Null if the test can be run.
const char* what_is_wrong_with(const Subject& subject) {
  for (const Scenario& scenario : written_scenarios(subject)) {
    if (call_that_may_block_for_ever(subject, scenario))
      return "in some order of a written scenario's calls, the model blocks for ever";
  }
  constexpr std::size_t tries = 50;
  bool has_call = !subject.written.empty();
  for (std::size_t number = 0; subject.scenarios != 0 && !has_call && number < tries; ++number)
    has_call = !numbers_of(generate(subject, 0, 2 * number, nullptr)).empty();
  return has_call ? nullptr
                  : "the model test has no call to make: it has no operation or scenario, or each "
                    "blocks for ever";
}

struct Finding {
  Fault fault;
  std::string report;
};

std::optional<Finding> judge(const Subject& subject, const History& history,
                             const Invariant* broken) {
  if (broken != nullptr) return Finding{Fault::broken_invariant, report_of(history, *broken)};
  const auto dead_end = find_no_order(subject, history);
  return dead_end ? std::optional(Finding{Fault::no_order, report_of(history, *dead_end)})
                  : std::nullopt;
}

void offer_listed(const Subject& subject, const Hooks& hooks, bool with_every_small_one) {
  if (const char* fault = what_is_wrong_with(subject)) hooks.fail(Fault::cannot_run, fault);
  for (const Scenario& one : written_scenarios(subject))
    hooks.offer(numbers_of(one), Offer::written);
  if (!with_every_small_one) return;
  const auto all = every_scenario(subject);
  if (!all) return hooks.fail(Fault::cannot_run, "every_scenario_up_to asks for more than 100,000");
  for (const Scenario& one : *all) hooks.offer(numbers_of(one), Offer::usual);
}

void make_offers(const Subject& subject, const Hooks& hooks, Request request) {
  const Numbers numbers = request.numbers;
  if (request.is == Request::Is::list) return offer_listed(subject, hooks, numbers[0] != 0);
  if (request.is == Request::Is::shrink) {
    for (const Scenario& one : smaller(subject, scenario_of(subject, numbers).value_or(Scenario())))
      hooks.offer(numbers_of(one), Offer::usual);
    return;
  }
  const std::uint64_t seed = (std::uint64_t{numbers[0]} << 32U) + numbers[1];
  for (std::size_t i = 0; i < numbers[3]; ++i)
    hooks.offer(numbers_of(generate(subject, seed, numbers[2] + i, &hooks)), Offer::usual);
}

void serve_explore(const Subject& subject, const Hooks& hooks) {
  const Request request = hooks.begin({subject.scenarios, subject.calls_in_every_scenario});
  if (request.is == Request::Is::skip) return;
  hooks.set_scheduling(false);
  if (request.is != Request::Is::run) {
    make_offers(subject, hooks, request);
    hooks.end_offers();
  }
  const std::optional<Scenario> scenario = scenario_of(subject, request.numbers);
  if (std::optional<History> history = scenario ? prepare(subject, *scenario) : std::nullopt) {
    hooks.set_scheduling(true);
    const Invariant* const broken = run(subject, *history, &hooks);
    hooks.set_scheduling(false);
    if (const auto finding = judge(subject, *history, broken))
      hooks.fail(finding->fault, finding->report.c_str());
  }
  hooks.set_scheduling(true);
}

/// It may outlive its test, since a thread that hangs cannot be stopped.
class OnRealThreads {
 public:
  OnRealThreads(Subject subject, std::uint64_t seed) : subject_(std::move(subject)), seed_(seed) {}

  /// The report, or nothing if every run has an order.
  std::optional<std::string> search() {
    if (const char* fault = what_is_wrong_with(subject_)) return fault;
    for (const Scenario& scenario : written_scenarios(subject_)) {
      if (auto report = find_failure(scenario, 25 * runs_of_each)) return shrunk(scenario, *report);
    }
    for (std::size_t number = 0; number < subject_.scenarios; ++number) {
      const Scenario scenario = generate(subject_, seed_, number, nullptr);
      if (auto report = find_failure(scenario, runs_of_each)) return shrunk(scenario, *report);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t runs() const { return runs_; }
  [[nodiscard]] std::string current_plan() {
    const std::scoped_lock lock(mutex_);
    return plan_;
  }

 private:
  static constexpr std::size_t runs_of_each = 40;

  std::optional<std::string> find_failure(const Scenario& scenario, std::size_t runs) {
    History history = prepare(subject_, scenario).value_or(History());
    {
      const std::scoped_lock lock(mutex_);
      plan_ = plan_of(history);
    }
    for (; runs > 0; --runs) {
      const Invariant* const broken = run(subject_, history, nullptr, ++runs_);
      if (const auto finding = judge(subject_, history, broken)) return finding->report;
    }
    return std::nullopt;
  }

  std::string shrunk(const Scenario& scenario, const std::string& report) {
    for (const Scenario& simpler : smaller(subject_, scenario)) {
      if (const auto again = find_failure(simpler, 10 * runs_of_each))
        return shrunk(simpler, *again);
    }
    return report;
  }

  const Subject subject_;
  const std::uint64_t seed_;
  std::atomic<std::size_t> runs_ = 0;
  std::mutex mutex_;
  std::string plan_;
};

std::optional<std::string> search_on_real_threads(const Subject& subject, std::uint64_t seed) {
  constexpr std::chrono::seconds patience(20);
  const auto search = std::make_shared<OnRealThreads>(subject, seed);
  std::packaged_task<std::optional<std::string>()> task([search] { return search->search(); });
  auto report = task.get_future();
  std::thread searcher(std::move(task));
  for (std::size_t runs = 0; report.wait_for(patience) != std::future_status::ready;) {
    const std::size_t earlier = std::exchange(runs, search->runs());
    if (earlier != runs) continue;
    searcher.detach();
    return "these calls have not ended in 20 s, although the model blocks in no order of them:" +
           search->current_plan() + "\nIf a call may wait, say when with blocks_while.\n";
  }
  searcher.join();
  return report.get();
}

}  // namespace

void check(const Subject& subject, const char* file, int line) {
  if (const Hooks* hooks =
          lockstep_detail_model_hooks != nullptr ? lockstep_detail_model_hooks() : nullptr)
    return serve_explore(subject, *hooks);
  const char* given = std::getenv("LOCKSTEP_SEED");  // NOLINT(concurrency-mt-unsafe): never set
  const std::uint64_t seed = given != nullptr && *given != '\0' ? std::stoull(given) : 1;
  if (const auto report = search_on_real_threads(subject, seed)) {
    ADD_FAILURE_AT(file, line) << *report << "\nLOCKSTEP_SEED=" << seed
                               << " repeats the scenarios, but not the timing. With "
                                  "lockstep::explore, a failure has its steps and a token.";
  }
}

}  // namespace lockstep::detail::model_test
