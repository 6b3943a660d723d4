#include "explore/threads/for_tests.hpp"

#include "explore/execution/steps.hpp"
#include "explore/host/real_call.hpp"

std::size_t lockstep_detail_pick(std::size_t options) {
  const lockstep::explore::InMode in_runtime;
  return lockstep::explore::scheduler().pick(options);
}

void lockstep_detail_await_rest() {
  const lockstep::explore::InMode in_runtime;
  lockstep::explore::Thread& self = lockstep::explore::suspend_thread();
  lockstep::explore::scheduler().await_rest();
  lockstep::explore::resume(self, nullptr);
}

void lockstep_detail_tell(const char* text, std::size_t size) {
  const lockstep::explore::InMode in_runtime;
  lockstep::explore::real_call(SYS_write, 3, text, size);
}
