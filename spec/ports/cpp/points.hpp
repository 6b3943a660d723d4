// Where our pool's threads stop for the kit: in its queue, and before a worker sleeps.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "lockstep/pool.hpp"

namespace lockstep::port {

/// Reports a point, obeys commands there, and returns the word that came with `go`.
std::string at(const std::string& point);
std::string name_of(const Task& task);

/// The native platform. Its pool does its own waiting, so this is where `wait` is reported.
struct Platform : detail::NativePlatform {
  enum class Sleep : std::uint8_t { none, next, reported };
  static inline thread_local Sleep sleep = Sleep::none;

  static void observe(const detail::Event& event) {
    if (event.kind != detail::EventKind::wait) sleep = Sleep::none;
    if (event.kind == detail::EventKind::wait && sleep == Sleep::none) sleep = Sleep::next;
  }

  struct Condition : NativePlatform::Condition {
    bool wait_until(Mutex& mutex, detail::Instant deadline, detail::Where where) {
      if (sleep != Sleep::next)
        return NativePlatform::Condition::wait_until(mutex, deadline, where);
      // To the pool this is a wait that timed out, or that ended for no reason.
      sleep = Sleep::reported;
      mutex.unlock();
      const bool expired =
          at(deadline == detail::never ? "wait untimed" : "wait timed") == "expire";
      mutex.lock(where);
      return !expired || deadline == detail::never;
    }
  };
};

/// The pool's own queue, behind the interface for a user's.
class Queue final : public TaskQueue {
 public:
  explicit Queue(std::size_t capacity) : store_(capacity) {}

  Ticket push(Task& task) override {
    const std::string name = name_of(task);
    at("offer " + name);
    const Ticket ticket = store_.push(task, {});
    if (ticket != no_ticket) at("offered " + name);
    return ticket;
  }

  Task pop() noexcept override {
    Task task = store_.pop(detail::EventKind::take, {});
    at(task ? "took " + name_of(task) : "empty");
    return task;
  }

  Task remove(Ticket ticket) noexcept override { return store_.remove(ticket, {}); }
  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    return store_.find(matches);
  }

  std::size_t size() noexcept override {
    const std::size_t size = store_.size();
    at("empty");
    return size;
  }

 private:
  detail::FifoStore<detail::NativePlatform> store_;
};

}  // namespace lockstep::port
