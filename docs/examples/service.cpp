// A small service. It takes requests until SIGTERM, finishes those that it has, and exits.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <lockstep/lockstep.hpp>
#include <utility>

using namespace std::chrono_literals;

namespace {

thread_local int trace_id = 0;

lockstep::Task carry_trace_id(lockstep::Task task) {
  return [id = trace_id, task = std::move(task)]() mutable {
    const int outer = std::exchange(trace_id, id);
    task();
    trace_id = outer;  // A subtask or a coroutine may run in the middle of another task.
  };
}

int look_up_price(int item) { return item % 7 == 0 ? throw std::runtime_error("no price") : item; }

/// Splits its work into subtasks. Waiting for them cannot starve the pool.
int total_with_tax(lockstep::ThreadPoolExecutor& pool, const std::vector<int>& prices) {
  std::atomic<int> total = 0;
  lockstep::TaskGroup group(pool);
  for (const int price : prices) group.run([&total, price] { total += price + (price / 5); });
  group.wait();
  return total;
}

lockstep::Future<int> serve(lockstep::ThreadPoolExecutor& pool, int request) {
  co_await lockstep::resume_on(pool);
  std::vector<lockstep::Future<int>> prices;
  for (const int item : {request, request + 1}) {
    prices.push_back(pool.submit(look_up_price, item).recover(pool, [](const auto&) { return 0; }));
  }
  const auto add_up = [&pool](const std::vector<int>& all) { return total_with_tax(pool, all); };
  const auto total = lockstep::when_all(prices).then(pool, add_up);
  co_return co_await total;
}

}  // namespace

int main(int argc, char** /*argv*/) try {
  // Blocked before any thread starts, so that only `sigwait` receives it.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::atomic<int> taken = 0;
  std::atomic<int> answered = 0;
  std::atomic<int> slow_starts = 0;
  lockstep::ThreadPoolExecutor pool({.core_pool_size = 2,
                                     .queue_capacity = 4,
                                     .rejection_handler = lockstep::policy::block(),
                                     .remove_on_cancel = true,
                                     .stack_size = std::size_t{1} << 20U,
                                     .decorator = carry_trace_id,
                                     .on_queue_time = [&](const lockstep::Task&, auto waited) {
                                       slow_starts += waited > 50ms ? 1 : 0;
                                     }});
  lockstep::ScheduledThreadPoolExecutor timers({.core_pool_size = 1});

  // A timer stands in for the network. Each request has a second to be answered.
  const auto take_request = [&] {
    trace_id = ++taken;
    const auto reply = serve(pool, trace_id);
    const auto timeout = timers.schedule([reply] { reply.cancel(); }, 1s);
    reply.recover(pool, [](const auto&) { return -1; }).then(pool, [&, timeout](int /*total*/) {
      timeout.cancel();
      ++answered;
    });
    if (argc > 1 && trace_id == 20) kill(getpid(), SIGTERM);  // For the test.
  };
  const auto intake =
      timers.schedule_at_fixed_rate(take_request, 0s, 2ms, lockstep::MissedRuns::skip);
  const auto resize = [&] { pool.set_pool_sizes(pool.queue_size() == 4 ? 8 : 2, 8); };
  timers.schedule_with_fixed_delay(resize, 1s, 1s);

  int received = 0;
  sigwait(&signals, &received);

  intake.cancel();
  intake.await_end();  // A run may be under way.
  // Before the shutdown, which would reject the later steps of each request.
  if (!pool.wait_idle(std::chrono::steady_clock::now() + 30s)) pool.shutdown_now();
  std::printf("answered %d of %d requests; %d tasks failed, %d were rejected, %d started late\n",
              answered.load(), taken.load(), static_cast<int>(pool.failed_task_count()),
              static_cast<int>(pool.rejected_task_count()), slow_starts.load());
  return answered == taken ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
