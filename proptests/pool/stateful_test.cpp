// A model test, and the first file to read. RapidCheck generates a list of commands. Each says what
// it does to a plain model of a pool, and does it to a real pool. Then the two must agree.
//
// It runs in the simulator, or with LOCKSTEP_ON_REAL_THREADS under ThreadSanitizer.
#include <gtest/gtest.h>
#include <rapidcheck/state.h>

#include "pool_under_test.hpp"

namespace lockstep::tests {
namespace {

/// A pool at rest. Each task waits at a gate of its own, so a worker is busy until that is opened.
struct Model {
  std::size_t core = 0, max = 0, capacity = 0;
  bool is_shut_down = false;
  bool has_retired_workers = false;
  std::size_t tasks = 0;
  Seen seen{};

  [[nodiscard]] std::size_t workers() const { return seen.threads_started - seen.threads_ended; }
  [[nodiscard]] std::size_t idle() const { return workers() - seen.running.size(); }

  /// What the workers then do by themselves.
  void settle() {
    seen.threads_ended += std::min(idle(), workers() - std::min(workers(), max));
    for (; idle() > 0 && !queue.empty(); queue.pop_front()) seen.running.insert(queue.front());
    if (is_shut_down) seen.threads_ended += idle();
    seen.queued = queue.size();
    if (is_shut_down) seen.state = workers() == 0 ? RunState::terminated : RunState::shutdown;
  }

  std::deque<std::size_t> queue{};
};

struct Command : rc::state::Command<Model, Pool> {
  virtual void change(Model& model) const = 0;
  virtual void perform(const Model& before, Pool& pool) const = 0;

  void apply(Model& model) const final { change(model), model.settle(); }
  void run(const Model& before, Pool& pool) const final {
    perform(before, pool);
    const Seen expected = nextState(before).seen;
    RC_ASSERT(pool.at_rest(expected) == expected);
  }
};

struct Execute : Command {
  void change(Model& m) const override {
    const std::size_t task = m.tasks++;
    const bool is_full = m.queue.size() == m.capacity;
    if (m.is_shut_down || (is_full && m.workers() >= m.max)) {
      ++m.seen.rejected;
    } else if (m.workers() < m.core || is_full) {
      ++m.seen.threads_started, m.seen.running.insert(task);
    } else {
      m.queue.push_back(task);
      if (m.workers() == 0) ++m.seen.threads_started;
    }
  }
  void perform(const Model& before, Pool& pool) const override { pool.execute(before.tasks); }
  void show(std::ostream& out) const override { out << "execute"; }
};

struct OpenGate : Command {
  explicit OpenGate(const Model& m) : task(*rc::gen::elementOf(m.seen.running)) {}
  std::size_t task;

  void checkPreconditions(const Model& m) const override { RC_PRE(m.seen.running.contains(task)); }
  void change(Model& m) const override { m.seen.running.erase(task), ++m.seen.completed; }
  void perform(const Model& /*before*/, Pool& pool) const override { pool.end(task, false); }
  void show(std::ostream& out) const override { out << "let task " << task << " return"; }
};

/// Its worker ends, and is replaced if there is room and the pool still needs one.
struct Throw : OpenGate {
  using OpenGate::OpenGate;

  void change(Model& m) const override {
    OpenGate::change(m), ++m.seen.threads_ended;
    if (m.workers() < m.max && (!m.is_shut_down || !m.queue.empty())) ++m.seen.threads_started;
  }
  void perform(const Model& /*before*/, Pool& pool) const override { pool.end(task, true); }
  void show(std::ostream& out) const override { out << "let task " << task << " throw"; }
};

struct Resize : Command {
  std::size_t max = *rc::gen::element(1U, 2U, 3U, 4U);
  std::size_t core = std::min<std::size_t>(max, *rc::gen::element(0U, 1U, 2U, 3U));

  /// On real threads, a core worker may still be in the short wait that `LetKeepAlivePass` gave it.
  void checkPreconditions(const Model& m) const override {
    RC_PRE(core >= m.core || !m.has_retired_workers);
  }
  void change(Model& m) const override {
    const std::size_t room = core - std::min(core, std::max(m.core, m.workers()));
    m.seen.threads_started += std::min(room, m.queue.size());
    m.core = core, m.max = max;
  }
  void perform(const Model& /*before*/, Pool& pool) const override {
    pool.executor.set_pool_sizes(core, max);
  }
  void show(std::ostream& out) const override { out << "resize to " << core << ", " << max; }
};

struct LetKeepAlivePass : Command {
  void change(Model& m) const override {
    const std::size_t surplus = m.workers() - std::min(m.workers(), m.core);
    m.seen.threads_ended += std::min(surplus, m.idle());
    m.has_retired_workers = true;
  }
  void perform(const Model& before, Pool& pool) const override {
    pool.let_keep_alive_pass(nextState(before).seen);
  }
  void show(std::ostream& out) const override { out << "let the keep-alive pass"; }
};

struct ShutDown : Command {
  void change(Model& m) const override { m.is_shut_down = true; }
  void perform(const Model& /*before*/, Pool& pool) const override { pool.executor.shutdown(); }
  void show(std::ostream& out) const override { out << "shut down"; }
};

/// `fault` changes the options of the pool, and not of the model.
void behaves_like_its_model(void (*fault)(Options&)) {
  Model model{.max = *rc::gen::element(1U, 2U, 3U), .capacity = *rc::gen::element(1U, 2U)};
  model.core = *rc::gen::inRange<std::size_t>(0, model.max + 1);
  const auto commands = *rc::gen::scale(
      0.4, rc::state::gen::commands(
               model, rc::state::gen::execOneOfWithArgs<
                          Execute, Execute, Execute, Execute, Execute, Execute, OpenGate, OpenGate,
                          OpenGate, Throw, Throw, Resize, Resize, LetKeepAlivePass, ShutDown>()));
  Options options{.core_pool_size = model.core,
                  .maximum_pool_size = model.max,
                  .queue_capacity = model.capacity};
  fault(options);
  with_each_schedule(options, [&](Pool& pool) { rc::state::runAll(commands, model, pool); });
}

TEST(PoolModel, HoldsForThePool) {
  EXPECT_TRUE(rc::check([] { behaves_like_its_model([](Options&) {}); }));
}

#ifndef LOCKSTEP_ON_REAL_THREADS
TEST(PoolModel, FailsForAPoolThatGrowsBeforeItQueues) {
  EXPECT_FALSE(rc::check([] {
    behaves_like_its_model([](Options& options) { options.grow_before_queueing = true; });
  }));
}
#endif

}  // namespace
}  // namespace lockstep::tests
