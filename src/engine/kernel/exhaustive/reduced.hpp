#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "history.hpp"

namespace lockstep::detail::kernel {

/// One run of a search with no bound on preemptions, which runs each execution once. It follows its
/// path, goes on by default, and writes the `History` that its branches come from.
class Reduced final : public Branching {
 public:
  Reduced(Path its_path, const Bounds& its_bounds) : Branching(std::move(its_path), its_bounds) {
    reads_state = false;
  }

  void begin() override;
  std::size_t next(const Choice& choice) override;
  std::size_t pick(std::size_t options) override;
  std::size_t pick_seldom() override;
  std::size_t pick_allowed(std::size_t options, const IsAllowed& is_allowed) override;
  std::size_t pick_at_pause(const Choice& choice) override;
  void unlocked(Cell& mutex) override;
  void hear(Remark remark) override;
  [[nodiscard]] const FixedOrder* fixed_order() const override {
    return run_.is_closed ? nullptr : &run_.history.order.fixed;
  }
  Findings finish() override;

 private:
  struct Watched {
    bool is_known = false;
    bool is_blocked = false;
    std::array<Index, 2> candidates{nowhere, nowhere};
  };
  struct Chosen {
    std::size_t index;
    Decision::Is is;
  };
  struct Locked {
    const Cell* mutex;
    ThreadId thread;
    std::size_t step;
  };
  /// A time in which every thread that can move only waits in a loop. They take a round each in
  /// turn.
  struct Waiting {
    bool has_outdated_round;
    std::size_t turns = 0;
    std::optional<ThreadId> thread{};
    std::size_t step_before_round = 0;  ///< Of that thread, when its turn began.
  };
  struct State {
    History history;
    std::vector<Watched> threads;
    ThreadId last = 0;
    Position last_step = 0;
    std::array<std::uint32_t, 2> picks_in_step{};
    Index open = nowhere;     ///< The postponement whose overtaking step has yet to come.
    Index resumed = nowhere;  ///< The one whose postponed step comes next.
    Instant time{};
    std::vector<Locked> locked;
    std::optional<Waiting> waiting;
    bool is_execution = true;
    bool is_closed = false;  ///< The rest of the run adds nothing.
    StaleAnswers stale_answers;
    Doubts doubts;
  };

  void watch_threads();
  void add_candidates(const Context& thread);
  Candidate candidate_of(const Context& thread, Wake wake);
  std::optional<Chosen> follow_path(const Choice& choice);
  std::optional<Chosen> choose(const Choice& choice);
  std::optional<Chosen> resume_postponed(const Choice& choice);
  Chosen choose_among_waiting(const Choice& choice);
  [[nodiscard]] bool is_in_round_under_lock(const Context& thread) const;
  [[nodiscard]] bool only_waits(const Context& thread) const;
  [[nodiscard]] bool has_work(const Choice& choice, std::size_t index) const;
  bool is_outdated(const Context& thread);
  void take(const Choice& choice, Chosen chosen);
  void add_barrier();
  Position add(const Decision& decision, const PathStep& path_step);
  std::size_t pick_from(Decision pick, std::size_t options, const IsAllowed& is_worth_trying);
  void end_candidates(ThreadId thread, Position until, Position ends_in);
  [[nodiscard]] const Decision* dictated() const;
  void diverge();
  void doubt_if_not_alone();

  State run_;
};

}  // namespace lockstep::detail::kernel
