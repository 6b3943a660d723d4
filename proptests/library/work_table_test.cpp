// Plays every cell of the table in spec/work.md.
#include <pthread.h>

#include <map>
#include <sstream>
#include <utility>  // Asio 1.22 uses it and does not include it.
// clang-format off
#include <asio/post.hpp>
#include "lockstep/asio.hpp"
// clang-format on

#include "support.hpp"

namespace lockstep::tests {
namespace {

using Cells = std::vector<std::string>;

/// The rows of the table under `heading`, its head first.
std::vector<Cells> table_under(const std::string& heading) {
  std::ifstream page("spec/work.md");
  std::vector<Cells> rows;
  bool is_inside = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with('#')) is_inside = line == heading;
    if (!is_inside || !line.starts_with("| ")) continue;
    std::erase(line, '`');
    std::istringstream text(line.substr(1));
    rows.emplace_back();
    for (std::string cell; std::getline(text, cell, '|');)
      rows.back().push_back(cell.substr(1, cell.size() - 2));
  }
  return rows;
}

struct OwnError {};
struct HookError {};

/// Empty if `action` returns.
std::string what_is_thrown(const auto& action) {
  try {
    return action(), "";
  } catch (const OwnError&) {
    return "its error";
  } catch (const HookError&) {
    return "the hook's error";
  } catch (const TaskCancelled&) {
    return "TaskCancelled";
  } catch (const ThreadStartError&) {
    return "ThreadStartError";
  } catch (const RejectedExecution&) {
    return "RejectedExecution";
  } catch (const std::runtime_error& error) {
    return std::string_view(error.what()).find("thread") != std::string::npos ? "the thread ended"
                                                                              : error.what();
  }
}

void append(std::string& list, const std::string& item) {
  list += (list.empty() || item.empty() ? "" : ", ") + item;
}

/// One piece of work of one kind, on a pool of one worker, and one thing that befalls it.
template <class Pool>
class Play {
 public:
  Play(std::string kind, std::string event) : kind_(std::move(kind)), event_(std::move(event)) {}

  /// The columns of the table of outcomes. Empty if the event cannot befall this kind.
  Cells observe() {
    if (!events().at(event_)()) return {};
    may_return_.open();
    if (group_) {
      pool_.wait_idle();
      result_ = what_is_thrown([&] { group_->wait(); });
    }
    destroyed_.wait();
    if (future_.valid()) result_ = what_is_thrown([&] { future_.get(); });
    if ((future_.valid() || group_) && result_.empty()) result_ = "value";
    context_.reset();
    finish(pool_);
    std::string counters;
    const auto add = [&](const std::string& name, std::uint64_t count) {
      for (; count > 0; --count) append(counters, name);
    };
    add("completed", pool_.completed_task_count() - other_tasks_run_);
    add("failed", pool_.failed_task_count());
    add("rejected", pool_.rejected_task_count());
    return {ran_on_, thrown_to_caller_, result_, token_, joined(hooks_), counters, joined(errors_)};
  }

 private:
  static constexpr bool has_timers = std::is_same_v<Pool, ScheduledThreadPoolExecutor>;
  static constexpr std::uint32_t other_tag = 1;

  std::map<std::string, std::function<bool()>> events() {
    const auto just_give = [this] { return give(), true; };
    const auto queue = [this] { return occupy(), give(), true; };
    const auto start = [this] { return give(), entered_.wait(), true; };
    return {
        {"Runs", just_give},
        {"Throws", just_give},
        {"Is cancelled", [=, this] { return queue() && cancel(); }},
        {"Times out", [=, this] { return start() && time_out(); }},
        {"Is refused", [=, this] { return !has_timers && (occupy(), give_other(), give(), true); }},
        {"Is dropped", [=, this] { return !has_timers && queue() && (give_other(), true); }},
        {"Queued at shutdown", [=, this] { return queue() && (pool_.shutdown(), true); }},
        {"Given after shutdown", [=, this] { return pool_.shutdown(), just_give(); }},
        {"Queued at shutdown_now", [=, this] { return queue() && (pool_.shutdown_now(), true); }},
        {"Running at shutdown_now", [=, this] { return start() && (pool_.shutdown_now(), true); }},
        {"A hook throws", just_give},
        {"Finds no thread", [this] { return has_threads_ = false, give(), has_threads_ = true; }},
        {"Ends its thread", just_give},
    };
  }

  void give() {
    const auto work = [this, guard = on_destruction([this] { destroyed_.open(); })](
                          const std::stop_token& stop = {}) { do_work(stop); };
    const std::map<std::string, std::function<void()>> kinds{
        {"Task", [&] { future_ = pool_.submit(work); }},
        {"Task with no future", [&] { handle_ = pool_.execute(work); }},
        {"Continuation", [&] { future_ = ready_future().then(pool_, work); }},
        {"Coroutine hop", [&] { future_ = hop(pool_, work); }},
        {"Strand task", [&] { future_ = Strand(pool_).submit(work); }},
        {"Strand task with no future", [&] { Strand(pool_).execute(work); }},
        {"Subtask", [&] { group_.emplace(pool_).run(work); }},
        {"Timer", [&] { schedule(work); }},
        {"Asio handler", [&] { asio::post(context_.emplace(pool_), [work] { work(); }); }},
    };
    thrown_to_caller_ = what_is_thrown(kinds.at(kind_));
  }

