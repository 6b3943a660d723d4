// Our pool on real threads, for `conform`. An argument switches on an entry of the catalogue.
#include <algorithm>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>

#include "faults/catalogue/bug_switch.hpp"
#include "spec/ports/cpp/points.hpp"

namespace lockstep::port {
namespace {

using Pool = BasicThreadPoolExecutor<Platform>;
using Words = std::vector<std::string>;

struct Mailbox {
  std::condition_variable filled;
  std::deque<Words> commands;
};

std::mutex mutex;  // Guards these five, and standard output.
std::map<std::string, Mailbox> mailboxes;
Words task_names;
std::map<std::string, TaskHandle> handles;
std::map<std::string, Pool::Future<void>> futures;
std::shared_ptr<Pool> current_pool;

std::atomic<int> workers_named{0};
thread_local std::string me;
thread_local std::stop_token my_stop;

template <class Action>
auto locked(Action action) {
  const std::scoped_lock lock(mutex);
  return action();
}

void say(const std::string& line) {
  locked([&] { std::cout << line << '\n' << std::flush; });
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
    if (stop.stop_possible()) my_stop = stop;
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

std::string perform(const std::string& verb, const std::string& operand) {
  const auto pool = locked([] { return current_pool; });
  const auto yes_if = [](bool holds) { return holds ? "yes" : "no"; };
  const auto future = [&] { return locked([&] { return futures[operand]; }); };
  if (verb == "execute" || verb == "submit") return give(*pool, verb, operand);
  if (verb == "counters") return counters(pool->summary());
  if (verb == "stopped") return yes_if(my_stop.stop_requested());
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

/// Obeys this thread's commands until one is `go`.
std::string serve() {
  for (;;) {
    std::unique_lock lock(mutex);
    Mailbox& mine = mailboxes[me];
    mine.filled.wait(lock, [&] { return !mine.commands.empty(); });
    Words command = std::move(mine.commands.front());
    mine.commands.pop_front();
    lock.unlock();
    command.resize(3);
    if (command[1] == "go") return command[2];
    try {
      say("done " + me + ' ' + perform(command[1], command[2]));
    } catch (const RejectedExecution&) {
      say("done " + me + " rejected");
    } catch (const std::exception&) {
      say("done " + me + " threw");
    }
  }
}

std::optional<ThreadSetup> make_thread(std::uint64_t /*number*/) {
  const std::string answer = at("factory");
  if (answer == "throw") throw std::runtime_error("told to throw");
  if (answer == "nothing") return std::nullopt;
  const auto on_start = [] {
    me = 'w' + std::to_string(++workers_named);
    at("start");
  };
  const auto on_exit = [] {
    at("exit");
    locked([] { mailboxes.erase(me); });
  };
  return ThreadSetup{"worker", on_start, on_exit};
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
  if (line[3] == "0") {
    options.queue_capacity = 0;
  } else {
    options.queue =
        std::make_shared<Queue>(line[3] == "unbounded" ? max_workers : std::stoul(line[3]));
  }
  auto pool = std::make_shared<Pool>(std::move(options));
  locked([&] {
    current_pool.swap(pool);
    task_names.clear();
  });
  // Not on this thread, which must go on reading even if a faulty pool's destructor hangs.
  std::thread([last = std::move(pool)] {}).detach();
  say("ready");
}

void deliver(const Words& line) {
  const std::scoped_lock lock(mutex);
  if (!mailboxes.contains(line[0])) {
    std::thread([name = line[0]] {
      me = name;
      serve();
    }).detach();
  }
  mailboxes[line[0]].commands.push_back(line);
  mailboxes[line[0]].filled.notify_one();
}

}  // namespace

std::string at(const std::string& point) {
  if (me.empty()) return "";  // It is destroying the last pool.
  locked([] { mailboxes[me]; });
  say("at " + me + ' ' + point);
  return serve();
}

std::string name_of(const Task& task) {
  return locked([&] { return task_names[task.tag()]; });
}

}  // namespace lockstep::port

int main(int argc, char** argv) {
  namespace port = lockstep::port;
  if (argc > 1 && !lockstep::check::switch_on(argv[1])) return 2;
  std::cin.tie(nullptr);
  port::say(
      "hello 1 hand_off caller_runs discard discard_oldest block core_timeout grow shutdown_now "
      "futures remove setters timeouts hooks factory queue");
  for (std::string text; std::getline(std::cin, text);) {
    std::istringstream words(text);
    const port::Words line(std::istream_iterator<std::string>(words), {});
    if (line.empty()) continue;
    if (line[0] == "ping") {
      port::say("pong");
    } else if (line[0] == "pool") {
      port::make_pool(line);
    } else {
      port::deliver(line);
    }
  }
  std::_Exit(0);  // Clients still wait for commands.
}
