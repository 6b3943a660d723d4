// MinGW's `detach` frees the record of a thread that is ending, which that thread then still uses.
#pragma once

#ifdef __MINGW32__
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace lockstep::detail {

/// A `std::thread` that is detached only while it cannot end, and is otherwise joined.
class MingwThread {
 public:
  MingwThread() = default;

  template <class Body>
  explicit MingwThread(Body body)
      : end_(std::make_shared<End>()), thread_([body = std::move(body), end = end_]() mutable {
          Body{std::move(body)}();
          const std::scoped_lock lock(end->mutex);
          end->has_begun = true;
        }) {}

  [[nodiscard]] bool joinable() const { return thread_.joinable(); }
  void join() { thread_.join(); }
  void detach() {
    std::unique_lock lock(end_->mutex);
    if (!end_->has_begun || thread_.get_id() == std::this_thread::get_id()) return thread_.detach();
    lock.unlock();
    thread_.join();
  }
  void swap(MingwThread& other) noexcept { std::swap(*this, other); }

 private:
  struct End {
    std::mutex mutex;
    bool has_begun = false;
  };

  std::shared_ptr<End> end_;
  std::thread thread_;
};

}  // namespace lockstep::detail
#endif
