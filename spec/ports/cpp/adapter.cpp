// Our pool, for `conform`. An argument switches on an entry of the catalogue.
#include <algorithm>
#include <iostream>
#include <map>
#include <sstream>

#include "faults/catalogue/bug_switch.hpp"
#include "spec/ports/cpp/points.hpp"

namespace lockstep::port {
namespace {

using Pool = BasicThreadPoolExecutor<Platform>;

std::mutex mutex;  // Guards these four.
Words task_names;
std::map<std::string, TaskHandle> handles;
std::map<std::string, Pool::Future<void>> futures;
std::shared_ptr<Pool> current_pool;

thread_local std::stop_token my_stop;
thread_local int calls_under_way = 0;

/// Scheduled threads take turns, and a thread may lose its turn in `action`.
template <class Action>
auto locked(Action action) {
  std::unique_lock lock(mutex, std::defer_lock);
  if (!is_scheduled) lock.lock();
  return action();
}

void pass(const std::string& point) {
  if (at(point) == "throw") throw std::runtime_error("told to throw");
}

std::string give(Pool& pool, const std::string& verb, const std::string& name) {
  const TaskOptions options{.tag = locked([&] {
                              task_names.push_back(name);
                              return static_cast<std::uint32_t>(task_names.size() - 1);
                            })};
  const auto body = [name](const std::stop_token& stop) {
    // A task that its caller runs must not replace the token of the task that it is in.
    if (stop.stop_possible() && calls_under_way == 0) my_stop = stop;
    pass("run " + name);
  };
  const auto future = verb == "submit" ? pool.submit(body, options) : Pool::Future<void>();
  const TaskHandle handle = future.valid() ? future.handle() : pool.execute(body, options);
  locked([&] {
    handles[name] = handle;
    futures[name] = future;
  });
  return "ok";
}

std::string state_of(const Pool::Future<void>& future) {
  if (!future.is_done()) return "pending";
  if (future.is_cancelled()) return "cancelled";
  return detail::attempt([&] { future.get(); }) ? "threw" : "returned";
}

std::string counters(const Summary& now) {
  const char* state = now.run_state == RunState::running      ? "running"
                      : now.run_state == RunState::terminated ? "terminated"
                                                              : "stopping";
  return (std::ostringstream() << state << ' ' << now.pool_size << ' ' << now.queue_size << ' '
                               << now.largest_pool_size << ' ' << now.completed_task_count)
      .str();
}

std::string call_pool(const std::string& verb, const std::string& operand) {
  const auto pool = locked([] { return current_pool; });
  const auto yes_if = [](bool holds) { return holds ? "yes" : "no"; };
  const auto future = [&] { return locked([&] { return futures[operand]; }); };
  if (verb == "execute" || verb == "submit") return give(*pool, verb, operand);
  if (verb == "counters") return counters(pool->summary());
  if (verb == "stopped") return yes_if(Platform::stop_requested(my_stop));
  if (verb == "future") return state_of(future());
  if (verb == "cancel") return yes_if(future().cancel());
  if (verb == "remove") return yes_if(pool->remove(locked([&] { return handles[operand]; })));
  std::string result = "ok";
  if (verb == "shutdown") pool->shutdown();
  if (verb == "await_termination") pool->await_termination();
  if (verb == "set_core") pool->set_core_pool_size(std::stoul(operand));
  if (verb == "set_max") pool->set_maximum_pool_size(std::stoul(operand));
  if (verb == "set_keep_alive")
    pool->set_keep_alive_time(std::chrono::milliseconds(std::stol(operand)));
  if (verb == "allow_core_timeout") pool->allow_core_thread_timeout(true);
  if (verb == "prestart") pool->prestart_core_thread();
  if (verb == "shutdown_now") {
    for (const Task& task : pool->shutdown_now()) result += ' ' + name_of(task);
  }
  return result;
}

std::optional<ThreadSetup> make_thread(std::uint64_t /*number*/) {
  const std::string answer = at("factory");
  if (answer == "throw") throw std::runtime_error("told to throw");
  if (answer == "nothing") return std::nullopt;
  return ThreadSetup{"worker", [] { at("start"); }, [] { at("exit"); }};
}

void on_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const ThreadStartError& failure) {
    at("failed " + locked([&] { return task_names[failure.tag()]; }));
  } catch (const std::runtime_error&) {
    return;  // The kit asked for it.
  }
}

void make_pool(const Words& line) {
  const std::map<std::string, RejectionHandler> policies{
      {"abort", policy::abort()},
      {"caller_runs", policy::caller_runs()},
      {"discard", policy::discard()},
      {"discard_oldest", policy::discard_oldest()},
      {"block", policy::block()}};
  Options options{
      .core_pool_size = std::stoul(line[1]),
      .maximum_pool_size = std::stoul(line[2]),
      .keep_alive = std::chrono::milliseconds(std::stol(line[4])),
      .rejection_handler = policies.at(line[5]),
      .allow_core_thread_timeout = std::ranges::count(line, "core_timeout") > 0,
      .grow_before_queueing = std::ranges::count(line, "grow") > 0,
      .thread_factory = make_thread,
      .error_handler = on_error,
      .before_execute = [](const Task& task) { pass("before " + name_of(task)); },
      .after_execute = [](const Task& task,
                          const std::exception_ptr&) { pass("after " + name_of(task)); },
      .terminated = [] { at("terminated"); }};
  if (line[3] == "0" || is_scheduled) {
    if (line[3] != "unbounded") options.queue_capacity = std::stoul(line[3]);
  } else {
    options.queue =
        std::make_shared<Queue>(line[3] == "unbounded" ? max_workers : std::stoul(line[3]));
  }
  auto pool = std::make_shared<Pool>(std::move(options));
  locked([&] {
    current_pool.swap(pool);
    task_names.clear();
    futures.clear();
  });
  is_traced = std::ranges::count(line, "traced") > 0;
  // Not on this thread, which must go on reading even if a faulty pool's destructor hangs.
  if (!is_scheduled) std::thread([last = std::move(pool)] {}).detach();
  pool.reset();
  say("ready");
}

/// Its threads will never move again, so it cannot be destroyed.
void abandon_pool() {
  std::construct_at(&current_pool);
  std::construct_at(&futures);
}

}  // namespace

std::string perform(const std::string& verb, const std::string& operand) {
  std::string result;
  ++calls_under_way;
  try {
    result = call_pool(verb, operand);
  } catch (const RejectedExecution&) {
    result = "rejected";
  } catch (const std::exception&) {
    result = "threw";
  }
  --calls_under_way;
  return result;
}

std::string name_of(const Task& task) {
  return locked([&] { return task_names[task.tag()]; });
}

}  // namespace lockstep::port

int main(int argc, char** argv) {
  namespace port = lockstep::port;
  if (argc > 1 && !lockstep::check::switch_on(argv[1])) return 2;
  std::ios::sync_with_stdio(false);
  port::say(
      "hello 1 hand_off caller_runs discard discard_oldest block core_timeout grow shutdown_now "
      "futures remove setters timeouts hooks factory queue platform");
  for (;;) {
    const port::Words line = port::next_line_for_reader();
    if (line[0] == "ping") port::say("pong");
    if (line[0] == "schedule") port::is_scheduled = true;
    if (line[0] == "abandon") port::abandon_pool();
    if (line[0] == "pool") port::make_pool(line);
  }
}