  static Future<void> hop(Pool& pool, std::function<void(const std::stop_token&)> work) {
    co_await resume_on(pool);
    const std::stop_token stop = co_await this_stop_token();
    work(stop);
  }

  void schedule([[maybe_unused]] const auto& work) {
    if constexpr (has_timers) future_ = pool_.schedule(work, 0s);
  }

  void do_work(const std::stop_token& stop) {
    append(ran_on_, std::this_thread::get_id() == caller_ ? "the waiter" : "a worker");
    entered_.open();
    may_return_.wait();
    if (stop.stop_requested()) token_ = "set";
    if (event_ == "Throws") throw OwnError();
    if (event_ == "Ends its thread") pthread_exit(nullptr);
  }

  bool cancel() {
    if (group_) return group_->cancel(), true;
    if (context_) return context_.reset(), true;
    return future_.valid() ? future_.cancel() : pool_.remove(handle_);
  }

  bool time_out() {
    if (group_) return !group_->wait(0s);
    if (!future_.valid()) return may_return_.open(), false;
    ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
    EXPECT_THROW(timers.with_timeout(future_, 0s).get(), TimeoutError);
    return true;
  }

  /// Keeps the worker busy until the event is over.
  void occupy() {
    pool_.execute([this] { occupied_.open(), may_return_.wait(), ++other_tasks_run_; },
                  {.tag = other_tag});
    occupied_.wait();
  }
  void give_other() {
    pool_.execute([this] { ++other_tasks_run_; }, {.tag = other_tag});
  }

  Options options() {
    Options all{.core_pool_size = 1};
    if (!has_timers) all.queue_capacity = 1;
    if (event_ == "Is dropped") all.rejection_handler = policy::discard_oldest();
    all.thread_factory = [this](std::uint64_t) {
      return has_threads_ ? std::optional(ThreadSetup{}) : std::nullopt;
    };
    all.before_execute = [this](const Task& task) {
      if (task.tag() != other_tag) hooks_.add("before");
      if (event_ == "A hook throws") throw HookError();
    };
    all.after_execute = [this](const Task& task, const std::exception_ptr& /*error*/) {
      if (task.tag() != other_tag) hooks_.add("after");
    };
    all.error_handler = [this](const std::exception_ptr& error) {
      errors_.add(what_is_thrown([&] { std::rethrow_exception(error); }));
    };
    return all;
  }

  static std::string joined(Log& log) {
    std::string list;
    for (const std::string& entry : log.entries()) append(list, entry);
    return list;
  }

  const std::string kind_, event_;
  const std::thread::id caller_ = std::this_thread::get_id();
  Gate occupied_, entered_, may_return_, destroyed_;
  Log hooks_, errors_;
  std::string ran_on_, thrown_to_caller_, result_, token_;
  std::atomic<bool> has_threads_ = true;
  std::uint64_t other_tasks_run_ = 0;
  Future<void> future_;
  TaskHandle handle_;
  struct Ending : Pool {
    Ending(Options given, Gate& its_gate) : Pool(std::move(given)), gate(its_gate) {}
    Ending(const Ending&) = delete;
    Ending& operator=(const Ending&) = delete;
    ~Ending() { gate.open(); }
    Gate& gate;
  } pool_{options(), may_return_};
  std::optional<TaskGroup> group_;
  std::optional<AsioContext> context_;
};

TEST(WorkTable, EveryCellHolds) {
  std::map<std::string, Cells> outcomes{{"cannot", {}}};
  for (const Cells& row : table_under("## Outcomes"))
    outcomes[row.front()] = {row.begin() + 1, row.end()};
  const std::vector<Cells> table = table_under("## The table");
  ASSERT_EQ(table.size(), 1 + 9U);
  for (const Cells& row : std::span(table).subspan(1)) {
    ASSERT_EQ(row.size(), 1 + 13U);
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::string& event = table.front()[column];
      Cells seen = row[0] == "Timer" ? Play<ScheduledThreadPoolExecutor>(row[0], event).observe()
                                     : Play<ThreadPoolExecutor>(row[0], event).observe();
      const Cells& expected = outcomes.at(row[column]);
      const bool has_no_future = row[0].ends_with("no future") || row[0] == "Asio handler";
      if (has_no_future && !seen.empty() && !expected.empty()) seen[2] = expected[2];
      EXPECT_EQ(seen, expected) << row[0] << " / " << event;
    }
  }
}

}  // namespace
}  // namespace lockstep::tests
