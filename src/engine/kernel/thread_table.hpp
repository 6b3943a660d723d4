// The threads of a run, and which of them can move. Their stacks are kept from run to run.
#pragma once

#include <span>
#include <vector>

#include "thread.hpp"

namespace lockstep::detail::kernel {

class ThreadTable {
 public:
  /// `entry` is where a new stack begins.
  Context& add(const std::string& name, void (*entry)(), std::size_t stack_bytes);
  void end(Context& thread);
  /// Ends the run. A body that is not destroyed is leaked.
  void drop_all(bool destroys_bodies);
  /// From now on a thread that awaits rest can move.
  void end_rests() { rests_are_over_ = true; }

  /// In order of thread.
  [[nodiscard]] std::span<Context* const> live() const { return live_; }
  [[nodiscard]] std::size_t started() const { return ended_.size(); }
  /// Nothing until the thread has ended.
  [[nodiscard]] std::optional<std::uint64_t> last_history(ThreadId id) const { return ended_[id]; }
  // Each of these is null if there is none.
  [[nodiscard]] Context* find(ThreadId id) const;
  [[nodiscard]] Context* resting() const;
  [[nodiscard]] std::string describe_waits() const;

  [[nodiscard]] bool can_run(const Context& thread) const {
    switch (thread.status) {
      case Status::ready: return true;
      case Status::locking: return !thread.cell->owner;
      case Status::joining: return ended_[thread.joins].has_value();
      case Status::resting: return rests_are_over_;
      default: return false;
    }
  }

 private:
  std::vector<std::unique_ptr<Context>> contexts_;
  std::vector<Context*> live_, spare_;
  std::vector<std::optional<std::uint64_t>> ended_;
  bool rests_are_over_ = false;
};

}  // namespace lockstep::detail::kernel
