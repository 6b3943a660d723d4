// The proof takes each call of a building block to be one operation, with the meaning that Z3 uses.
// These hold the control word, the limits, the worker and the set of workers to that meaning.
#include <gtest/gtest.h>

#include <lockstep/detail/pool/control_word.hpp>
#include <lockstep/detail/pool/limits.hpp>
#include <lockstep/detail/pool/worker_set.hpp>
#include <lockstep/detail/queue/plain_queue.hpp>
#include <lockstep/model_test.hpp>

#include "plain_platform.hpp"
#include "spec/proof/meaning.hpp"

namespace lockstep::blocks {
namespace {

using detail::Bound, detail::Word;
using proof::Marks, table::Answer, table::Op;
namespace mark = proof::mark;

/// The table's shared state.
struct Shared {
  /// Takes `op` with the first answer that its meaning allows.
  Answer take(Op op, std::int64_t input = 0) {
    for (const Answer answer : info(op).answers()) {
      auto after = *this;
      bool is_allowed = true;
      const auto when = [&](bool guard) { is_allowed = is_allowed && guard; };
      proof::Meaning<std::int64_t, decltype(when)>{after.state, after.seen, {op, answer}, 0,
                                                   false,       input,      when}
          .apply();
      if (is_allowed) return *this = after, answer;
    }
    throw std::logic_error("the operation has no answer");
  }

  [[nodiscard]] std::size_t value(table::Value which) const {
    return static_cast<std::size_t>(seen[which]);
  }

  proof::State<std::int64_t> state{};
  proof::Values<std::int64_t> seen{};
};

// ---- The control word ----

/// More than a scenario can release.
constexpr std::size_t first_count = 16;

struct ControlWord : detail::ControlWord<PlainPlatform> {
  ControlWord() {
    for (Word word = load(); word.count < first_count;) try_reserve(word);
  }
};

struct WordModel : Shared {
  WordModel() { state[proof::slots] = first_count; }

  Word load() { return take(Op::read_word), word(); }
  bool try_reserve(Word& from) { return swap(Op::reserve, from); }
  bool try_retire(Word from) { return swap(Op::retire, from); }
  bool try_tidy(Word from) { return swap(Op::tidy, from); }
  void release_slot(detail::Reason /*any*/) { take(Op::release_when_done); }
  void advance(RunState to) {
    take(to == RunState::shutdown ? Op::shut_down
         : to == RunState::stop   ? Op::stop
                                  : Op::terminate);
  }

  bool swap(Op op, Word& from) {
    seen = {static_cast<std::int64_t>(from.state), static_cast<std::int64_t>(from.count)};
    const bool won = take(op) == Answer::won;
    return from = word(), won;
  }
  [[nodiscard]] Word word() const {
    return {static_cast<RunState>(seen[table::state]), value(table::count)};
  }
};

/// A tidied word has no slot to release, so `tidies` takes the place of releasing.
template <class Tested>
void check_word(bool tidies) {
  const auto state = rc::gen::element(0, 0, 1, 2);
  const auto count = rc::gen::element(first_count - 1, first_count, first_count, first_count + 1);
  ModelTest<Tested, WordModel> test;
  test.operation("load", [](auto& word) { return word.load().pack(); })
      .operation(
          "try_reserve",
          [](auto& word, int s, std::size_t n) {
            Word seen{static_cast<RunState>(s), n};
            const bool won = word.try_reserve(seen);
            return std::pair(won, seen.pack());
          },
          state, count)
      .operation(
          "try_retire",
          [](auto& word, int s, std::size_t n) {
            return word.try_retire({static_cast<RunState>(s), n});
          },
          state, count)
      .operation(
          "advance", [](auto& word, int to) { word.advance(static_cast<RunState>(to)); },
          rc::gen::element(1, 2, 4));
  if (tidies) {
    test.operation(
        "try_tidy",
        [](auto& word, int s, std::size_t n) {
          return word.try_tidy({static_cast<RunState>(s), n});
        },
        state, count);
  } else {
    test.operation("release_slot",
                   [](auto& word) { word.release_slot(detail::Reason::no_more_work); });
  }
  test.most_calls_on_a_thread(2)
      .most_threads(2)
      .most_calls_before_threads(4)
      .scenarios(100)
      .check();
}

TEST(Blocks, TheControlWord) { check_word<ControlWord>(/*tidies=*/false); }
TEST(Blocks, TheControlWordAtTheEnd) { check_word<ControlWord>(/*tidies=*/true); }

struct ReleasesByOneSwap : ControlWord {
  void release_slot(detail::Reason /*any*/) { try_retire(load()); }
};
TEST(FaultyBlocks, AReleaseThatCanLose) { check_word<ReleasesByOneSwap>(/*tidies=*/false); }

// ---- The limits ----

constexpr detail::Settings first_settings{{1, 2, false}, std::chrono::seconds(1)};

struct Limits : detail::Limits<PlainPlatform> {
  Limits() : detail::Limits<PlainPlatform>(first_settings) {}

