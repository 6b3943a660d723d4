// `pthread_cancel`.

#include <algorithm>
#include <cerrno>

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/story.hpp"
#include "explore/threads/threads.hpp"

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

extern "C" {

int pthread_cancel(pthread_t handle) {
  LOCKSTEP_REPLACES(pthread_cancel, handle);
  Thread* thread = thread_with(handle);
  if (thread == nullptr) return ESRCH;
  scheduler().set_reach(lockstep::kernel::Reach::everything);
  step(Op::update, thread->end);
  if (execution.story != nullptr) show(("cancel " + name_of(thread->id)).c_str());
  Cancellation& state = thread->cancellation;
  state.is_requested = execution.has_signals = true;
  note(Change::notify);
  if (thread == execution.self && state.is_asynchronous) end_if_cancelled();
  if (!state.is_enabled) return 0;
  state.ended_wait = std::ranges::any_of(scheduler().threads(), [&](const auto* one) {
    return one->id == thread->id && one->status == lockstep::kernel::Status::waiting;
  });
  scheduler().interrupt(thread->id);
  return 0;
}

int pthread_setcancelstate(int wanted, int* before) {
  LOCKSTEP_REPLACES(pthread_setcancelstate, wanted, before);
  if (wanted != PTHREAD_CANCEL_ENABLE && wanted != PTHREAD_CANCEL_DISABLE) return EINVAL;
  Cancellation& state = this_thread().cancellation;
  if (before != nullptr)
    *before = state.is_enabled ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE;
  state.is_enabled = wanted == PTHREAD_CANCEL_ENABLE;
  if (state.is_asynchronous) end_if_cancelled();
  return 0;
}

int pthread_setcanceltype(int wanted, int* before) {
  LOCKSTEP_REPLACES(pthread_setcanceltype, wanted, before);
  if (wanted != PTHREAD_CANCEL_DEFERRED && wanted != PTHREAD_CANCEL_ASYNCHRONOUS) return EINVAL;
  Cancellation& state = this_thread().cancellation;
  if (before != nullptr)
    *before = state.is_asynchronous ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED;
  state.is_asynchronous = wanted == PTHREAD_CANCEL_ASYNCHRONOUS;
  if (state.is_asynchronous) end_if_cancelled();
  return 0;
}

void pthread_testcancel() {
  LOCKSTEP_REPLACES(pthread_testcancel);
  step_to_read(Op::load, this_thread().end);
  end_if_cancelled();
}
}
