#include "fiber.hpp"

#include <cxxabi.h>

#include <boost/context/protected_fixedsize_stack.hpp>
#include <memory>
#include <utility>

namespace lockstep::sim::detail {
namespace {

namespace context = boost::context;

constexpr std::size_t stack_size = std::size_t{512} * 1024;

/// Lends Boost a stack that the fiber goes on owning.
struct LentStack {
  context::stack_context stack;
  [[nodiscard]] context::stack_context allocate() const { return stack; }
  void deallocate(context::stack_context& /*stack*/) const noexcept {}
};

}  // namespace

Fiber::Fiber(void (*entry)())
    : entry_(entry), stack_(context::protected_fixedsize_stack(stack_size).allocate()) {
  restart();
}

Fiber::~Fiber() {
  forget();
  if (entry_ != nullptr) context::protected_fixedsize_stack(stack_size).deallocate(stack_);
}

void Fiber::switch_to(Fiber& next) {
  static thread_local auto* const live = reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  exceptions_ = std::exchange(*live, next.exceptions_);
  next.resumed_by_ = this;
  context::fiber from = std::move(next.suspended_).resume();
  resumed_by_->suspended_ = std::move(from);
}

void Fiber::restart() {
  forget();
  exceptions_ = {};
  suspended_ = context::fiber(std::allocator_arg, LentStack{stack_}, [this](context::fiber&& from) {
    resumed_by_->suspended_ = std::move(from);
    entry_();
    return context::fiber();
  });
}

// Boost's destructor would unwind the stack, which ends the process if a frame is noexcept.
void Fiber::forget() { std::construct_at(&suspended_); }

}  // namespace lockstep::sim::detail
