#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "check/parts/relaxed_counter.hpp"
#include "check/scenario/scenario.hpp"

namespace lockstep::check {

/// Which action each client and task of a scenario is in.
class ScriptPositions {
 public:
  explicit ScriptPositions(const Scenario& scenario)
      : scenario_(scenario), positions_(scenario.scripts()) {}

  void enter(std::size_t script, std::size_t action) {
    positions_[script].set(static_cast<int>(action) + 1);
  }
  void finish(std::size_t script) { positions_[script].set(0); }

  /// Null if the script is not under way.
  [[nodiscard]] const Action* current_action(std::size_t script) const {
    const int at = positions_[script];
    return at == 0 ? nullptr : &scenario_.script(script)[static_cast<std::size_t>(at - 1)];
  }

  [[nodiscard]] bool any_under_way() const {
    return std::ranges::any_of(positions_, [](const RelaxedCounter& at) { return at != 0; });
  }

  /// Who waits for what. Empty if no script is under way.
  [[nodiscard]] std::string waits() const {
    std::string text;
    const std::size_t clients = scenario_.clients.size();
    for (std::size_t i = 0; i < positions_.size(); ++i) {
      const Action* action = current_action(i);
      if (action == nullptr) continue;
      if (!text.empty()) text += ", ";
      text += i < clients ? "client " + std::to_string(i + 1)
                          : "task " + scenario_.tasks[i - clients].name;
      text += " waits at \"" + scenario_.text(*action) + '"';
    }
    return text;
  }

 private:
  const Scenario& scenario_;
  std::vector<RelaxedCounter> positions_;  ///< One more than the action's index, or 0.
};

}  // namespace lockstep::check
