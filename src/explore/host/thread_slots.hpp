// A place for one of the program's threads to run: a stack at a fixed address, and the thread-local
// storage that the C library made for a real thread. Pointing the FS register at that storage
// makes `thread_local`, `errno` and exceptions work, at a fraction of the cost of switching real
// threads.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "explore/host/snapshot.hpp"

namespace lockstep::explore {

inline constexpr std::size_t most_live_threads = 256;
/// A slot has its stack at the top of this much address space, and its list of calls at the bottom.
inline constexpr std::size_t slot_bytes = std::size_t{2} << 30U;
inline constexpr std::size_t usual_stack_bytes = std::size_t{8} << 20U;
inline constexpr std::size_t most_stack_bytes = slot_bytes / 2;

class ThreadSlot {
 public:
  /// Makes them all, the first time.
  static void make_all();
  static ThreadSlot& at(std::size_t index);
  /// Gives slot 0 the values that the libraries' constructors left in the real main thread.
  static void inherit_from_real_main();
  /// Goes back to the real main thread's storage.
  static void leave();
  static Bytes runtime_storage();

  /// The `pthread_t` of the thread that runs here.
  [[nodiscard]] std::uintptr_t handle() const { return thread_pointer_; }
  /// What the C library takes for that thread's ID. Linux gives out none so high.
  [[nodiscard]] pid_t real_id() const { return real_id_; }
  /// Its `thread_local` variables.
  [[nodiscard]] Bytes variables() const;
  /// Those, and the C library's record of the thread.
  [[nodiscard]] Bytes storage() const { return storage_; }
  /// Where the loader notes each module's variables.
  [[nodiscard]] Bytes table_of_modules() const;
  [[nodiscard]] void* call_frames() const { return reinterpret_cast<void*>(start_); }

  /// Makes the storage as new, and returns a stack of this size. It must not shrink while a
  /// thread of another process may be using the slot.
  Bytes prepare(std::size_t stack_bytes, bool may_shrink);
  void enter() const;
  void call_on_stack(void (*function)()) const;

 private:
  std::uintptr_t start_ = 0;
  std::uintptr_t thread_pointer_ = 0;
  pid_t real_id_ = 0;
  std::size_t stack_bytes_ = 0;
  Bytes storage_;
  std::vector<std::byte> fresh_storage_;
  std::vector<std::byte> fresh_table_;
};

}  // namespace lockstep::explore
