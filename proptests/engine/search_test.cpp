// The kernel's scheduler and search.
#include <gtest/gtest.h>

#include <set>

#include "check/run/simulate.hpp"
#include "check/scenario/generator.hpp"
#include "engine/kernel/number_set.hpp"
#include "engine/kernel/scheduler.hpp"
#include "engine/kernel/search/driver.hpp"
#include "engine/kernel/strategies/replay.hpp"

namespace lockstep::detail::kernel {
namespace {

template <class Main>
Outcome run_with(Strategy& strategy, Main main, Setup setup = {}) {
  return Scheduler::run(make_body(std::move(main)), strategy, setup);
}

TEST(NumberSet, AgreesWithTheStandardSetAsItGrows) {
  NumberSet ours;
  std::set<std::uint64_t> standard;
  Random random(1);
  for (std::size_t i = 1; i <= 5000; ++i) {
    const std::uint64_t number = std::uint64_t{random.below(i)} << (random.one_in(2) ? 0U : 48U);
    ASSERT_EQ(ours.contains(number), standard.contains(number));
    ASSERT_EQ(ours.insert(number), standard.insert(number).second);
    ASSERT_EQ(ours.size(), standard.size());
  }
}

TEST(Scheduler, NoticesAListOfMovesThatIsOutOfDate) {
  const auto unlock_by = [](bool tells_scheduler) {
    Cell mutex;
    Cell other;
    Replay usual({});
    return run_with(usual,
                    [&] {
                      Scheduler& scheduler = Scheduler::current();
                      scheduler.lock(mutex, {});
                      scheduler.start("", make_body([&] { Scheduler::current().lock(mutex, {}); }),
                                      {});
                      scheduler.step(Op::yield, other, {});
                      tells_scheduler ? scheduler.unlock(mutex) : mutex.owner.reset();
                      scheduler.step(Op::load, other, {});
                      scheduler.step(Op::load, other, {});
                    },
                    {.checks_kept_moves = true});
  };
  EXPECT_FALSE(unlock_by(true).failure);
  EXPECT_EQ(unlock_by(false).failure.value_or(Failure{}).kind, stale_moves);
}

TEST(Scheduler, KeepsItsListOfMovesRightInGeneratedScenarios) {
  check::Coverage unused;
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    const auto strategy =
        Sample{0, seed, Sampling::blend}.strategy(100, seed % 2 == 0 ? Clock::any : Clock::ordered);
    ASSERT_FALSE(
        simulate(check::generate(seed), *strategy, unused, {.checks_kept_moves = true}).failure)
        << seed;
  }
}

TEST(Scheduler, AWaitDeclaresTheMutexThatItUnlocks) {
  struct Spy final : Strategy {
    std::size_t next(const Choice& choice) override {
      for (const Move& move : choice.moves) conflicts = conflicts || move.conflicts_with(locking);
      return choice.preferred;
    }
    std::size_t pick(std::size_t /*options*/) override { return 0; }
    Move locking{};
    bool conflicts = false;
  } spy;
  Cell mutex;
  Cell condition;
  spy.locking = {1, Wake::ready, true, &mutex, nullptr};
  run_with(spy, [&] {
    Scheduler::current().set_owner(mutex, 0);
    Scheduler::current().wait(condition, &mutex, Instant(1), {});
  });
  EXPECT_TRUE(spy.conflicts);
}

TEST(Scheduler, SpinnersNeverStarveAThread) {
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    Cell flag;
    int steps_left = 20;
    const auto spin = [&] {
      while (steps_left > 0) Scheduler::current().step(Op::yield, flag, {});
    };
    const Outcome outcome = run_with(*make_sampler(Sampling::pos, seed, 100),
                                     [&] {
                                       for (int i = 0; i < 3; ++i)
                                         Scheduler::current().start("", make_body(spin), {});
                                       for (Cell own; steps_left > 0; --steps_left)
                                         Scheduler::current().step(Op::store, own, {});
                                     },
                                     {.max_steps = 2000});
    ASSERT_FALSE(outcome.failure) << seed;
  }
}

/// Each run's length comes from what was learnt, so the total shows when that was.
class Learner final : public Subject<Totals> {
 public:
  explicit Learner(const Plan& plan) : plan_(plan) {}
  void run(const Sample& sample, Totals& batch) override {
    Outcome outcome;
    outcome.steps = 1 + (mix(sample.seed, learnt_) % 100);
    batch.count(outcome, {}, plan_, sample.number);
  }
  void learn(const Totals& batch) override { learnt_ = mix(learnt_, batch.steps); }

 private:
  const Plan& plan_;
  std::uint64_t learnt_ = 0;
};

TEST(Search, WhatIsLearntDoesNotDependOnTheJobs) {
  const auto steps_with = [](std::size_t jobs, std::uint64_t seed) {
    const Plan plan{.seed = seed, .schedules = 20'000, .jobs = jobs};
    Learner learner(plan);
    const Totals total = sample(learner, plan);
    EXPECT_EQ(total.schedules, 20'000U);
    return total.steps;
  };
  EXPECT_EQ(steps_with(1, 1), steps_with(4, 1));
  EXPECT_NE(steps_with(1, 1), steps_with(1, 2));
}

}  // namespace
}  // namespace lockstep::detail::kernel
