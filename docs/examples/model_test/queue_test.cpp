// A lock-free queue that can say that it is empty after a push has finished, unless FIXED is
// defined.
#include <array>
#include <atomic>
#include <deque>
#include <lockstep/model_test.hpp>
#include <optional>

class LockFreeQueue {
 public:
  void push(int value) {
    const std::size_t slot = tail_++;
    values_.at(slot) = value;
    is_ready_.at(slot) = true;
  }

  std::optional<int> pop() {
    for (std::size_t slot = head_;; slot = head_) {
#ifdef FIXED
      if (slot == tail_) return std::nullopt;
#else
      if (!is_ready_.at(slot)) return std::nullopt;
#endif
      if (is_ready_.at(slot) && head_.compare_exchange_strong(slot, slot + 1))
        return values_.at(slot);
    }
  }

 private:
  std::array<int, 128> values_{};
  std::array<std::atomic<bool>, 128> is_ready_{};
  std::atomic<std::size_t> head_, tail_;
};

class PlainQueue {
 public:
  void push(int value) { values_.push_back(value); }
  std::optional<int> pop() {
    if (values_.empty()) return std::nullopt;
    const int first = values_.front();
    values_.pop_front();
    return first;
  }

 private:
  std::deque<int> values_;
};

TEST(Queue, BehavesLikeItsModel) {
  lockstep::ModelTest<LockFreeQueue, PlainQueue>()
      .operation("push", [](auto& queue, int value) { queue.push(value); })
      .operation("pop", [](auto& queue) { return queue.pop(); })
      .check();
}
