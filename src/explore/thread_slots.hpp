// A place for one of the program's threads to run: a stack at a fixed address, and the thread-local
// storage of a real thread that does nothing but sleep. Pointing the FS register at that storage
// makes `thread_local`, `errno` and exceptions work, at a fraction of the cost of switching real
// threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace lockstep::explore {

inline constexpr std::size_t most_live_threads = 256;

class ThreadSlot {
 public:
  /// Call once, before the snapshot.
  static void make_all();
  static ThreadSlot& at(std::size_t index);
  /// Goes back to the real main thread's storage.
  static void leave();

  /// The `pthread_t` of the thread that runs here.
  [[nodiscard]] std::uintptr_t handle() const { return thread_pointer_; }
  [[nodiscard]] std::span<std::byte> stack() const { return stack_; }
  [[nodiscard]] std::span<std::byte> storage() const { return storage_; }

  void enter() const;
  /// Resets the storage, and calls `function` on this stack.
  void run(void (*function)());

 private:
  static void* park(void* slot);

  std::uintptr_t thread_pointer_ = 0;
  std::span<std::byte> stack_;
  std::span<std::byte> storage_;
  std::vector<std::byte> fresh_storage_;
};

}  // namespace lockstep::explore
