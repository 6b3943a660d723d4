#pragma once

#include <boost/context/fiber.hpp>
#include <boost/context/stack_context.hpp>
#include <cstddef>

namespace lockstep::detail::kernel {

/// A stack that can be suspended. The default one stands for the real thread's own stack.
class Fiber {
 public:
  Fiber() = default;
  /// `entry` is called at the first switch to this fiber, and must never return.
  Fiber(void (*entry)(), std::size_t stack_bytes);
  Fiber(Fiber&&) = delete;
  ~Fiber();

  /// Suspends this fiber, which must be the running one, and resumes `next`.
  void switch_to(Fiber& next);

  /// Forgets where this fiber was, running no destructors, so that it starts afresh.
  void restart();

  /// Call on the fiber that a `longjmp` has landed in, in place of a return from `switch_to`.
  void resume_after_jump();

  [[nodiscard]] std::size_t stack_bytes() const { return stack_bytes_; }

 private:
  /// The C++ runtime's record of exceptions in flight (Itanium ABI, 2.2.2), of which each real
  /// thread has one. Each fiber keeps its own, so that it may switch inside a `catch`.
  struct Exceptions {
    void* caught = nullptr;
    unsigned int uncaught = 0;
  };

  static Exceptions& live_exceptions();
  void forget();

  void (*entry_)() = nullptr;
  std::size_t stack_bytes_ = 0;
  boost::context::stack_context stack_{};
  boost::context::fiber suspended_;
  Fiber* resumed_by_ = nullptr;
  Exceptions exceptions_;
};

}  // namespace lockstep::detail::kernel
