// What is built on the executor, held to plain models.
#include <deque>
#include <optional>
#include <utility>  // Asio 1.22 uses it and does not include it.
// clang-format off
#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <lockstep/asio.hpp>
// clang-format on
#include <lockstep/model_test.hpp>

#include "plain_platform.hpp"

namespace lockstep::work {
namespace {

using namespace std::chrono_literals;
using IntPromise = BasicPromise<PlainPlatform, int>;
using IntFuture = BasicFuture<PlainPlatform, int>;
using Pool = BasicThreadPoolExecutor<PlainPlatform>;
using TimerPool = BasicScheduledThreadPoolExecutor<PlainPlatform>;

struct Promised {
  [[nodiscard]] bool set_value(int value) const { return promise.set_value(value); }
  [[nodiscard]] bool fail() const {
    return promise.set_exception(std::make_exception_ptr(std::range_error("")));
  }
  [[nodiscard]] bool cancel() const { return future.cancel(); }
  [[nodiscard]] bool is_cancelled() const { return future.is_cancelled(); }
  [[nodiscard]] int get(const WaitLimit& limit) const { return future.get(limit); }
  [[nodiscard]] int read() const { return future.read(0s); }

  IntPromise promise;
  IntFuture future = promise.future();
};

struct PlainPromise {
  enum class Is : std::uint8_t { pending, set, shared, taken, failed, cancelled };

  bool set_value(int given) { return end(Is::set) && (value = given, true); }
  bool fail() { return end(Is::failed); }
  bool cancel() { return end(Is::cancelled); }
  [[nodiscard]] bool is_cancelled() const { return state == Is::cancelled; }
  int get(const WaitLimit& /*limit*/) { return use(Is::taken); }
  int read() { return use(Is::shared); }

  bool end(Is as) { return state == Is::pending && (state = as, true); }
  int use(Is as) {
    if (state == Is::pending) throw TimeoutError();
    if (state == Is::failed) throw std::range_error("");
    if (state == Is::cancelled) throw TaskCancelled();
    if (state == Is::taken) throw std::future_error(std::future_errc::future_already_retrieved);
    if (state == Is::set) state = as;
    return value;
  }

  Is state = Is::pending;
  int value = 0;
};

bool is_pending(const PlainPromise& model) { return model.state == PlainPromise::Is::pending; }

ModelTest<Promised, PlainPromise> promise_test() {
  ModelTest<Promised, PlainPromise> test;
  test.operation("set_value", [](auto& it, int value) { return it.set_value(value); })
      .operation("set_exception", [](auto& it) { return it.fail(); })
      .operation("cancel", [](auto& it) { return it.cancel(); })
      .operation("is_cancelled", [](auto& it) { return it.is_cancelled(); })
      .operation("read", [](auto& it) { return it.read(); })
      .operation("get_now", [](auto& it) { return it.get(0s); })
      .operation("get", [](auto& it) { return it.get({}); })
      .blocks_while(is_pending);
  return test;
}

TEST(Futures, PromiseAndFuture) {
  promise_test()
      .most_threads(2)
      .most_calls_on_a_thread(1)
      .most_calls_before_threads(4)
      .scenarios(30)
      .check();
}

/// It expects two futures from the start.
struct Completions {
  Completions() {
    for (const IntPromise& promise : promises) queue.add(promise.future());
  }
  void complete_next() {
    if (completed < 2) promises.at(completed).set_value(static_cast<int>(completed)), ++completed;
  }
  void add_ready(int value) {
    const IntPromise promise;
    promise.set_value(value);
    queue.add(promise.future());
  }
  std::optional<int> take(const WaitLimit& limit) {
    const auto future = queue.take(limit);
    return future ? std::optional(future->get()) : std::nullopt;
  }

  std::array<IntPromise, 2> promises;
  std::size_t completed = 0;
  BasicCompletionQueue<PlainPlatform, int> queue;
};

struct PlainCompletions {
  void complete_next() {
    if (completed < 2) done.push_back(completed++);
  }
  void add_ready(int value) { done.push_back(value); }
  std::optional<int> take(const WaitLimit& /*limit*/) {
    if (done.empty()) return std::nullopt;
    const int first = done.front();
    return done.pop_front(), first;
  }

  std::deque<int> done;
  int completed = 0;
};

TEST(Futures, CompletionQueue) {
  ModelTest<Completions, PlainCompletions>()
      .operation("complete_next", [](auto& it) { it.complete_next(); })
      .only_on_thread(1)
      .operation("add_ready", [](auto& it, int value) { it.add_ready(value); })
      .operation("take_now", [](auto& it) { return it.take(0s); })
      .operation("take", [](auto& it) { return it.take({}); })
      .blocks_while([](const PlainCompletions& it) { return it.done.empty() && it.completed < 2; })
      .most_threads(2)
      .most_calls_on_a_thread(1)
      .most_calls_before_threads(4)
      .scenarios(30)
      .check();
}

// The rest have too many executions to run them all.

TEST(Work, PromiseAndFuture) { promise_test().check(); }

/// A list with no lock, which only a strand's tasks touch. A full pool drops what it can.
struct Serial {
  void append(int value) {
    strand.execute([this, value] { list.push_back(value); });
  }
  std::vector<int> read() {
    return strand.submit([this] { return list; }).get();
  }
  void disturb() {
    pool.execute([] {});
  }
  std::vector<int> finish() { return pool.shutdown(), pool.await_termination(), list; }

