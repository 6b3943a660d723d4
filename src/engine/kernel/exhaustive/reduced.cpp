#include "reduced.hpp"

#include <algorithm>
#include <ranges>

#include "../scheduler.hpp"

namespace lockstep::detail::kernel {
namespace {

using Is = Decision::Is;

std::optional<std::size_t> index_of(const Choice& choice, const Decision& decision) {
  for (std::size_t i = 0; i < choice.moves.size(); ++i) {
    if (choice.moves[i].thread == decision.number && choice.moves[i].wake == decision.wake)
      return i;
  }
  return std::nullopt;
}

}  // namespace

void Reduced::begin() {
  run_ = {};
  run_.history.order = Order(bounds.without);
  // This barrier stands for what the first thread does before its first step.
  add_barrier();
}

const Decision* Reduced::dictated() const {
  const std::size_t at = run_.history.path.size();
  return at < path.size() ? &path[at] : nullptr;
}

void Reduced::diverge() {
  run_.doubts.has_diverged = run_.is_closed = true;
  run_.history = {};
}

/// Whether it holds a mutex that each round of its loop locks.
bool Reduced::is_in_round_under_lock(const Context& thread) const {
  return std::ranges::any_of(run_.locked, [&](const Locked& one) {
    return one.thread == thread.id && one.step >= thread.loops.step_before_round();
  });
}

/// A thread is not set aside in the middle of such a round, where it would hold up the others.
bool Reduced::only_waits(const Context& thread) const {
  return thread.loops.loop() == Loop::waiting && (run_.waiting || !is_in_round_under_lock(thread));
}

bool Reduced::has_work(const Choice& choice, std::size_t index) const {
  return choice.moves[index].wake == Wake::ready && !only_waits(*choice.movers[index]) &&
         !ends_run(*choice.movers[index]);
}

void Reduced::doubt_if_not_alone() {
  if (Scheduler::current().threads().size() > 1)
    run_.doubts.cut(Bound::rounds, run_.history.path[run_.last_step].which);
}

Position Reduced::add(const Decision& decision, const PathStep& path_step) {
  run_.history.path.push_back(decision);
  run_.history.path_steps.emplace_back(path_step).step = Scheduler::current().steps();
  return static_cast<Position>(run_.history.path.size() - 1);
}

void Reduced::add_barrier() {
  const Footprint footprint{.reaches_everything =
                                run_.history.order.knows(Dependency::clock_then_any)};
  run_.last_step = add({.is = Is::barrier, .number = run_.last}, {footprint});
  run_.history.path_steps.back().past =
      run_.history.order.add_step(run_.last_step, run_.last, footprint);
  run_.picks_in_step = {};
  run_.resumed = nowhere;
  run_.waiting.reset();
}

Candidate Reduced::candidate_of(const Context& thread, Wake wake) {
  Order& order = run_.history.order;
  return {{.is = Is::overtaking_step, .wake = wake, .number = thread.id, .which = thread.place},
          order.footprint_of(thread, wake),
          order.clocks.past_of(thread.id)};
}

void Reduced::add_candidates(const Context& thread) {
  auto& candidates = run_.history.candidates;
  std::array<Index, 2>& own = run_.threads[thread.id].candidates;
  const auto add_one = [&](std::size_t slot, Wake wake) {
    own[slot] = static_cast<Index>(candidates.size());
    candidates.push_back(candidate_of(thread, wake));
    candidates.back().locks = thread.status == Status::locking;
  };
  if (thread.status == Status::waiting) {
    if (bounds.spurious_wakes > 0 && may_wake_spuriously(thread)) add_one(0, Wake::spurious);
    if (clock == Clock::any && thread.deadline != never) add_one(1, Wake::timeout);
  } else if (thread.status == Status::locking) {
    if (!only_waits(thread) && run_.history.order.knows(Dependency::lock_then_lock))
      add_one(0, Wake::ready);
  } else if (Scheduler::current().can_run(thread) && !only_waits(thread) && !ends_run(thread)) {
    add_one(0, Wake::ready);
  }
}

void Reduced::end_candidates(ThreadId thread, Position until, Position ends_in) {
  for (Index& index : run_.threads[thread].candidates) {
    if (index == nowhere) continue;
    Candidate& candidate = run_.history.candidates[std::exchange(index, nowhere)];
    candidate.until = until;
    candidate.ends_in = ends_in;
  }
}

/// Notes the next step of each thread that the latest step has moved, started or woken.
void Reduced::watch_threads() {
  const Scheduler& scheduler = Scheduler::current();
  Order& order = run_.history.order;
  if (scheduler.self() != run_.last) order.follow_latest(scheduler.self());
  for (const Context* thread : scheduler.threads()) {
    if (run_.threads.size() <= thread->id) run_.threads.resize(thread->id + 1);
    Watched& watched = run_.threads[thread->id];
    // A lock is a candidate even while its mutex is held, so an unlock does not wake it.
    const bool is_blocked = thread->status != Status::locking && !scheduler.can_run(*thread);
    const bool was_blocked = std::exchange(watched.is_blocked, is_blocked);
    const bool is_new = !std::exchange(watched.is_known, true) || thread->id == scheduler.self();
    const bool is_woken = !is_new && was_blocked && !is_blocked;
    if (!is_new && !is_woken) continue;
    end_candidates(thread->id, run_.last_step + 1, run_.last_step);
    if (thread->status == Status::joining) {
      if (!is_blocked && order.knows(Dependency::end_then_join))
        order.follow_thread(thread->id, thread->joins);
    } else if (is_new || order.knows(Dependency::wake_then_woken)) {
      order.follow_latest(thread->id);
    }
    add_candidates(*thread);
  }
}

std::size_t Reduced::next(const Choice& choice) {
  // The one move of a wake-up at a pause has been taken already.
  if (run_.is_closed || choice.moves[choice.preferred].wake == Wake::spurious)
    return choice.preferred;
  const bool is_by_waiting = run_.waiting.has_value();
  // Time may pass by small amounts while threads only wait. That time counts once a thread has
  // work.
  const bool all_wait =
      is_by_waiting && std::ranges::none_of(std::views::iota(std::size_t{0}, choice.moves.size()),
                                            [&](std::size_t i) { return has_work(choice, i); });
  const bool has_time_passed =
      !all_wait && std::exchange(run_.time, Scheduler::current().time()) != run_.time &&
      !run_.history.path_steps[run_.last_step].footprint.reaches_everything &&
      run_.history.path[run_.last_step].is != Is::barrier;
  const Decision* const wanted = dictated();
  if (wanted != nullptr ? wanted->is == Is::barrier : has_time_passed) {
    if (wanted == nullptr && !is_by_waiting) doubt_if_not_alone();
    if (Scheduler::current().self() != run_.last)
      run_.history.order.follow_latest(Scheduler::current().self());
    add_barrier();
  }
  watch_threads();
  const auto chosen = dictated() != nullptr ? follow_path(choice) : choose(choice);
  if (!chosen) return choice.preferred;
  take(choice, *chosen);
  return chosen->index;
}

std::optional<Reduced::Chosen> Reduced::follow_path(const Choice& choice) {
  if (!dictated()->is_fixed()) resume_postponed(choice);
  for (;;) {
    const Decision& wanted = *dictated();
    const auto index = wanted.is < Is::barrier ? index_of(choice, wanted) : std::nullopt;
    if (!index || choice.movers[*index]->place != wanted.which) return diverge(), std::nullopt;
    if (!wanted.is_postponed) return Chosen{*index, wanted.is};
    auto& postponements = run_.history.postponements;
    postponements.push_back({add(wanted, {}),
                             run_.history.order.footprint_of(*choice.movers[*index], wanted.wake),
                             run_.open, std::exchange(run_.resumed, nowhere)});
    run_.open = static_cast<Index>(postponements.size() - 1);
  }
}

/// The step that has just been overtaken, if it can and should come next.
std::optional<Reduced::Chosen> Reduced::resume_postponed(const Choice& choice) {
  if (run_.resumed == nowhere) return std::nullopt;
  const Decision& step = run_.history.path[run_.history.postponements[run_.resumed].at];
  const auto index = index_of(choice, step);
  const bool must_overtake = step.is == Is::overtaking_step;
  if (index && (must_overtake || has_work(choice, *index))) return Chosen{*index, step.is};
  // A notification has ended the wait whose timeout was to overtake. Another branch has this run.
  if (must_overtake) run_.is_execution = false;
  run_.resumed = nowhere;
  return std::nullopt;
}

std::optional<Reduced::Chosen> Reduced::choose(const Choice& choice) {
  std::optional<std::size_t> busy;
  for (std::size_t i = 0; i < choice.moves.size(); ++i) {
    if (!has_work(choice, i)) continue;
    if (choice.moves[i].thread == run_.last && choice.movers[i]->loops.loop() == Loop::counting)
      return Chosen{i, Is::looping_step};
    if (!busy || i == choice.preferred) busy = i;
  }
  if (busy && run_.waiting) {
    // A thread has left its loop although no time has passed. If it had missed a change, the run
    // without its last round is searched elsewhere. Otherwise it was not just waiting.
    if (run_.waiting->has_outdated_round) {
      run_.is_closed = true;
      run_.is_execution = false;
      return std::nullopt;
    }
    doubt_if_not_alone();
    add_barrier();
  }
  if (const auto resumed = resume_postponed(choice)) return resumed;
  return busy ? Chosen{*busy, Is::step} : choose_among_waiting(choice);
}

/// Whether the latest round of this waiting thread may have missed a write.
bool Reduced::is_outdated(const Context& thread) {
  const History& run = run_.history;
  const auto round = static_cast<Position>(
      std::ranges::lower_bound(run.path_steps, thread.loops.step_before_round(), {},
                               &PathStep::step) -
      run.path_steps.begin());
  for (Position own = round; own < run.path.size(); ++own) {
    if (!run.path[own].is_taken_step() || run.path[own].number != thread.id) continue;
    if (run.path_steps[own].has_other_picks) return true;
    for (Position other = round; other < run.path.size(); ++other) {
      if (run.path[other].is_taken_step() && run.path[other].number != thread.id &&
          run.path_steps[other].footprint.conflicts_with(run.path_steps[own].footprint))
        return true;
    }
  }
  return false;
}

/// Threads that wait in loops go round until they leave them, time passes or the client ends the
/// run. If they stay, the end of the run or a timeout comes next.
Reduced::Chosen Reduced::choose_among_waiting(const Choice& choice) {
  std::vector<std::size_t> waiting;
  std::optional<std::size_t> way_on;
  for (std::size_t i = 0; i < choice.moves.size(); ++i) {
    const Context& thread = *choice.movers[i];
    if (choice.moves[i].wake == Wake::ready && !ends_run(thread)) waiting.push_back(i);
    const bool is_sooner = choice.moves[i].wake == Wake::timeout &&
                           (!way_on || (!ends_run(*choice.movers[*way_on]) &&
                                        thread.deadline < choice.movers[*way_on]->deadline));
    if (ends_run(thread) || is_sooner) way_on = i;
  }
  const auto is_stale = [&](std::size_t i) { return is_outdated(*choice.movers[i]); };
  if (!run_.waiting) run_.waiting = Waiting{std::ranges::any_of(waiting, is_stale)};
  Waiting& time = *run_.waiting;
  const auto goes_on = [&](std::size_t i) {
    const Context& thread = *choice.movers[i];
    return thread.id == time.thread &&
           (thread.loops.step_before_round() == time.step_before_round ||
            is_in_round_under_lock(thread));
  };
  const auto is_certain = [&](std::size_t i) { return choice.movers[i]->loops.is_certain(); };
  auto next = std::ranges::find_if(waiting, goes_on);
  if (next == waiting.end() && way_on && time.turns >= waiting.size()) {
    if (const auto unsure = std::ranges::find_if_not(waiting, is_certain); unsure != waiting.end())
      run_.doubts.cut(Bound::rounds, choice.movers[*unsure]->place);
    run_.waiting.reset();
    return {*way_on, Is::step};
  }
  if (next == waiting.end()) {
    next = waiting.begin() + static_cast<std::ptrdiff_t>(time.turns++ % waiting.size());
    time.thread = choice.moves[*next].thread;
    time.step_before_round = choice.movers[*next]->loops.step_before_round();
  }
  return {*next, is_certain(*next) ? Is::fixed_step : Is::looping_step};
}

void Reduced::take(const Choice& choice, Chosen chosen) {
  History& run = run_.history;
  const Context& thread = *choice.movers[chosen.index];
  Candidate step = candidate_of(thread, choice.moves[chosen.index].wake);
  step.decision.is = chosen.is;
  const Cell* const cell = thread.is_in_wait ? thread.wait.guard : thread.cell;
  const bool is_on_free_cell = step.footprint.cells[0] != Footprint::no_cell && !cell->owner;
  const Position at = add(step.decision, {.footprint = step.footprint,
                                          .found_first_cell_unowned = is_on_free_cell,
                                          .outer = run_.open,
                                          .earlier = run_.resumed});
  end_candidates(thread.id, at, at);
  // Nothing is independent of such a step, so only what could be taken in its place overtakes it.
  for (std::size_t i = 0; step.footprint.reaches_everything && i < choice.moves.size(); ++i) {
    const Context& other = *choice.movers[i];
    const Wake wake = choice.moves[i].wake;
    if (wake == Wake::ready ? !has_work(choice, i)
                            : wake == Wake::spurious && !may_wake_spuriously(other))
      continue;
    Candidate& rival = run.candidates.emplace_back(candidate_of(other, wake));
    rival.only_at = at;
    if (other.status == Status::locking) {
      Clocks& clocks = run.order.clocks;
      rival.needs =
          clocks.pasts.join(rival.needs, clocks.past_of_last_write(rival.footprint.cells[0]));
    }
  }
  run.path_steps[at].past = run.order.add_step(at, thread.id, step.footprint);
  if (thread.status == Status::locking)
    run_.locked.push_back({thread.cell, thread.id, Scheduler::current().steps()});
  run_.last = thread.id;
  run_.last_step = at;
  run_.picks_in_step = {};
  if (chosen.is == Is::step) run_.resumed = nowhere;
  if (chosen.is == Is::overtaking_step) {
    run_.resumed = run_.open;
    run.postponements[run_.open].overtaken_at = at;
    run_.open = run.postponements[run_.open].outer;
  }
}

std::size_t Reduced::pick_at_pause(const Choice& choice) {
  if (run_.is_closed) return 0;
  watch_threads();
  resume_postponed({});
  if (const Decision* wanted = dictated(); wanted != nullptr && wanted->is != Is::barrier) {
    const auto index = wanted->is == Is::wake_at_pause ? index_of(choice, *wanted) : std::nullopt;
    if (!index) return diverge(), 0;
    take(choice, {*index, Is::wake_at_pause});
    return *index + 1;
  }
  for (std::size_t i = 0; dictated() == nullptr && i < choice.moves.size(); ++i) {
    if (!may_wake_spuriously(*choice.movers[i])) continue;
    Decision wake = candidate_of(*choice.movers[i], Wake::spurious).decision;
    wake.is = Is::wake_at_pause;
    run_.history.other_picks.push_back({static_cast<Position>(run_.history.path.size()), wake});
  }
  add_barrier();
  return 0;
}

void Reduced::unlocked(Cell& mutex) {
  if (run_.is_closed) return;
  run_.history.order.add_unlock(mutex);
  std::erase_if(run_.locked, [&](const Locked& one) { return one.mutex == &mutex; });
}

void Reduced::hear(Remark remark) {
  if (run_.is_closed) return;
  switch (remark) {
    case Remark::went_round_in_vain:
      return run_.history.ends_of_vain_rounds.push_back(run_.last_step);
    case Remark::repeats_an_execution: run_.is_execution = false; return;
    case Remark::wrote_undeclared: return diverge();
  }
}

std::size_t Reduced::pick_from(Decision pick, std::size_t options,
                               const IsAllowed& is_worth_trying) {
  if (run_.is_closed) return 0;
  History& run = run_.history;
  if (const Decision* wanted = dictated()) {
    if (wanted->is != pick.is || wanted->which != pick.which) return 0;
    if (wanted->number >= options) return diverge(), 0;
    add(*wanted, {});
    if (run.path[run_.last_step].is != Is::fixed_step)
      run.path_steps[run_.last_step].has_other_picks = true;
    return wanted->number;
  }
  if (run.path[run_.last_step].is == Is::fixed_step) return 0;
  for (pick.number = 1; pick.number < options; ++pick.number) {
    if (!is_worth_trying || is_worth_trying(pick.number))
      run.other_picks.push_back({static_cast<Position>(run.path.size()), pick});
  }
  return 0;
}

std::size_t Reduced::pick(std::size_t options) {
  return pick_from({.is = Is::pick, .which = run_.picks_in_step[0]++}, options, {});
}

std::size_t Reduced::pick_seldom() {
  const std::size_t picked =
      pick_from({.is = Is::seldom_pick, .which = run_.picks_in_step[1]++}, 2, {});
  History& run = run_.history;
  if (picked == 0 && !run_.is_closed && !run_.waiting) {
    run.seldom_chances.push_back({run.path_steps[run_.last_step].past,
                                  run.path[run_.last_step].which, run_.last_step,
                                  static_cast<Position>(run.path.size())});
  }
  return picked;
}

std::size_t Reduced::pick_allowed(std::size_t options, const IsAllowed& is_allowed) {
  // Whether this pick is asked for may depend on unrelated steps, so it is not counted with others.
  const std::size_t picked =
      pick_from({.is = Is::pick, .which = nowhere}, options, [&](std::size_t option) {
        return is_allowed(option) && run_.stale_answers.allow_another(bounds.rounds, run_.doubts);
      });
  if (picked != 0) run_.stale_answers.add();
  return picked;
}

Branching::Findings Reduced::finish() {
  if (dictated() != nullptr) diverge();
  History& run = run_.history;
  std::vector<Branch> branches = run.branches(bounds, run_.doubts);
  return {{std::move(run.path), std::move(run.order.clocks.pasts), std::move(branches)},
          run_.is_execution && !run_.doubts.has_diverged,
          run_.doubts};
}

}  // namespace lockstep::detail::kernel
