// Each pool, behind one interface.
#include <fmt/format.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <asio/co_spawn.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
#include <deque>
#include <map>
#include <sstream>

#include "lockstep/asio.hpp"
#include "stress/bench/service_loads.hpp"
#include "support/child.hpp"

namespace lockstep::bench {
namespace {

class Ours {
 public:
  explicit Ours(const Load& load) : pool_(options(load)) {}
  void post(auto task) { pool_.execute(std::move(task)); }
  ThreadPoolExecutor& pool() { return pool_; }
  void post_all(int count, const auto& task) {
    const Accepted accepted = pool_.execute_all(std::views::iota(0, count) |
                                                std::views::transform([&](int) { return task; }));
    if (accepted.error) std::rethrow_exception(accepted.error);
  }
  void for_each(int count, const auto& body) { parallel_for(pool_, 0, count, body); }
  TaskGroup make_group() { return TaskGroup(pool_); }
  void submit_and_get() {
    pool_.submit([] { return 1; }).get();
  }
  void run_chain(int steps) {
    const Promise<int> first;
    Future<int> last = first.future();
    for (int i = 0; i < steps; ++i) last = last.then(pool_, [](int value) { return value + 1; });
    first.set_value(0);
    last.get();
  }
  void resume_repeatedly(int times) { resume(times).get(); }

 private:
  Future<void> resume(int times) {
    for (int i = 0; i < times; ++i) co_await resume_on(pool_);
  }

  static Options options(const Load& load) {
    Options options{.core_pool_size = load.workers, .maximum_pool_size = load.workers};
    if (load.spins) options.idle_spin = std::chrono::milliseconds(1);
    if (load.queue == Queue::bounded) {
      options.queue_capacity = bounded_capacity;
      options.rejection_handler = policy::block();
    } else if (load.queue == Queue::hand_off) {
      options.core_pool_size = options.queue_capacity = 0;
      options.rejection_handler = policy::caller_runs();
    } else if (load.queue == Queue::priority) {
      options.queue = std::make_shared<PriorityQueue>();
    }
    return options;
  }

  ThreadPoolExecutor pool_;
};

struct OurPriorities : Ours {
  using Ours::Ours;
  void post(auto task) { pool().execute(std::move(task), {.priority = posted++ % 16}); }
  int posted = 0;
};

struct OurStrand : Ours {
  using Ours::Ours;
  void post(auto task) { strand.execute(std::move(task)); }
  Strand strand{pool()};
};

struct OurAsio : Ours {
  using Ours::Ours;
  void post(auto task) { asio::post(context, std::move(task)); }
  AsioContext context{pool()};
};

/// The futures exist beforehand. Each is joined or given a limit, and is then completed.
double measure_composed(const Load& load) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  timers.prestart_core_thread();
  const std::vector<Promise<int>> promises(static_cast<std::size_t>(load.tasks));
  std::vector<Future<int>> futures(promises.size());
  std::ranges::transform(promises, futures.begin(), &Promise<int>::future);
  const auto start = Clock::now();
  Future<std::vector<int>> all;
  if (load.shape == Shape::when_all) {
    all = when_all(futures);
  } else {
    for (Future<int>& future : futures) future = timers.with_timeout(future, std::chrono::hours(1));
  }
  for (const Promise<int>& promise : promises) promise.set_value(1);
  load.shape == Shape::when_all ? all.wait() : futures.back().wait();
  return nanoseconds_since(start) / load.tasks;
}

/// What most programs would write for themselves: one mutex, one condition and a deque.
class Plain {
 public:
  explicit Plain(const Load& load) : workers_(static_cast<std::size_t>(load.workers)) {
    for (auto& worker : workers_) worker = std::jthread([this] { work(); });
  }
  Plain(const Plain&) = delete;
  Plain& operator=(const Plain&) = delete;
  ~Plain() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  void post(std::function<void()> task) {
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    changed_.notify_one();
  }

