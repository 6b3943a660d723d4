#include "move_list.hpp"

#include <algorithm>

namespace lockstep::detail::kernel {

/// Fills `moves_` and returns the default among them, or `no_move`. Spurious wake-ups alone do not
/// count.
[[gnu::flatten]] std::size_t MoveList::fill(const Context& last, bool skips_last) {
  moves_.clear();
  movers_.clear();
  std::optional<std::size_t> ready;
  std::optional<std::size_t> earliest;
  const auto add = [this](Context* thread, Wake wake) {
    moves_.emplace_back() = move_of(*thread, wake);
    movers_.push_back(thread);
    return moves_.size() - 1;
  };
  for (Context* thread : threads_.live()) {
    if (skips_last && thread == &last) continue;
    if (threads_.can_run(*thread)) {
      const std::size_t index = add(thread, Wake::ready);
      // Round robin: the first thread from the current one on, or failing that the first of all.
      if (!ready || (moves_[*ready].thread < last.id && thread->id >= last.id)) {
        ready = index;
      }
    } else if (thread->status == Status::waiting) {
      if (thread->deadline != never && clock_ == Clock::any) {
        const std::size_t index = add(thread, Wake::timeout);
        if (!earliest || thread->deadline < movers_[*earliest]->deadline) earliest = index;
      }
      if (spurious_wakes_ < most_spurious_wakes) add(thread, Wake::spurious);
    }
  }
  if (ready && earliest && early_timeouts_ >= most_early_timeouts) {
    Context* const preferred = movers_[*ready];
    std::erase_if(movers_, [this](const Context* thread) { return !threads_.can_run(*thread); });
    std::erase_if(moves_, [](const Move& move) { return move.wake != Wake::ready; });
    ready = std::ranges::find(movers_, preferred) - movers_.begin();
  }
  return ready.value_or(earliest.value_or(no_move));
}

bool MoveList::offer(const Context& last, std::size_t preferred, bool yielded) {
  own_move_ = no_move;
  choice_ = {moves_,  preferred != no_move ? preferred : 0,
             last.id, last.events.data(),
             yielded, /*same_threads=*/false,
             0,       movers_};
  return preferred != no_move;
}

bool MoveList::list(const Context& last) {
  return offer(last, fill(last, /*skips_last=*/false), /*yielded=*/false);
}

bool MoveList::list_after_yield(const Context& last) {
  if (!must_yield(last)) return false;
  const std::size_t preferred = fill(last, /*skips_last=*/true);
  if (!is_systematic_ || preferred == no_move) return offer(last, preferred, /*yielded=*/true);
  const Move usual = moves_[preferred];
  fill(last, /*skips_last=*/false);
  const auto found = std::ranges::find(moves_, usual);
  return found != moves_.end() &&
         offer(last, std::size_t(found - moves_.begin()), /*yielded=*/true);
}

void MoveList::keep_only(std::size_t index) {
  choice_.moves = moves_ = {moves_[index]};
  choice_.movers = movers_ = {movers_[index]};
}

bool MoveList::equals_new_list(const Context& last) const {
  MoveList fresh = *this;
  return fresh.fill(last, /*skips_last=*/false) == own_move_ && fresh.moves_ == moves_;
}

Context& MoveList::make(std::size_t index, const Context& last) {
  Context& next = *movers_[index];
  next.woken_by = moves_[index].wake;
  if (next.woken_by == Wake::spurious && !is_systematic_) ++spurious_wakes_;
  if (next.woken_by == Wake::timeout && moves_[choice_.preferred].wake == Wake::ready &&
      !is_systematic_)
    ++early_timeouts_;
  streak_ = &next == &last && !must_yield(last) ? streak_ + 1 : 0;
  own_move_ = next.woken_by == Wake::ready && !choice_.yielded ? index : no_move;
  // For the next step, unless that makes a new list.
  choice_.preferred = index;
  choice_.last = next.id;
  choice_.events = next.events.data();
  choice_.same_threads = true;
  return next;
}

}  // namespace lockstep::detail::kernel
