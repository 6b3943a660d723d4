// Exceptions as values.
#pragma once

#include <exception>
#include <memory>
#include <string>

namespace lockstep::detail {

/// Calls `action`, and returns what it threw, or null.
template <class Action>
std::exception_ptr attempt(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

inline std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

/// An exception, or none, that several threads may read and let go of.
///
/// Copies of a `std::exception_ptr` are counted inside the C++ runtime, out of ThreadSanitizer's
/// sight, so it takes the last release for a race with earlier reads. It does see a `shared_ptr`.
class Cause {
 public:
  Cause() = default;

  Cause(std::exception_ptr thrown) noexcept {
    if (!thrown) return;
    const bool no_memory =
        attempt([&] { shared_ = std::make_shared<const std::exception_ptr>(thrown); }) != nullptr;
    if (no_memory) unshared_.swap(thrown);
  }

  explicit operator bool() const noexcept { return shared_ || unshared_; }

  [[nodiscard]] std::exception_ptr get() const noexcept { return shared_ ? *shared_ : unshared_; }

 private:
  std::shared_ptr<const std::exception_ptr> shared_;
  std::exception_ptr unshared_;
};

}  // namespace lockstep::detail
