#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <string>

#include "engine/kernel/search/plan.hpp"
#include "support/completeness.hpp"

namespace lockstep::check {

/// One line of standard error, on a terminal only, which is gone when this is.
class Progress {
 public:
  explicit Progress(int descriptor = STDERR_FILENO) : descriptor_(descriptor) {}
  Progress(Progress&&) = delete;
  ~Progress() {
    if (shown_at_ > 0) dprintf(descriptor_, "\r\033[K");
  }

  /// The callback for a search's plan. It is empty if nothing would be shown, because a search
  /// that has one spends time on estimates.
  decltype(kernel::Plan::progress) of_search() {
    if (!is_on_terminal_) return {};
    return [this](std::uint64_t schedules, double estimate) {
      show(schedules, progress_unit(estimate));
    };
  }

  void show(std::uint64_t count, const std::string& unit) {
    if (!is_on_terminal_ || time_.used().count() < shown_at_ + 0.25) return;
    shown_at_ = time_.used().count();
    dprintf(descriptor_, "\r\033[K%s %s, %.0f s", std::to_string(count).c_str(), unit.c_str(),
            shown_at_);
  }

 private:
  int descriptor_;
  bool is_on_terminal_ = isatty(descriptor_) == 1;
  detail::kernel::Budget time_;
  double shown_at_ = 0;
};

}  // namespace lockstep::check
