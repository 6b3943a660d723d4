#include "explore/memory/total_order.hpp"

#include <algorithm>

namespace lockstep::explore {
namespace {

/// Finds what must come after a newly added access in the total order. Without that access there is
/// no cycle, so any cycle leaves it, or a fence that happens before it, and comes back.
class Successors {
 public:
  Successors(const AccessLog& log, std::size_t first)
      : log_(log), first_(first), marks_(log.last() + 1 - first) {}

  bool reach_the_access() {
    spread_from(is_source);
    return (marks_.back() & is_ordered) != 0;
  }

  bool reach_a_fence_before_it() {
    spread_from(is_source | follows_fence);
    return std::ranges::any_of(fences_, [&](const Logged* fence) {
      return log_.happens_before(*fence, log_.at(log_.last()));
    });
  }

 private:
  enum Mark : std::uint8_t {
    is_ordered = 1,     ///< It is sequentially consistent, and a successor.
    follows_fence = 2,  ///< A fence that is a successor happens before it.
    is_source = 4,      ///< Either of those, or the new access. Later stores must follow it.
    orders_fences = 8,  ///< Each fence that it happens before is a successor.
  };
  /// For each thread, its first entry of some kind.
  using Firsts = std::vector<const Logged*>;

  static void add_to(Firsts& firsts, const Logged& entry) {
    const auto own = std::ranges::find(firsts, entry.thread, &Logged::thread);
    if (own == firsts.end()) return firsts.push_back(&entry);
    *own = std::min(*own, &entry);
  }

  /// Whether one of `firsts` is earlier in the thread of `entry`, or else passes `test`.
  static bool any_before(const Firsts& firsts, const Logged& entry, const auto& test) {
    return std::ranges::any_of(firsts, [&](const Logged* one) {
      return one < &entry && (one->thread == entry.thread || test(*one));
    });
  }

  /// Whether what comes next in the thread of a successor is in this view.
  [[nodiscard]] bool follows_successor(const Logged& entry, std::uint32_t view) const {
    return any_before(accesses_, entry, [&](const Logged& one) {
      return log_.follows(view, one.thread, one.time + (one.releases ? 1 : 0));
    });
  }
  [[nodiscard]] bool follows_any(const Firsts& firsts, const Logged& entry,
                                 std::uint32_t view) const {
    return any_before(firsts, entry,
                      [&](const Logged& one) { return log_.follows(view, one.thread, one.time); });
  }

  [[nodiscard]] unsigned marks_of_fence(const Logged& fence) const {
    const bool is_successor = follows_successor(fence, fence.view) ||
                              follows_any(fences_, fence, fence.view) ||
                              follows_any(before_fences_, fence, fence.view);
    return is_successor ? is_ordered : 0;
  }

  [[nodiscard]] unsigned marks_of_access(const Logged& access) const {
    unsigned marks = follows_any(fences_, access, access.view) ? follows_fence | is_source : 0;
    bool follows_at_location = false;
    for (const Logged* source : sources_) {
      if (source->location != access.location || source == &access) continue;
      const bool is_coherent_after = source->rank < access.rank;
      follows_at_location = follows_at_location || (access.writes && is_coherent_after) ||
                            (source < &access && log_.happens_before(*source, access));
      if (is_coherent_after && (marks_of(*source) & follows_fence) != 0) marks |= orders_fences;
    }
    if (follows_at_location) marks |= orders_fences;
    if (access.is_seq_cst &&
        (follows_at_location || follows_successor(access, access.view_before) ||
         follows_any(fences_, access, access.view_before)))
      marks |= is_ordered | is_source;
    return marks;
  }

  [[nodiscard]] unsigned marks_of(const Logged& entry) const {
    return marks_[static_cast<std::size_t>(&entry - &log_.at(first_))];
  }

  /// False if it had them all.
  bool mark(std::size_t index, unsigned marks) {
    const Logged& entry = log_.at(index);
    const unsigned added = marks & ~marks_of(entry);
    marks_[index - first_] |= static_cast<std::uint8_t>(added);
    if ((added & is_ordered) != 0) add_to(entry.is_fence() ? fences_ : accesses_, entry);
    if ((added & orders_fences) != 0) add_to(before_fences_, entry);
    if ((added & (is_source | follows_fence)) != 0) add_source(entry);
    return added != 0;
  }

  /// One that its thread's earlier source at the location covers is left out, to keep the list
  /// short.
  void add_source(const Logged& entry) {
    const auto covers = [&](const Logged* other) {
      return other->location == entry.location && other->thread == entry.thread &&
             other <= &entry &&
             (marks_of(*other) & follows_fence) >= (marks_of(entry) & follows_fence);
    };
    if (std::ranges::none_of(sources_, covers)) sources_.push_back(&entry);
  }

  void spread_from(unsigned marks_of_last) {
    mark(log_.last(), marks_of_last);
    // Only an edge from a stale access leads back in the log, and needs another pass.
    for (bool has_spread = true; std::exchange(has_spread, false);) {
      for (std::size_t index = first_; index <= log_.last(); ++index) {
        const Logged& entry = log_.at(index);
        const bool is_new =
            mark(index, entry.is_fence() ? marks_of_fence(entry) : marks_of_access(entry));
        has_spread =
            has_spread || (is_new && !entry.is_fence() && entry.location->has_had_stale_access);
      }
    }
  }

  const AccessLog& log_;
  const std::size_t first_;
  std::vector<std::uint8_t> marks_;
  Firsts accesses_, fences_, before_fences_;
  std::vector<const Logged*> sources_;
};

}  // namespace

bool keeps_total_order(const AccessLog& log, std::size_t first) {
  first = std::max(std::min(first, log.first_overtaken), log.first());
  if (log.at(log.last()).is_seq_cst && Successors(log, first).reach_the_access()) return false;
  return execution.self->view.last_fence == 0 || !Successors(log, first).reach_a_fence_before_it();
}

}  // namespace lockstep::explore
