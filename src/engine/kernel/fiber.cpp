#include "fiber.hpp"

#include <cxxabi.h>

#include <boost/context/protected_fixedsize_stack.hpp>
#include <memory>
#include <new>
#include <utility>

#include "storage.hpp"

namespace lockstep::detail::kernel {
namespace {

namespace context = boost::context;

/// Like `operator new`, it gives the program's handler the chance to say that memory has run out.
context::stack_context allocate_stack(std::size_t bytes) {
  for (;;) {
    try {
      return context::protected_fixedsize_stack(bytes).allocate();
    } catch (const std::bad_alloc&) {
      if (std::get_new_handler() == nullptr) throw;
      std::get_new_handler()();
    }
  }
}

/// Lends Boost a stack that the fiber goes on owning.
struct LentStack {
  context::stack_context stack;
  [[nodiscard]] context::stack_context allocate() const { return stack; }
  void deallocate(context::stack_context& /*stack*/) const noexcept {}
};

}  // namespace

Fiber::Fiber(void (*entry)(), std::size_t stack_bytes)
    : entry_(entry), stack_bytes_(stack_bytes), stack_(allocate_stack(stack_bytes)) {
  restart();
}

Fiber::~Fiber() {
  forget();
  if (entry_ != nullptr) context::protected_fixedsize_stack(stack_bytes_).deallocate(stack_);
}

Fiber::Exceptions& Fiber::live_exceptions() {
  static LOCKSTEP_PER_SCHEDULER auto* const live =
      reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  return *live;
}

// From 1.88, Boost also saves the record before `resume` and restores it afterwards. Each fiber
// restores only its own, so the result is the same with and without that.
void Fiber::switch_to(Fiber& next) {
  exceptions_ = live_exceptions();
  next.resumed_by_ = this;
  context::fiber from = std::move(next.suspended_).resume();
  resumed_by_->suspended_ = std::move(from);
  live_exceptions() = exceptions_;
}

void Fiber::resume_after_jump() {
  forget();
  live_exceptions() = exceptions_;
}

void Fiber::restart() {
  forget();
  suspended_ = context::fiber(std::allocator_arg, LentStack{stack_}, [this](context::fiber&& from) {
    resumed_by_->suspended_ = std::move(from);
    live_exceptions() = {};
    entry_();
    return context::fiber();
  });
}

// Boost's destructor would unwind the stack, which ends the process if a frame is noexcept.
void Fiber::forget() { std::construct_at(&suspended_); }

}  // namespace lockstep::detail::kernel
