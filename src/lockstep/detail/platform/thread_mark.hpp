#pragma once

namespace lockstep::detail {

/// Says that a thread is, for now, inside `subject`. Its marks form a chain, innermost first, that
/// begins at its `P::thread_slot`.
struct ThreadMark {
  const void* subject = nullptr;
  const void* outer = nullptr;
};

/// The innermost mark with this subject in the chain that begins at `first`, or null.
inline const ThreadMark* find_mark(const void* first, const void* subject) {
  const auto* mark = static_cast<const ThreadMark*>(first);
  while (mark != nullptr && mark->subject != subject)
    mark = static_cast<const ThreadMark*>(mark->outer);
  return mark;
}

}  // namespace lockstep::detail