  std::vector<int> list;
  Pool pool{
      {.core_pool_size = 2, .queue_capacity = 1, .rejection_handler = policy::discard_oldest()}};
  BasicStrand<PlainPlatform> strand{pool};
};

struct PlainList {
  void append(int value) { read(), list.push_back(value); }
  std::vector<int> read() {  // NOLINT(readability-make-member-function-const): as the tested one
    if (is_shut_down) throw RejectedExecution("");
    return list;
  }
  void disturb() {}
  std::vector<int> finish() { return is_shut_down = true, list; }

  std::vector<int> list;
  bool is_shut_down = false;
};

template <class Tested>
ModelTest<Tested, PlainList> list_test() {
  ModelTest<Tested, PlainList> test;
  test.operation("append", [](auto& it, int value) { it.append(value); })
      .operation("read", [](auto& it) { return it.read(); })
      .operation("disturb", [](auto& it) { it.disturb(); });
  return test;
}

TEST(Work, Strand) {
  list_test<Serial>().operation("finish", [](auto& it) { return it.finish(); }).check();
}

/// The same through an `asio::strand`, on a pool whose hook throws once.
struct AsioSerial {
  void append(int value) {
    asio::post(strand, [this, value] { list.push_back(value); });
  }
  std::vector<int> read() {
    const Promise<std::vector<int>> copy;
    asio::post(strand, [this, copy] { copy.set_value(list); });
    return copy.future().get();
  }
  void disturb() {
    pool.execute([] {});
  }

  std::vector<int> list;
  std::atomic<int> hooks = 0;
  ThreadPoolExecutor pool{{.core_pool_size = 1,
                           .queue_capacity = 1,
                           .rejection_handler = policy::discard_oldest(),
                           .error_handler = [](const std::exception_ptr& /*expected*/) {},
                           .before_execute =
                               [this](const Task& /*task*/) {
                                 if (++hooks == 2) throw std::range_error("");
                               }}};
  AsioContext context{pool};
  asio::strand<AsioContext::Executor> strand{context.get_executor()};
};

TEST(Work, AsioStrand) { list_test<AsioSerial>().check(); }

struct Group {
  void run() {
    group.run([this] { ++ran; });
  }
  int wait() { return group.wait(), ran; }
  void fail() {
    group.wait();
    group.run([] { throw std::range_error(""); });
    group.wait();
  }
  void shutdown(bool now) { now ? void(pool.shutdown_now()) : pool.shutdown(); }

  std::atomic<int> ran = 0;
  Pool pool{{.core_pool_size = 1,
             .queue_capacity = 1,
             .error_handler = [](const std::exception_ptr& /*of_the_last_wait*/) {}}};
  BasicTaskGroup<PlainPlatform> group{pool, OnError::cancel};
};

struct PlainGroup {
  void run() { is_cancelled ? void(has_dropped = true) : void(++ran); }
  int wait() {
    if (std::exchange(has_dropped, false)) throw TaskCancelled();
    return ran;
  }
  void fail() {
    wait();
    if (std::exchange(is_cancelled, true)) throw TaskCancelled();
    throw std::range_error("");
  }
  void shutdown(bool /*now*/) {}

  int ran = 0;
  bool is_cancelled = false;
  bool has_dropped = false;
};

TEST(Work, TaskGroup) {
  ModelTest<Group, PlainGroup>()
      .operation("run", [](auto& it) { it.run(); })
      .only_on_thread(1)
      .operation("wait", [](auto& it) { return it.wait(); })
      .only_on_thread(1)
      .operation("fail", [](auto& it) { it.fail(); })
      .only_on_thread(1)
      .operation("shutdown", [](auto& it, bool now) { it.shutdown(now); })
      .check();
}

struct Timers {
  int run_now(int value) {
    return pool.schedule([value] { return value; }, 0s).get();
  }
  bool add_and_cancel() {
    return pool.schedule([] {}, 1h).cancel();
  }
  bool finish() { return pool.shutdown(), pool.await_termination(); }

  TimerPool pool{{.core_pool_size = 2}};
};

struct PlainTimers {
  [[nodiscard]] int run_now(int value) const {
    if (is_shut_down) throw RejectedExecution("");
    return value;
  }
  [[nodiscard]] bool add_and_cancel() const { return run_now(1) == 1; }
  bool finish() { return is_shut_down = true; }

  bool is_shut_down = false;
};

TEST(Work, Timers) {
  ModelTest<Timers, PlainTimers>()
      .operation("run_now", [](auto& it, int value) { return it.run_now(value); })
      .operation("add_and_cancel", [](auto& it) { return it.add_and_cancel(); })
      .operation("finish", [](auto& it) { return it.finish(); })
      .check();
}

/// To the promise's other users, losing the timer is a cancellation.
struct Limited : Promised {
  void drop_timers() { timers.shutdown_now(); }
  [[nodiscard]] int read_limited() const { return limited.read(); }

  TimerPool timers{{.core_pool_size = 1}};
  IntFuture limited = timers.with_timeout(future, 1h);
};

struct PlainLimited : PlainPromise {
  void drop_timers() { cancel(); }
  int read_limited() { return read(); }
};

TEST(Work, WithTimeout) {
  ModelTest<Limited, PlainLimited>()
      .operation("set_value", [](auto& it, int value) { return it.set_value(value); })
      .operation("set_exception", [](auto& it) { return it.fail(); })
      .operation("cancel", [](auto& it) { return it.cancel(); })
      .operation("drop_timers", [](auto& it) { it.drop_timers(); })
      .only_on_thread(1)
      .operation("read_limited", [](auto& it) { return it.read_limited(); })
      .blocks_while(is_pending)
      .check();
}

}  // namespace
}  // namespace lockstep::work
