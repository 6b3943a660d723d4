// A reference whose count is inside the object, so that it takes one word and no second allocation.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace lockstep::detail {

/// What a `Handle` adds to the count, whose upper half is therefore the number of handles.
inline constexpr std::uint64_t one_handle = std::uint64_t{1} << 32U;

/// The count is not one of the platform's atomics: like that of a `std::shared_ptr`, it may be
/// used where no simulated thread is running.
class Counted {
 public:
  virtual ~Counted() = default;

  void retain(std::uint64_t amount = 1) { count_.fetch_add(amount, std::memory_order_relaxed); }
  void release(std::uint64_t amount = 1) {
    if (count_.fetch_sub(amount, std::memory_order_acq_rel) == amount) delete this;
  }
  [[nodiscard]] std::uint64_t count() const { return count_.load(std::memory_order_acquire); }

 private:
  std::atomic<std::uint64_t> count_{0};
};

template <class T, std::uint64_t Amount = 1>
class Ref {
 public:
  Ref(T* object = nullptr) noexcept : object_(object) {
    if (object_ != nullptr) object_->retain(Amount);
  }
  Ref(const Ref& other) noexcept : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release(Amount);
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  [[nodiscard]] T* get() const noexcept { return object_; }

 private:
  T* object_;
};

/// A reference through which a future's result may be read.
template <class T>
using Handle = Ref<T, one_handle>;

}  // namespace lockstep::detail
