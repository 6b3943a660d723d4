// Runs a model test: as `explore` asks if the program is linked with it, or else on real threads.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>

#include "report.hpp"

namespace lockstep::detail::model_test {
namespace {

constexpr const char* nothing_to_call =
    "the model test has no call to make: it has no operation, or each blocks for ever";

bool can_make_a_call(const Subject& subject) {
  constexpr std::size_t tries = 50;
  for (std::size_t number = 0; number < tries; ++number) {
    if (!numbers_of(generate(subject, 0, number)).empty()) return true;
  }
  return false;
}

void offer_generated(const Subject& subject, const Hooks& hooks, Numbers numbers) {
  const std::uint64_t seed = (std::uint64_t{numbers[0]} << 32U) + numbers[1];
  if (numbers[2] == 0 && !can_make_a_call(subject)) hooks.fail(nothing_to_call);
  for (std::size_t i = 0; i < numbers[3]; ++i)
    hooks.offer(numbers_of(generate(subject, seed, numbers[2] + i)));
}

void serve_explore(const Subject& subject, const Hooks& hooks) {
  const auto [request, numbers] = hooks.begin(subject.scenarios);
  if (request == Request::Is::skip) return;
  hooks.set_scheduling(false);
  if (request == Request::Is::generate) {
    offer_generated(subject, hooks, numbers);
    hooks.end_offers();
  }
  const std::optional<Scenario> scenario = scenario_of(subject, numbers);
  if (request == Request::Is::shrink) {
    for (const Scenario& one : smaller(subject, scenario.value_or(Scenario())))
      hooks.offer(numbers_of(one));
    hooks.end_offers();
  }
  if (std::optional<History> history = scenario ? prepare(subject, *scenario) : std::nullopt) {
    hooks.set_scheduling(true);
    run(subject, *history, &hooks);
    hooks.set_scheduling(false);
    if (const auto dead_end = find_no_order(subject, *history))
      hooks.fail(report_of(*history, *dead_end).c_str());
  }
  hooks.set_scheduling(true);
}

/// It may outlive its test, since a thread that hangs cannot be stopped.
class OnRealThreads {
 public:
  OnRealThreads(Subject subject, std::uint64_t seed) : subject_(std::move(subject)), seed_(seed) {}

  /// The report, or nothing if every run has an order.
  std::optional<std::string> search() {
    if (!can_make_a_call(subject_)) return nothing_to_call;
    for (std::size_t number = 0; number < subject_.scenarios; ++number) {
      const Scenario scenario = generate(subject_, seed_, number);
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
      run(subject_, history, nullptr, ++runs_);
      if (const auto dead_end = find_no_order(subject_, history))
        return report_of(history, *dead_end);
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
           search->current_plan() + '\n';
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
