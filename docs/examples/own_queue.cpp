#include <future>
#include <lockstep/lockstep.hpp>
#include <map>
#include <mutex>

// Last in, first out.
class Stack final : public lockstep::TaskQueue {
 public:
  lockstep::Ticket push(lockstep::Task& task) override {
    const std::scoped_lock lock(mutex_);
    return tasks_.try_emplace(++last_, std::move(task)).first->first;
  }
  lockstep::Task pop() noexcept override {
    std::unique_lock lock(mutex_);
    return take(tasks_.empty() ? lockstep::no_ticket : tasks_.rbegin()->first, lock);
  }
  lockstep::Task remove(lockstep::Ticket ticket) noexcept override {
    std::unique_lock lock(mutex_);
    return take(ticket, lock);
  }
  std::vector<lockstep::Ticket> find(
      const std::function<bool(const lockstep::Task&)>& matches) override {
    const std::scoped_lock lock(mutex_);
    std::vector<lockstep::Ticket> found;
    for (const auto& [ticket, task] : tasks_) {
      if (matches(task)) found.push_back(ticket);
    }
    return found;
  }
  std::size_t size() noexcept override {
    const std::scoped_lock lock(mutex_);
    return tasks_.size();
  }

 private:
  lockstep::Task take(lockstep::Ticket ticket, std::unique_lock<std::mutex>& lock) {
    auto node = tasks_.extract(ticket);
    lock.unlock();  // A task's destructor may call into the pool.
    return node ? std::move(node.mapped()) : lockstep::Task();
  }

  std::mutex mutex_;
  std::map<lockstep::Ticket, lockstep::Task> tasks_;
  lockstep::Ticket last_ = lockstep::no_ticket;
};

int main() {
  std::string order;
  {
    std::promise<void> go;
    lockstep::ThreadPoolExecutor pool({.core_pool_size = 1, .queue = std::make_shared<Stack>()});
    pool.execute([ready = go.get_future()] { ready.wait(); });
    for (const char name : {'a', 'b', 'c'}) pool.execute([&order, name] { order += name; });
    go.set_value();
  }
  return order == "cba" ? 0 : 1;
}
