#pragma once

#include <boost/context/fiber.hpp>
#include <boost/context/stack_context.hpp>

namespace lockstep::sim::detail {

/// A stack that can be suspended. The default one stands for the real thread's own stack.
class Fiber {
 public:
  Fiber() = default;
  /// `entry` is called at the first switch to this fiber, and must never return.
  explicit Fiber(void (*entry)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Suspends this fiber, which must be the running one, and resumes `next`.
  void switch_to(Fiber& next);

  /// Forgets where this fiber was, running no destructors, so that it starts afresh.
  void restart();

 private:
  /// The C++ runtime's record of exceptions in flight (Itanium ABI, 2.2.2), of which each real
  /// thread has one. Each fiber keeps its own, so that it may switch inside a `catch`.
  struct Exceptions {
    void* caught = nullptr;
    unsigned int uncaught = 0;
  };

  void forget();

  void (*entry_)() = nullptr;
  boost::context::stack_context stack_{};
  boost::context::fiber suspended_;
  Fiber* resumed_by_ = nullptr;
  Exceptions exceptions_;
};

}  // namespace lockstep::sim::detail
