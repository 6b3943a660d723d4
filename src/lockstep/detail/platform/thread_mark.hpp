#pragma once

namespace lockstep::detail {

/// Says that a thread is, for now, inside `subject`. Its marks form a chain, innermost first, that
/// begins at its `P::thread_slot`.
struct ThreadMark {
  const void* subject = nullptr;
  const void* outer = nullptr;
};

}  // namespace lockstep::detail