 private:
  void work() {
    for (std::unique_lock lock(mutex_);; lock.lock()) {
      changed_.wait(lock, [this] { return closed_ || !tasks_.empty(); });
      if (tasks_.empty()) return;
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  bool closed_ = false;
  std::vector<std::jthread> workers_;
};

class Asio {
 public:
  explicit Asio(const Load& load) : pool_(static_cast<std::size_t>(load.workers)) {}
  void post(auto task) { asio::post(pool_, std::move(task)); }
  void resume_repeatedly(int times) {
    asio::co_spawn(pool_, resume(times), asio::use_future).get();
  }

 private:
  asio::awaitable<void> resume(int times) {
    for (int i = 0; i < times; ++i) co_await asio::post(pool_, asio::use_awaitable);
  }

  asio::thread_pool pool_;
};

struct AsioStrand {
  explicit AsioStrand(const Load& load) : pool(static_cast<std::size_t>(load.workers)) {}
  void post(auto task) { asio::post(strand, std::move(task)); }
  asio::thread_pool pool;
  asio::strand<asio::thread_pool::executor_type> strand{pool.get_executor()};
};

/// The limit counts the calling thread, for which the arena keeps no place.
class Tbb {
 public:
  explicit Tbb(const Load& load)
      : limit_(tbb::global_control::max_allowed_parallelism,
               static_cast<std::size_t>(load.workers) + 1),
        arena_(load.workers, 0) {}
  void post(auto task) { arena_.enqueue(std::move(task)); }

 private:
  tbb::global_control limit_;
  tbb::task_arena arena_;
};

/// Here the caller works too, as in ours.
struct TbbForkJoin {
  explicit TbbForkJoin(const Load& /*load*/) {}
  static void for_each(int count, const auto& body) { tbb::parallel_for(0, count, body); }
  static tbb::task_group make_group() { return {}; }
};

double measure_tbb_fork_join(const Load& load) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                  static_cast<std::size_t>(load.workers));
  // An arena of its own: the default one keeps the size that it had at its first use.
  return tbb::task_arena(load.workers).execute([&] {
    return measure_fork_join<TbbForkJoin>(load);
  });
}

struct OurTimers {
  Future<void> add(Clock::duration delay) {
    return pool.schedule([] {}, delay);
  }
  static void cancel(const Future<void>& timer) { timer.cancel(); }

  ScheduledThreadPoolExecutor pool{{.core_pool_size = 1}};
};

struct AsioTimers {
  std::unique_ptr<asio::steady_timer> add(Clock::duration delay) {
    auto timer = std::make_unique<asio::steady_timer>(pool, delay);
    timer->async_wait([](const asio::error_code&) {});
    return timer;
  }
  static void cancel(const std::unique_ptr<asio::steady_timer>& timer) { timer->cancel(); }

  asio::thread_pool pool{1};
};

}  // namespace

double measure_lockstep(const Load& load) {
  if (load.has_timers()) return measure_timers<OurTimers>(load);
  if (load.is_fork_join()) return measure_fork_join<Ours>(load);
  if (load.is_composed()) return measure_composed(load);
  if (load.queue == Queue::priority) return measure<OurPriorities>(load);
  if (load.via == Via::strand) return measure<OurStrand>(load);
  if (load.via == Via::asio) return measure<OurAsio>(load);
  return load.is_ours_alone() ? measure_scaling(load) : measure<Ours>(load);
}
double measure_plain(const Load& load) { return measure<Plain>(load); }
double measure_asio(const Load& load) {
  if (load.via == Via::strand) return measure<AsioStrand>(load);
  return load.has_timers() ? measure_timers<AsioTimers>(load) : measure<Asio>(load);
}
double measure_tbb(const Load& load) {
  return load.is_fork_join() ? measure_tbb_fork_join(load) : measure<Tbb>(load);
}

/// One JVM serves every run, so that it stays warm. Another is started on the one core.
Cost measure_jdk(const Load& load) {
  static std::map<bool, process::Child> machines;
  process::Child& java =
      machines
          .try_emplace(load.machine == Machine::one_core,
                       process::Command{"java", "-Xms1g", "-Xlog:disable", LOCKSTEP_BENCH_JAVA},
                       process::Errors::shown)
          .first->second;
  const Shape shape = load.shape == Shape::batch ? Shape::flood : load.shape;
  const auto deadline = Clock::now() + std::chrono::minutes(5);
  const auto sent = java.write(
      fmt::format("{} {} {} {} {} {} {}\n", static_cast<int>(shape), load.producers, load.workers,
                  load.tasks, load.task_nanoseconds, load.bursts, static_cast<int>(load.queue)),
      deadline);
  std::string answer;
  if (sent != process::Child::Io::done ||
      java.read_line(answer, deadline, 100) != process::Child::Io::done) {
    throw std::runtime_error("Bench.java gave no answer");
  }
  Cost cost{};
  std::istringstream(answer) >> cost.elapsed >> cost.processor;
  return cost;
}

}  // namespace lockstep::bench
