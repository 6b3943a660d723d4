// What the standard library leaves out about threads: names, `fork`, cancellation, and running
// code after a thread's own variables are destroyed. Without POSIX, each does the plain thing.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "lockstep/task.hpp"

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>
#define LOCKSTEP_POSIX
#endif

namespace lockstep::detail {

/// At most the 15 bytes that Linux takes. A number at the end tells a pool's threads apart, so the
/// cut is made before it, and not inside a UTF-8 character.
inline std::string short_thread_name(const std::string& name) {
  constexpr std::size_t most = 15;
  if (name.size() <= most) return name;
  const std::size_t digits = name.size() - (name.find_last_not_of("0123456789") + 1);
  const std::size_t kept_at_end = digits == 0 ? 0 : std::min(digits + 1, most);
  std::size_t cut = most - kept_at_end;
  while (cut > 0 && (static_cast<unsigned char>(name[cut]) & 0xC0U) == 0x80U) --cut;
  return name.substr(0, cut) + name.substr(name.size() - kept_at_end);
}

inline void name_this_thread([[maybe_unused]] const std::string& name) {
#ifdef __linux__
  if (!name.empty()) pthread_setname_np(pthread_self(), name.c_str());
#endif
}

class ForkDetector {
 public:
  void arm() { armed_in_.store(generation_->load(), std::memory_order_release); }

  [[nodiscard]] bool has_forked() const {
    const std::uint32_t armed_in = armed_in_.load();
    return armed_in != 0 && armed_in != generation_->load();
  }

 private:
  /// One more in a child than in its parent. Asking for the process ID would cost a system call.
  static const std::atomic<std::uint32_t>& generation() {
    static std::atomic<std::uint32_t> count{1};
#ifdef LOCKSTEP_POSIX
    [[maybe_unused]] static const bool is_counting = [] {
      if (pthread_atfork(nullptr, nullptr, [] { ++count; }) != 0) throw std::bad_alloc();
      return true;
    }();
#endif
    return count;
  }

  /// Kept, because code in another shared library may have a counter of its own.
  const std::atomic<std::uint32_t>* generation_ = &generation();
  std::atomic<std::uint32_t> armed_in_{0};
};

/// Keeps `pthread_cancel` from acting for a scope. Inside one of the library's waits, it would
/// unwind a worker that other threads still count on.
class NoCancellation {
 public:
  NoCancellation(NoCancellation&&) = delete;
#ifdef PTHREAD_CANCEL_DISABLE
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~NoCancellation() noexcept(false) { pthread_setcancelstate(before_, &before_); }

 private:
  int before_ = 0;
#else
  NoCancellation() = default;
  ~NoCancellation() = default;
#endif
};

#ifdef LOCKSTEP_POSIX
/// A key that exists only while some thread uses it, so that a library which is loaded and unloaded
/// uses up none. It has no lock, which a `fork` could leave held.
template <void (*OnThreadEnd)(void*)>
class SharedKey {
 public:
  /// False if the system has no key left.
  static bool acquire(pthread_key_t& key) {
    for (std::uint64_t seen = word().load();;) {
      const bool is_new = seen < one_user;
      key = static_cast<pthread_key_t>(seen % one_user);
      if (is_new && pthread_key_create(&key, OnThreadEnd) != 0) return false;
      if (word().compare_exchange_strong(seen, (is_new ? key : seen) + one_user)) return true;
      if (is_new) pthread_key_delete(key);
    }
  }

  static void release(pthread_key_t key) {
    if (word().fetch_sub(one_user) / one_user == 1) pthread_key_delete(key);
  }

 private:
  static constexpr std::uint64_t one_user = std::uint64_t{1} << 32U;
  /// The number of users, above the key.
  static std::atomic<std::uint64_t>& word() {
    static std::atomic<std::uint64_t> users_and_key{0};
    return users_and_key;
  }
};
#endif

/// Runs a task at the very end of the thread that calls `attach`, however that thread ends.
class AtThreadEnd {
 public:
  /// Allocates, so that `attach` need not.
  explicit AtThreadEnd(Task&& task) : pending_(new Pending{std::move(task)}) {}
  AtThreadEnd(AtThreadEnd&&) noexcept = default;
  AtThreadEnd& operator=(AtThreadEnd&&) = delete;

  /// If the system could not take the task, it runs now, before the thread's own destructors.
  ~AtThreadEnd() {
    if (attached_ && pending_) pending_->run();
  }

  void attach() {
    attached_ = true;
#ifdef LOCKSTEP_POSIX
    if (!Key::acquire(pending_->key)) return;
    if (pthread_setspecific(pending_->key, pending_.get()) != 0) return Key::release(pending_->key);
    (void)pending_.release();  // NOLINT(bugprone-unused-return-value): the key owns it
#endif
  }

 private:
  struct Pending {
    Task task;
#ifdef LOCKSTEP_POSIX
    pthread_key_t key{};
    bool was_put_off = false;
#endif

    void run() {
      [[maybe_unused]] const NoCancellation no_cancellation;
      task();
    }
  };

#ifdef LOCKSTEP_POSIX
  // A key's destructor runs after those of `thread_local` variables. Registering a `thread_local`
  // of our own would take the loader's lock, and deadlock a pool that is used during `dlopen`.
  static void on_thread_end(void* value) {
    auto* pending = static_cast<Pending*>(value);
    // Setting the key again moves us to the next round, after the destructors of other keys.
    if (!std::exchange(pending->was_put_off, true) && pthread_setspecific(pending->key, value) == 0)
      return;
    Key::release(pending->key);
    std::unique_ptr<Pending>(pending)->run();
  }
  using Key = SharedKey<on_thread_end>;
#endif

  std::unique_ptr<Pending> pending_;
  bool attached_ = false;
};

}  // namespace lockstep::detail