  /// Whether each size rose. The result is empty if they are refused.
  std::vector<bool> set(std::optional<std::size_t> core, std::optional<std::size_t> max) try {
    const detail::Sizes old = set_sizes(core, max);
    return {core > old.core, max > old.max};
  } catch (const std::invalid_argument&) {
    return {};
  }
  bool turn_on(bool allow) {
    return !update([&](detail::Settings& now) {
              now.sizes.core_times_out = allow;
            }).sizes.core_times_out &&
           allow;
  }
  std::pair<std::size_t, std::size_t> read() {
    const detail::Sizes now = sizes();
    return {now.minimum(), now.max};
  }
};

struct LimitsModel : Shared {
  LimitsModel() { state[proof::core_size] = 1, state[proof::max_size] = 2; }

  std::vector<bool> set(std::optional<std::size_t> core, std::optional<std::size_t> max) {
    const std::size_t new_max = max.value_or(of(Bound::max));
    if (new_max == 0 || core.value_or(of(Bound::core)) > new_max) return {};
    return {core && take(Op::change_core, static_cast<std::int64_t>(*core)) == Answer::raised,
            max && take(Op::change_max, static_cast<std::int64_t>(*max)) == Answer::raised};
  }
  bool turn_on(bool allow) {
    return take(Op::change_core_timeout, allow ? 1 : 0) == Answer::turned_on;
  }
  std::size_t of(Bound bound) {
    take(bound == Bound::core ? Op::read_core : Op::read_max);
    return value(bound == Bound::core ? table::core : table::max);
  }
  std::pair<std::size_t, std::size_t> read() {
    take(Op::read_sizes);
    return {value(table::minimum), value(table::max)};
  }
};

template <class Tested>
void check_limits() {
  const auto size = rc::gen::element<std::size_t>(0, 1, 2, 3);
  ModelTest<Tested, LimitsModel>()
      .operation(
          "set_core", [](auto& limits, std::size_t n) { return limits.set(n, {}); }, size)
      .operation(
          "set_max", [](auto& limits, std::size_t n) { return limits.set({}, n); }, size)
      .operation(
          "set_sizes", [](auto& limits, std::size_t n) { return limits.set(n, n); }, size)
      .operation("allow_core_timeout",
                 [](auto& limits, bool allow) { return limits.turn_on(allow); })
      .operation("of",
                 [](auto& limits, bool core) { return limits.of(core ? Bound::core : Bound::max); })
      .operation("sizes", [](auto& limits) { return limits.read(); })
      .most_calls_on_a_thread(2)
      .most_threads(2)
      .most_calls_before_threads(4)
      .scenarios(100)
      .check();
}

TEST(Blocks, TheLimits) { check_limits<Limits>(); }

struct ReadsTwice : Limits {
  std::pair<std::size_t, std::size_t> read() { return {sizes().minimum(), of(Bound::max)}; }
};
TEST(FaultyBlocks, SizesThatAreReadInTwoSteps) { check_limits<ReadsTwice>(); }

// ---- A worker, and the set ----

using Queue = detail::PlainQueue<PlainPlatform>;
using RealWorker = detail::Worker<PlainPlatform, Queue>;

/// A worker's own operations, in the order that `run_worker` takes them.
Op own_operation(std::size_t& taken) {
  constexpr std::array each_task{Op::lock_self, Op::clear_interrupt, Op::finish,
                                 Op::clear_interrupt};
  return taken++ == 0 ? Op::begin : each_task[(taken - 2) % each_task.size()];
}

struct Worker {
  /// True if it cleared an interrupt.
  bool go_on() {
    const Op op = own_operation(taken);
    if (op == Op::begin) real->begin();
    if (op == Op::lock_self) real->lock();
    if (op == Op::finish) real->finish();
    return op == Op::clear_interrupt && real->clear_interrupt();
  }
  [[nodiscard]] bool interrupt_if_idle() const { return real->interrupt_if_idle(); }
  void interrupt_if_started() const { real->interrupt_if_started(); }
  [[nodiscard]] bool is_busy() const { return real->is_busy(); }
  [[nodiscard]] bool is_interrupted() const { return real->interrupted.load(); }

  detail::BlockedCallers<PlainPlatform> nobody{false};
  Queue queue{{}, nobody};
  std::shared_ptr<RealWorker> real = std::make_shared<RealWorker>(1, ThreadSetup(), queue);
  std::size_t taken = 0;
};

struct WorkerModel {
  bool go_on() {
    const Op op = own_operation(taken);
    const bool was_set = op == Op::clear_interrupt &&
                         proof::may_take({op, Answer::was_set}, marks, false, mark::all);
    marks = proof::marks_after({op, was_set ? Answer::was_set : Answer::done}, marks);
    return was_set;
  }
  bool interrupt_if_idle() { return is_target_of(Op::interrupt_idle, Answer::interrupted); }
  void interrupt_if_started() { is_target_of(Op::interrupt_begun, Answer::interrupted); }
  bool is_busy() { return !is_target_of(Op::are_all_busy, Answer::no); }
  [[nodiscard]] bool is_interrupted() const { return (marks & mark::interrupted) != 0; }

