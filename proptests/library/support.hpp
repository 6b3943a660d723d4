// What the library's tests share. None of them depends on how long anything takes.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "lockstep/lockstep.hpp"

namespace lockstep::tests {

using namespace std::chrono_literals;

class Gate {
 public:
  /// It uses no member once a waiter can return, since that waiter may destroy the gate.
  void open() {
    if (!is_open_.exchange(true)) std::promise(std::move(promise_)).set_value();
  }
  void wait() const { std::shared_future(opened_).wait(); }

 private:
  std::atomic<bool> is_open_ = false;
  std::promise<void> promise_;
  std::shared_future<void> opened_ = promise_.get_future();
};

/// Keeps one worker inside a task until it is released or destroyed.
class Occupant {
 public:
  explicit Occupant(auto& pool) {
    std::promise<void> entered;
    const auto inside = entered.get_future();
    pool.execute([gate = gate_, entered = std::move(entered)]() mutable {
      entered.set_value();
      gate->wait();
    });
    inside.wait();
  }
  Occupant(const Occupant&) = delete;
  Occupant& operator=(const Occupant&) = delete;
  ~Occupant() { release(); }

  void release() { gate_->open(); }

 private:
  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
};

class Log {
 public:
  void add(std::string entry) {
    const std::scoped_lock lock(mutex_);
    entries_.push_back(std::move(entry));
  }
  auto task(std::string entry) {
    return [this, entry = std::move(entry)] { add(entry); };
  }
  ErrorHandler errors() {
    return [this](const std::exception_ptr& error) { add(detail::describe(error)); };
  }
  std::vector<std::string> entries() {
    const std::scoped_lock lock(mutex_);
    return entries_;
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> entries_;
};
using Entries = std::vector<std::string>;

/// A queue of the user's, with a place to act in the middle of a call.
class HookedQueue final : public TaskQueue {
 public:
  explicit HookedQueue(std::size_t capacity) : queue_(capacity) {}

  std::function<void()> after_push = [] {};  ///< Whether or not there was room.
  std::function<void()> after_size = [] {};
  Ticket ticket_offset = 0;

  Ticket push(Task& task) override {
    const Ticket ticket = queue_.push(task);
    after_push();
    return ticket == no_ticket ? ticket : ticket + ticket_offset;
  }
  Task pop() noexcept override { return queue_.pop(); }
  Task remove(Ticket ticket) noexcept override { return queue_.remove(ticket - ticket_offset); }
  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    std::vector<Ticket> tickets = queue_.find(matches);
    for (Ticket& ticket : tickets) ticket += ticket_offset;
    return tickets;
  }
  std::size_t size() noexcept override {
    const std::size_t size = queue_.size();
    after_size();
    return size;
  }

 private:
  PriorityQueue queue_;
};

inline thread_local int trace_id = 0;

inline Task carry_trace_id(Task task) {
  return [id = trace_id, task = std::move(task)]() mutable {
    const int before = std::exchange(trace_id, id);
    task();
    trace_id = before;
  };
}

/// Calls `action` when its last copy is destroyed.
inline std::shared_ptr<void> on_destruction(std::function<void()> action) {
  return {nullptr, [action = std::move(action)](void*) { action(); }};
}

/// Under `explore`, every other thread goes as far as it can meanwhile. No test needs that to pass.
inline void let_others_run() { std::this_thread::sleep_for(1ms); }

/// If it never holds, ctest ends the test.
void until(auto holds) {
  for (int tries = 0; !holds(); ++tries) {
    tries < 1000 ? std::this_thread::yield() : std::this_thread::sleep_for(100us);
  }
}

/// A line of a `status` file in /proc.
inline std::string status(const std::string& key, const std::filesystem::path& of = "/proc/self") {
  std::ifstream file(of / "status");
  std::string word;
  while (file >> word && word != key + ':') {
  }
  file >> word;
  return word;
}

inline std::string thread_folder(pid_t thread) {
  return "/proc/self/task/" + std::to_string(thread);
}
inline bool is_asleep(pid_t thread) { return status("State", thread_folder(thread)) == "S"; }

void finish(auto& pool) {
  pool.shutdown();
  EXPECT_TRUE(pool.await_termination());
}

inline void wait_for_stop(const std::stop_token& stop) {
  until([&] { return stop.stop_requested(); });
}

}  // namespace lockstep::tests
