#pragma once

#include <stop_token>

#if defined(__MINGW32__) && defined(__GLIBCXX__) && !defined(_GLIBCXX_USE_POSIX_SEMAPHORE)
#include <chrono>
#include <thread>
#include <utility>

namespace lockstep::detail {

/// Here `~stop_callback` can hang, since it waits on a semaphore that loses wake-ups where there is
/// no futex. So a thread polls the token.
template <class Callback>
class StopCallback {
 public:
  StopCallback(const std::stop_token& stop, Callback callback) {
    if (stop.stop_requested()) {
      callback();
    } else if (stop.stop_possible()) {
      poller_ = std::jthread([stop, callback = std::move(callback)](const std::stop_token& ends) {
        while (!ends.stop_requested() && !stop.stop_requested())
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
        if (stop.stop_requested()) callback();
      });
    }
  }

 private:
  std::jthread poller_;
};

}  // namespace lockstep::detail
#else
namespace lockstep::detail {
template <class Callback>
using StopCallback = std::stop_callback<Callback>;
}  // namespace lockstep::detail
#endif
