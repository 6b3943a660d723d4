// A run's *prefix* is what it does before its second thread, or before it leaves something in Linux
// that we do not copy, such as a mapping. Many runs have the same, so it is copied, and they start
// at its end.
#pragma once

#include <cfenv>
#include <functional>
#include <memory>
#include <vector>

#include "explore/execution/execution.hpp"
#include "explore/host/copied_descriptors.hpp"
#include "explore/host/real_call.hpp"
#include "explore/host/snapshot.hpp"

namespace lockstep::explore {

/// Give it to runs in `Conditions`. The first finds where the prefix ends, the second stops there
/// to be copied, and later ones start there.
class Prefix {
 public:
  /// Call after the first run. False if there is no prefix to copy.
  bool prepare_to_copy();
  [[nodiscard]] bool is_to_be_copied() const { return stage_ == Stage::to_be_copied; }
  [[nodiscard]] bool has_copy() const { return stage_ == Stage::copied; }
  /// Call after the second run. False if putting it back would take longer than running it.
  bool trim_copy();
  /// Whether the tables and the shadow are still those that the copy refers to.
  [[nodiscard]] bool is_current() const;

  // For `run_program`.
  void begin();
  /// Call when the run has stopped. `more` is memory of ours that the program may have written.
  void copy(const std::vector<Bytes>& more);
  std::unique_ptr<kernel::Body> put_back();

  void reach_possible_end();
  /// For a run that has made a choice which a copy could not stand for.
  void rule_out_later_ends() { may_end_later_ = false; }

 private:
  enum class Stage : std::uint8_t { to_be_found, to_be_copied, copied };

  [[noreturn]] void stop_run();

  Stage stage_ = Stage::to_be_found;
  RealEffects effects_at_start_;
  bool may_end_later_ = true;
  std::size_t possible_ends_ = 0;  ///< That this run has reached.
  std::size_t end_ = 0;            ///< Which of them it is, counting from 1.

  JumpTarget place_{};
  std::fenv_t rounding_{};
  kernel::Scheduler::Position position_;
  Bytes our_blocks_;
  Image variables_;  ///< Of the modules.
  Image rest_;
  CopiedDescriptors descriptors_;
  std::vector<std::function<void()>> put_backs_;
  std::vector<std::pair<std::uintptr_t, std::uint8_t>> living_atomics_;  ///< As `Word::atomics`.
  std::size_t erasures_ = 0;
  std::uint32_t start_time_ = 0;
  std::size_t nanoseconds_to_run_ = 0;  ///< A guess.
};

}  // namespace lockstep::explore
