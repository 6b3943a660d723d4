#include "explore/io/descriptors.hpp"

#include <sys/epoll.h>

#include <algorithm>

#include "explore/execution/rules.hpp"
#include "explore/io/polling.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

class Epoll;

struct Epolls {
  std::vector<Epoll*> all;
};

struct Interest {
  int number;
  OpenFile* file;
  epoll_event wanted{};
  View registered{};
  std::uint64_t armed_at = 0;  ///< By `epoll_ctl`, or by a report that was not edge-triggered.
  std::uint64_t reported_at = 0;
  bool is_spent = false;  ///< For `EPOLLONESHOT`.

  /// When it joined the list of those to look at, or 0 if it is not there.
  [[nodiscard]] std::uint64_t listed_at() const {
    std::uint64_t first = 0;
    for (const std::uint64_t edge :
         {armed_at, (wanted.events & EPOLLIN) != 0 ? file->last_input : 0,
          (wanted.events & EPOLLOUT) != 0 ? file->last_output : 0, file->last_change}) {
      if (edge > reported_at && (first == 0 || edge < first)) first = edge;
    }
    return first;
  }

  [[nodiscard]] unsigned events() const {
    // A file that is not edge-triggered can be ready with no edge, as another epoll is.
    if (is_spent || (listed_at() == 0 && (wanted.events & EPOLLET) != 0)) return 0;
    return with_synonyms(file->events()) & (wanted.events | EPOLLERR | EPOLLHUP);
  }
};

class Epoll final : public OpenFile {
 public:
  Epoll() : OpenFile("an epoll", O_RDWR) { of_execution<Epolls>().all.push_back(this); }

  [[nodiscard]] unsigned events() const override {
    return std::ranges::any_of(interests, &Interest::events) ? POLLIN : 0;
  }
  void close() override { std::erase(of_execution<Epolls>().all, this); }

  [[nodiscard]] bool leads_to(const OpenFile* file) const {
    return file == this || std::ranges::any_of(interests, [&](const Interest& one) {
             const auto* inner = dynamic_cast<const Epoll*>(one.file);
             return inner != nullptr && inner->leads_to(file);
           });
  }

  long collect(std::span<epoll_event> to) {
    std::vector<Interest*> ready;
    for (Interest& one : interests) {
      scheduler().touch(one.file->cell, /*writes=*/false);
      if (one.events() != 0) ready.push_back(&one);
      // Linux drops one from its list if it finds it no longer ready.
      if (one.events() == 0) one.reported_at = next_announcement();
    }
    std::ranges::stable_sort(ready, {}, &Interest::listed_at);
    ready.resize(std::min(ready.size(), to.size()));
    for (auto out = to.begin(); Interest * one : ready) {
      *out++ = {one->events(), one->wanted.data};
      acquire(one->registered);
      if ((one->events() & (EPOLLIN | EPOLLHUP)) != 0) one->file->acquire_readiness();
      one->reported_at = next_announcement();
      if ((one->wanted.events & EPOLLET) == 0) one->armed_at = next_announcement();
      one->is_spent = (one->wanted.events & EPOLLONESHOT) != 0;
    }
    return std::ssize(ready);
  }

  std::vector<Interest> interests;
};

long make_epoll(const Call& call) {
  const auto argument = call.get<int>(0);
  if (call.number == SYS_epoll_create ? argument <= 0 : (argument & ~EPOLL_CLOEXEC) != 0)
    return -EINVAL;
  step_on_descriptors();
  return show_call(
      call, add_descriptor(make_file<Epoll>(), call.number == SYS_epoll_create1 && argument != 0));
}

long change_interest(OpenFile& given, const Call& call) {
  const auto operation = call.get<int>(1);
  const auto number = call.get<int>(2);
  if (operation != EPOLL_CTL_DEL && call.arguments[3] == 0) return -EFAULT;
  OpenFile* file = use_descriptor(number);
  if (file == nullptr) return -EBADF;
  if (file->real() >= 0) return -EPERM;
  auto* epoll = dynamic_cast<Epoll*>(&given);
  if (epoll == nullptr || file == epoll) return -EINVAL;
  auto& interests = epoll->interests;
  auto found = std::ranges::find_if(
      interests, [&](const Interest& one) { return one.number == number && one.file == file; });
  if (operation == EPOLL_CTL_ADD) {
    const auto* inner = dynamic_cast<const Epoll*>(file);
    if (inner != nullptr && inner->leads_to(epoll)) return -ELOOP;
    if (found != interests.end()) return -EEXIST;
    found = interests.insert(found, {number, file});
  }
  if (operation < EPOLL_CTL_ADD || operation > EPOLL_CTL_MOD) return -EINVAL;
  if (found == interests.end()) return -ENOENT;
  if (operation == EPOLL_CTL_DEL) {
    interests.erase(found);
    return 0;
  }
  found->wanted = *call.get<const epoll_event*>(3);
  found->is_spent = false;
  // It joins the list only if it is ready, and keeps its place if it is there already.
  const bool is_ready =
      (with_synonyms(file->events()) & (found->wanted.events | EPOLLERR | EPOLLHUP)) != 0;
  if (operation == EPOLL_CTL_ADD || !is_ready) found->reported_at = next_announcement();
  if (is_ready && found->listed_at() == 0) found->armed_at = next_announcement();
  release(found->registered);
  epoll->announce(POLLIN);
  return 0;
}

long await_events(Epoll& epoll, const Call& call) {
  if (call.get<int>(2) <= 0) return -EINVAL;
  const auto describe = [&] {
    std::string text;
    for (const Interest& one : epoll.interests)
      text += (text.empty() ? "" : ", ") + describe_descriptor(one.number);
    return text;
  };
  return poll_until(
      call,
      {[&] { return epoll.events() != 0; },
       [&] { return epoll.collect({call.get<epoll_event*>(1), call.get<unsigned>(2)}); }, describe,
       call.number == SYS_epoll_pwait2 ? deadline_after(call.get<const timespec*>(3))
                                       : deadline_in(call.get<int>(3)),
       call.number == SYS_epoll_wait ? nullptr : call.get<const std::uint64_t*>(4)});
}

}  // namespace

void remove_from_epolls(const OpenFile& file) {
  for (Epoll* epoll : of_execution<Epolls>().all)
    std::erase_if(epoll->interests, [&](const Interest& one) { return one.file == &file; });
}

Rules epoll_rules() {
  return {that_use(Uses::named_objects, {{SYS_epoll_create, make_epoll},
                                         {SYS_epoll_create1, make_epoll},
                                         {SYS_epoll_ctl, on_descriptor<OpenFile, change_interest>},
                                         {SYS_epoll_wait, on_descriptor<Epoll, await_events>},
                                         {SYS_epoll_pwait, on_descriptor<Epoll, await_events>},
                                         {SYS_epoll_pwait2, on_descriptor<Epoll, await_events>}})};
}

}  // namespace lockstep::explore
