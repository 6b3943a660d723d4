// Where our pool's threads stop for the kit in its queue, when the kit is not scheduling them.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "lockstep/pool.hpp"
#include "spec/ports/cpp/platform.hpp"

namespace lockstep::port {

std::string name_of(const Task& task);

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
