// Each pool, behind one interface.
#include <fmt/format.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <deque>

#include "lockstep/lockstep.hpp"
#include "process/child.hpp"
#include "stress/bench/loads.hpp"

namespace lockstep::bench {
namespace {

class Ours {
 public:
  explicit Ours(const Load& load) : pool_(options(load)) {}
  void post(auto task) { pool_.execute(std::move(task)); }
  void submit_and_get() {
    pool_.submit([] { return 1; }).get();
  }

 private:
  static Options options(const Load& load) {
    Options options{.core_pool_size = load.workers, .maximum_pool_size = load.workers};
    if (load.queue == Queue::bounded) {
      options.queue_capacity = bounded_capacity;
      options.rejection_handler = policy::block();
    } else if (load.queue == Queue::hand_off) {
      options.core_pool_size = options.queue_capacity = 0;
      options.rejection_handler = policy::caller_runs();
    }
    return options;
  }

  ThreadPoolExecutor pool_;
};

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

 private:
  asio::thread_pool pool_;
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

}  // namespace

double measure_lockstep(const Load& load) {
  return load.is_ours_alone() ? measure_scaling(load) : measure<Ours>(load);
}
double measure_plain(const Load& load) { return measure<Plain>(load); }
double measure_asio(const Load& load) { return measure<Asio>(load); }
double measure_tbb(const Load& load) { return measure<Tbb>(load); }

/// One JVM serves every run, so that it stays warm.
double measure_jdk(const Load& load) {
  static process::Child java({"java", "-Xms1g", LOCKSTEP_BENCH_JAVA}, process::Errors::shown);
  const auto deadline = Clock::now() + std::chrono::minutes(5);
  const auto sent =
      java.write(fmt::format("{} {} {} {} {} {} {}\n", static_cast<int>(load.shape), load.producers,
                             load.workers, load.tasks, load.task_nanoseconds, load.bursts,
                             static_cast<int>(load.queue)),
                 deadline);
  std::string answer;
  if (sent != process::Child::Io::done ||
      java.read_line(answer, deadline, 100) != process::Child::Io::done) {
    throw std::runtime_error("Bench.java gave no answer");
  }
  return std::stod(answer);
}

}  // namespace lockstep::bench
