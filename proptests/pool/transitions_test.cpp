#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "model/invariants.hpp"
#include "model/promises.hpp"

namespace lockstep::model {
namespace {

using Plain = State<std::int64_t>;
using enum Transition;

/// Takes the transition only if the model allows it.
bool fire(Plain& state, Transition transition, std::int64_t seen = 1) {
  Plain next = state;
  bool allowed = true;
  apply(transition, next, seen, [&](bool guard) { allowed = allowed && guard; });
  if (allowed) state = next;
  return allowed;
}

Plain after(std::initializer_list<Transition> path) {
  Plain state = initial<std::int64_t>(0, 1, 1);
  for (const Transition transition : path) EXPECT_TRUE(fire(state, transition)) << name(transition);
  return state;
}

bool allows(std::initializer_list<Transition> path, Transition next, std::int64_t seen = 1) {
  Plain state = after(path);
  return fire(state, next, seen);
}

TEST(Model, FollowsATaskFromCallToTermination) {
  Plain state = after({call, reserve, start_with_task, finish, shut_down, leave, settle});
  EXPECT_TRUE(fire(state, tidy, 0));
  EXPECT_TRUE(fire(state, terminate));
  EXPECT_EQ(state.run_state, terminated);
  EXPECT_EQ(state.completed, 1);
}

TEST(Model, RefusesWhatNoPoolMayDo) {
  EXPECT_FALSE(allows({reserve}, reserve));
  EXPECT_FALSE(allows({Transition::stop}, reserve));
  EXPECT_FALSE(allows({Transition::stop}, shut_down));
  EXPECT_FALSE(allows({call, enqueue, call}, enqueue));
  EXPECT_FALSE(allows({reserve, start}, retire));
  EXPECT_FALSE(allows({reserve, start}, leave));
  EXPECT_FALSE(allows({reserve, shut_down}, tidy, 0));
  EXPECT_FALSE(allows({shut_down}, tidy, 1));
  EXPECT_FALSE(allows({}, tidy, 0));
}

TEST(Model, TheLastSlotCannotWalkAwayFromTheQueue) {
  EXPECT_FALSE(allows({reserve, call, enqueue, settle_offer, shut_down, give_up}, settle));
  EXPECT_TRUE(allows({reserve, call, enqueue, settle_offer, shut_down, give_up, reserve}, settle));
}

RC_GTEST_PROP(Model, AnyWalkKeepsTheInvariants, (const std::vector<std::uint8_t>& moves)) {
  Plain state = initial<std::int64_t>(0, *rc::gen::inRange(0, 3), *rc::gen::inRange(1, 3));
  for (const std::uint8_t move : moves) {
    const Plain before = state;
    fire(state, static_cast<Transition>(move % transition_names.size()), move % 3);
    RC_ASSERT(well_formed(state) && bounded(state) && quiet_end(state) && one_fate(state));
    RC_ASSERT(no_stranding(state) && monotone(before, state));
  }
}

TEST(Promises, AdmissionHasOneOrder) {
  EXPECT_EQ(expected_route({true, 0, 1, 2, true}), Route::new_worker);
  EXPECT_EQ(expected_route({true, 1, 1, 2, true}), Route::queue);
  EXPECT_EQ(expected_route({true, 1, 1, 2, false}), Route::new_worker);
  EXPECT_EQ(expected_route({true, 2, 1, 2, false}), Route::reject);
  EXPECT_EQ(expected_route({false, 0, 1, 2, true}), Route::reject);
  EXPECT_EQ(expected_route({true, 1, 1, 2, true, true}), Route::new_worker);
}

TEST(Promises, ATaskHasOneFate) {
  EXPECT_FALSE(judge({.runs = 1, .over = true}, "a"));
  EXPECT_FALSE(judge({.refused = true, .over = true}, "a"));
  EXPECT_TRUE(judge({.runs = 2}, "a"));
  EXPECT_TRUE(judge({.runs = 1, .refused = true}, "a"));
  EXPECT_TRUE(judge({.over = true}, "a"));
}

TEST(Promises, EachBadRestNamesItsPromise) {
  const auto broken = [](const Rest& rest) { return judge(rest).value_or(Breach{}).promise; };
  EXPECT_EQ(broken({.queued = 1, .workers = 1, .in_task = 1}), "");
  EXPECT_EQ(broken({.queued = 1}), "no-stranding");
  EXPECT_EQ(broken({.queued = 1, .workers = 1}), "no-stranding");
  EXPECT_EQ(broken({.workers = 2, .in_task = 2}), "bounded");
  EXPECT_EQ(broken({.run_state = shutdown}), "terminates");
  EXPECT_EQ(broken({.run_state = terminated, .terminated_hooks = 2}), "terminates");
  EXPECT_EQ(broken({.core = 1, .floor = 1}), "core-floor");
  EXPECT_EQ(broken({.workers = 1}), "core-floor");
}

}  // namespace
}  // namespace lockstep::model