  /// Takes another thread's operation on this worker, if it can have this answer.
  bool is_target_of(Op op, Answer answer) {
    const auto after = proof::marks_as_target(proof::reach_of({op, answer}, 0).target, marks, false,
                                              mark::all & ~mark::listed);
    marks = after.value_or(marks);
    return after.has_value();
  }

  Marks marks = mark::starting | mark::born | mark::in_set;
  std::size_t taken = 0;
};

template <class Tested>
void check_worker() {
  ModelTest<Tested, WorkerModel>()
      .operation("go_on", [](auto& worker) { return worker.go_on(); })
      .only_on_thread(1)
      .operation("interrupt_if_idle", [](auto& worker) { return worker.interrupt_if_idle(); })
      .operation("interrupt_if_started", [](auto& worker) { worker.interrupt_if_started(); })
      .operation("is_busy", [](auto& worker) { return worker.is_busy(); })
      .operation("is_interrupted", [](auto& worker) { return worker.is_interrupted(); })
      .most_calls_on_a_thread(2)
      .most_threads(2)
      .most_calls_before_threads(4)
      .scenarios(100)
      .check();
}

TEST(Blocks, TheWorker) { check_worker<Worker>(); }

struct InterruptsWithNoLock : Worker {
  [[nodiscard]] bool interrupt_if_idle() const {
    const bool is_idle = !is_busy();
    if (is_idle) real->interrupt();
    return is_idle;
  }
};
TEST(FaultyBlocks, AnInterruptThatOnlyLooksAtTheLock) { check_worker<InterruptsWithNoLock>(); }

/// The main lock guards the set, and a pass over it is one operation for each worker. So here each
/// call has that lock, and the workers' own operations do too.
struct Set {
  bool go_on(std::size_t n) {
    const std::scoped_lock lock(main_lock);
    return workers[n].go_on();
  }
  void set_member(std::size_t n, bool joins) {
    const std::scoped_lock lock(main_lock);
    set.remove(*workers[n].real);
    if (joins) set.add(workers[n].real, /*with_task=*/false);
  }
  /// The flags afterwards.
  std::pair<bool, bool> interrupt(bool only_one) {
    const std::scoped_lock lock(main_lock);
    only_one ? set.interrupt_one_idle() : set.interrupt_idle();
    return {workers[0].is_interrupted(), workers[1].is_interrupted()};
  }
  std::pair<bool, std::size_t> count() {
    const std::scoped_lock lock(main_lock);
    return {set.counts().active == set.counts().size, set.copy().size()};
  }

  Set() { set_member(0, true), set_member(1, true); }
  std::mutex main_lock;
  std::array<Worker, 2> workers;
  detail::WorkerSet<PlainPlatform, RealWorker> set;
};

struct SetModel {
  bool go_on(std::size_t n) { return workers[n].go_on(); }
  void set_member(std::size_t n, bool joins) {
    std::erase(members, n);
    if (joins) members.push_back(n);
  }
  /// The table allows any order, and the set has that of joining.
  std::pair<bool, bool> interrupt(bool only_one) {
    for (const std::size_t n : members) {
      if (workers[n].interrupt_if_idle() && only_one) break;
    }
    return {workers[0].is_interrupted(), workers[1].is_interrupted()};
  }
  std::pair<bool, std::size_t> count() {
    return {std::ranges::all_of(members, [this](std::size_t n) { return workers[n].is_busy(); }),
            members.size()};
  }

  std::array<WorkerModel, 2> workers;
  std::vector<std::size_t> members{0, 1};
};

template <class Tested>
void check_set() {
  const auto worker = rc::gen::element<std::size_t>(0, 1);
  ModelTest<Tested, SetModel>()
      .operation(
          "go_on", [](auto& set, std::size_t n) { return set.go_on(n); }, worker)
      .only_on_thread(1)
      .operation(
          "set_member", [](auto& set, std::size_t n, bool joins) { set.set_member(n, joins); },
          worker, rc::gen::arbitrary<bool>())
      .operation("interrupt", [](auto& set, bool only_one) { return set.interrupt(only_one); })
      .operation("count", [](auto& set) { return set.count(); })
      .most_calls_on_a_thread(2)
      .most_threads(2)
      .most_calls_before_threads(4)
      .scenarios(100)
      .check();
}

TEST(Blocks, TheSetOfWorkers) { check_set<Set>(); }

struct InterruptsOnlyOne : Set {
  std::pair<bool, bool> interrupt(bool /*only_one*/) { return Set::interrupt(true); }
};
TEST(FaultyBlocks, APassThatStopsAtTheFirstWorker) { check_set<InterruptsOnlyOne>(); }

}  // namespace
}  // namespace lockstep::blocks
