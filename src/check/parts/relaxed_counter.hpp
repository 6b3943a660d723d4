#pragma once

#include <atomic>

namespace lockstep::check {

/// A counter that orders nothing, so that it cannot hide a race from ThreadSanitizer.
class RelaxedCounter {
 public:
  operator int() const { return value_.load(std::memory_order_relaxed); }
  int add(int amount = 1) { return value_.fetch_add(amount, std::memory_order_relaxed) + amount; }
  void set(int value = 1) { value_.store(value, std::memory_order_relaxed); }
  void raise_to(int value) {
    for (int now = *this; now < value;)
      value_.compare_exchange_weak(now, value, std::memory_order_relaxed);
  }

 private:
  std::atomic<int> value_{0};
};

/// Adds one to a counter for the length of a scope.
class Counted {
 public:
  explicit Counted(RelaxedCounter& counter) : counter_(counter) { counter_.add(); }
  Counted(Counted&&) = delete;
  ~Counted() { counter_.add(-1); }

 private:
  RelaxedCounter& counter_;
};

}  // namespace lockstep::check
