// signalfd.
#include <sys/signalfd.h>

#include "explore/execution/rules.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

class SignalFile final : public OpenFile {
 public:
  SignalFile(std::uint64_t signals, int flags)
      : OpenFile("a signalfd", O_RDWR | (flags & SFD_NONBLOCK)), mask(signals) {}

  long read(Transfer& transfer) override {
    if (transfer.left() < sizeof(signalfd_siginfo)) return -EINVAL;
    while (transfer.left() >= sizeof(signalfd_siginfo) && (pending_here() & mask) != 0) {
      const siginfo_t taken = take_signal(mask);
      signalfd_siginfo record{};
      record.ssi_signo = static_cast<std::uint32_t>(taken.si_signo);
      record.ssi_code = taken.si_code;
      record.ssi_pid = static_cast<std::uint32_t>(taken.si_pid);
      if (taken.si_signo == SIGCHLD) record.ssi_status = taken.si_status;
      record.ssi_uid = taken.si_uid;
      record.ssi_int = taken.si_int;
      record.ssi_ptr = number_of(taken.si_ptr);
      transfer.fill({reinterpret_cast<const char*>(&record), sizeof record});
    }
    return transfer.done != 0 ? static_cast<long>(transfer.done) : -EAGAIN;
  }

  /// For the thread that asks. One that waits is woken by any signal, and asks again.
  [[nodiscard]] unsigned events() const override {
    return (pending_here() & mask) != 0 ? POLLIN : 0;
  }

  std::uint64_t mask;
};

long make_signal_file(const Call& call) {
  const int flags = call.number == SYS_signalfd4 ? call.get<int>(3) : 0;
  const std::uint64_t mask = *call.get<const std::uint64_t*>(1);
  if ((flags & ~(SFD_CLOEXEC | SFD_NONBLOCK)) != 0) return -EINVAL;
  step_on_descriptors();
  if (call.get<int>(0) == -1)
    return add_descriptor(make_file<SignalFile>(mask, flags), (flags & SFD_CLOEXEC) != 0);
  if (use_descriptor(call.get<int>(0)) == nullptr) return -EBADF;
  auto* file = dynamic_cast<SignalFile*>(file_at(call.get<int>(0)));
  if (file == nullptr) return -EINVAL;
  file->mask = mask;
  file->announce(POLLIN);
  return call.get<int>(0);
}

}  // namespace

void tell_signal_files(Thread* target) {
  for (OpenFile* file : open_files()) {
    if (dynamic_cast<SignalFile*>(file) == nullptr) continue;
    file->announce(POLLIN);
    if (target != nullptr) scheduler().interrupt(target->id);
  }
}

Rules signal_file_rules() {
  return {that_use(Uses::named_objects,
                   {{SYS_signalfd, make_signal_file}, {SYS_signalfd4, make_signal_file}})};
}

}  // namespace lockstep::explore
