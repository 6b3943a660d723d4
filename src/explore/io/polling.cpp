#include "explore/io/polling.hpp"

#include <sys/resource.h>
#include <sys/select.h>

#include <algorithm>

#include "explore/execution/faults.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/waiting.hpp"
#include "explore/threads/machine.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

unsigned events_of(const pollfd& wanted) {
  if (wanted.fd < 0) return 0;
  const OpenFile* file = file_at(wanted.fd);
  if (file == nullptr) return POLLNVAL;
  return with_synonyms(file->events()) &
         (static_cast<unsigned short>(wanted.events) | POLLERR | POLLHUP);
}

/// `counts` says whether an entry with these events is ready.
long poll_list(const Call& call, std::span<pollfd> list, Instant deadline,
               const std::uint64_t* signal_mask, bool (*counts)(const pollfd&, unsigned)) {
  const auto is_ready = [&](const pollfd& one) { return counts(one, events_of(one)); };
  const auto collect = [&] {
    for (pollfd& one : list) {
      one.revents = static_cast<short>(events_of(one));
      if (file_at(one.fd) == nullptr) continue;
      scheduler().touch(file_at(one.fd)->cell, /*writes=*/false);
      if ((one.revents & (POLLIN | POLLHUP)) != 0) file_at(one.fd)->acquire_readiness();
    }
    return std::ranges::count_if(list, is_ready);
  };
  const auto describe = [&] {
    std::string text;
    for (const pollfd& one : list) {
      if (one.fd >= 0) text += (text.empty() ? "" : ", ") + describe_descriptor(one.fd);
    }
    return text;
  };
  step_on_descriptors();
  for (const pollfd& one : list) {
    OpenFile* file = use_descriptor(one.fd);
    if (file != nullptr && file->last_user != Object::nobody &&
        file->last_user != execution.self->id)
      execution.threads_met = true;
    if (file != nullptr) file->last_user = execution.self->id;
  }
  return poll_until(call, {[&] { return std::ranges::any_of(list, is_ready); }, collect, describe,
                           deadline, signal_mask});
}

void write_time_left(timespec* length, Instant deadline) {
  if (length != nullptr && deadline != kernel::never)
    *length = as_timespec(std::max(deadline - scheduler().now(), Instant::zero()));
}

long poll_descriptors(const Call& call) {
  const bool is_plain = call.number == SYS_poll;
  auto* length = is_plain ? nullptr : call.get<timespec*>(2);
  if (call.get<unsigned>(1) > limit_on(RLIMIT_NOFILE) ||
      (length != nullptr && !is_valid_length(length)))
    return -EINVAL;
  const Instant deadline = is_plain ? deadline_in(call.get<int>(2)) : deadline_after(length);
  const long result = poll_list(call, {call.get<pollfd*>(0), call.get<unsigned>(1)}, deadline,
                                is_plain ? nullptr : call.get<const std::uint64_t*>(3),
                                [](const pollfd& /*one*/, unsigned events) { return events != 0; });
  write_time_left(length, deadline);
  return show_call(call, result);
}

/// For each of `select`'s sets: what it asks for, and what counts as that.
constexpr std::array<std::pair<short, unsigned>, 3> sets_of_select{
    {{POLLIN, POLLIN | POLLHUP | POLLERR}, {POLLOUT, POLLOUT | POLLERR}, {POLLPRI, POLLPRI}}};

bool is_selected(const pollfd& one, unsigned events, std::size_t set) {
  return (one.events & sets_of_select[set].first) != 0 &&
         (events & (sets_of_select[set].second | POLLNVAL)) != 0;
}

/// The C library makes `select` of this call too.
long select_descriptors(const Call& call) {
  auto* length = call.get<timespec*>(4);
  if (call.get<int>(0) < 0 || (length != nullptr && !is_valid_length(length))) return -EINVAL;
  // Not with `FD_ISSET`, since a program may make its sets larger than that allows.
  const auto word_of = [&](std::size_t set, int number) {
    return call.get<std::uint64_t*>(set + 1) + (number / 64);
  };
  const auto bit_for = [](int number) { return std::uint64_t{1} << (number % 64); };
  std::vector<pollfd> list;
  for (int number = 0; number < call.get<int>(0); ++number) {
    pollfd one{number, 0, 0};
    for (std::size_t set = 0; set < 3; ++set) {
      if (call.arguments[set + 1] != 0 && (*word_of(set, number) & bit_for(number)) != 0)
        one.events = static_cast<short>(one.events | sets_of_select[set].first);
    }
    if (one.events != 0) list.push_back(one);
  }
  const Instant deadline = deadline_after(length);
  const auto* mask = call.get<const std::uint64_t* const*>(5);
  long result = poll_list(call, list, deadline, mask != nullptr ? *mask : nullptr,
                          [](const pollfd& one, unsigned events) {
                            return is_selected(one, events, 0) || is_selected(one, events, 1) ||
                                   is_selected(one, events, 2);
                          });
  write_time_left(length, deadline);
  if (std::ranges::count(list, short{POLLNVAL}, &pollfd::revents) != 0) result = -EBADF;
  if (result < 0) return show_call(call, result);
  result = 0;
  for (const pollfd& one : list) {
    for (std::size_t set = 0; set < 3; ++set) {
      const bool is_ready = is_selected(one, static_cast<unsigned short>(one.revents), set);
      result += is_ready ? 1 : 0;
      if (!is_ready && call.arguments[set + 1] != 0) *word_of(set, one.fd) &= ~bit_for(one.fd);
    }
  }
  return show_call(call, result);
}

}  // namespace

Instant deadline_in(int milliseconds) {
  return milliseconds < 0 ? kernel::never
                          : scheduler().now() + std::chrono::milliseconds(milliseconds);
}

long poll_until(const Call& call, const Polling& polling) {
  end_if_cancelled();
  if (polling.deadline > scheduler().now() && happens(Fault::interruption)) return -EINTR;
  const SignalMask mask(polling.signal_mask);
  for (;;) {
    const long result = polling.collect();
    if (result != 0 || polling.deadline <= scheduler().now()) return result;
    std::string text;
    if (execution.story != nullptr) {
      const std::string descriptors = polling.describe();
      text = "waits in " + call.name() + " for " +
             (descriptors.empty() ? "no descriptor" : descriptors);
    }
    const Waiting waiting(text.c_str());
    const Woken woken = await_descriptors(polling.has_any, polling.deadline);
    if (woken == Woken::by_signal || woken == Woken::by_restarting_signal) return -EINTR;
  }
}

Rules polling_rules() {
  return {that_use(Uses::named_objects, {{SYS_poll, poll_descriptors},
                                         {SYS_ppoll, poll_descriptors},
                                         {SYS_pselect6, select_descriptors}})};
}

}  // namespace lockstep::explore
