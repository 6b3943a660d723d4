// A thread that runs on if its handle is dropped. `std::thread` cannot be given a stack size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <system_error>
#include <utility>

#include "lockstep/detail/platform/mingw_thread.hpp"
#include "lockstep/detail/platform/native_thread.hpp"

#ifdef LOCKSTEP_POSIX
#include <climits>
#include <csignal>
#else
#include <thread>
#endif

namespace lockstep::detail {

#ifdef LOCKSTEP_POSIX
class PosixThread {
 public:
  PosixThread() = default;

  PosixThread(Task body, std::size_t stack_size) {
    auto owned = std::make_unique<Task>(std::move(body));
    pthread_attr_t attributes;
    throw_if_error(pthread_attr_init(&attributes));
    const auto least = static_cast<std::size_t>(PTHREAD_STACK_MIN);
    int error =
        stack_size == 0 ? 0 : pthread_attr_setstacksize(&attributes, std::max(stack_size, least));
    // The thread starts with every signal blocked, so that it takes none before it sets its mask.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (error == 0) error = pthread_create(&handle_, &attributes, run, owned.get());
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    throw_if_error(error);
    (void)owned.release();  // NOLINT(bugprone-unused-return-value): the thread owns it
    joinable_ = true;
  }

  [[nodiscard]] bool joinable() const { return joinable_; }
  void join() {
    joinable_ = false;
    throw_if_error(pthread_join(handle_, nullptr));
  }
  void detach() const { pthread_detach(handle_); }
  void swap(PosixThread& other) noexcept { std::swap(*this, other); }

 private:
  static void* run(void* body) {
    (*std::unique_ptr<Task>(static_cast<Task*>(body)))();
    return nullptr;
  }

  static void throw_if_error(int error) {
    if (error != 0) throw std::system_error(error, std::generic_category());
  }

  pthread_t handle_{};
  bool joinable_ = false;
};
#endif

class SystemThread {
 public:
  SystemThread() = default;
#ifdef LOCKSTEP_POSIX
  SystemThread(Task body, std::size_t stack_size) : native_(std::move(body), stack_size) {}
#else
  SystemThread(Task body, std::size_t /*stack_size*/) : native_(std::move(body)) {}
#endif

  SystemThread(SystemThread&& other) noexcept { native_.swap(other.native_); }
  SystemThread& operator=(SystemThread&& other) noexcept {
    native_.swap(other.native_);
    return *this;
  }
  ~SystemThread() {
    if (native_.joinable()) native_.detach();
  }

  void join() {
    [[maybe_unused]] const NoCancellation no_cancellation;
    if (native_.joinable()) native_.join();
  }

 private:
#ifdef LOCKSTEP_POSIX
  PosixThread native_;
#elif defined(__MINGW32__)
  MingwThread native_;
#else
  std::thread native_;
#endif
};

}  // namespace lockstep::detail
