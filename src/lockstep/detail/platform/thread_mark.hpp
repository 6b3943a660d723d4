#pragma once

#include <cstdint>

#include "lockstep/detail/platform/platform.hpp"

namespace lockstep::detail {

enum class MarkKind : std::uint8_t { other, within, notifying, coroutine };

/// Says that a thread is, for now, inside `subject`. Its marks form a chain, innermost first, that
/// begins at its `P::thread_slot`.
struct ThreadMark {
  mutable const void* subject = nullptr;
  const void* outer = nullptr;
  MarkKind kind = MarkKind::other;
};

/// The innermost mark that `matches` in the chain that begins at `first`, or null.
template <class Matches>
const ThreadMark* find_mark(const void* first, const Matches& matches) {
  const auto* mark = static_cast<const ThreadMark*>(first);
  while (mark != nullptr && !matches(*mark)) mark = static_cast<const ThreadMark*>(mark->outer);
  return mark;
}

inline const ThreadMark* find_mark_of(const void* first, const void* subject) {
  return find_mark(first, [=](const ThreadMark& mark) { return mark.subject == subject; });
}

/// Marks this thread for a scope.
template <Platform P>
class ScopedMark : public ThreadMark {
 public:
  explicit ScopedMark(const void* inside, MarkKind its_kind = MarkKind::other)
      : ThreadMark{inside, P::thread_slot(), its_kind} {
    P::thread_slot() = static_cast<const ThreadMark*>(this);
  }
  ScopedMark(ScopedMark&&) = delete;
  ~ScopedMark() { P::thread_slot() = outer; }
};

}  // namespace lockstep::detail
