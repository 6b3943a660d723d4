// `pthread_cancel`.
#pragma once

namespace lockstep::explore {

struct Cancellation {
  bool is_requested = false;
  bool is_enabled = true;
  bool is_asynchronous = false;
  bool ended_wait = false;  ///< The request, and not a notification, woke the thread.
};

/// A cancellation point. It may unwind the stack.
void end_if_cancelled();

}  // namespace lockstep::explore
