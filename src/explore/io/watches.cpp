#include "explore/io/watches.hpp"

#include <unistd.h>

#include <algorithm>

#include "explore/execution/rules.hpp"
#include "explore/io/descriptors.hpp"

namespace lockstep::explore {
namespace {

class Inotify;

struct FileWatch {
  Inotify* owner;
  const Node* node;
  int number;
  std::uint32_t mask;
};

struct FileWatches {
  std::vector<FileWatch> all;
  std::uint32_t cookies = 0;
};
std::vector<FileWatch>& file_watches() { return of_execution<FileWatches>().all; }

class Inotify final : public OpenFile {
 public:
  explicit Inotify(int flags) : OpenFile("an inotify", O_RDONLY | (flags & IN_NONBLOCK)) {}

  void add(int number, std::uint32_t event, std::uint32_t cookie = 0, std::string name = "") {
    using Header = std::array<std::uint32_t, sizeof(inotify_event) / 4>;
    if (!name.empty()) name.resize(name.size() + sizeof(Header) - (name.size() % sizeof(Header)));
    const Header header{static_cast<std::uint32_t>(number), event, cookie,
                        static_cast<std::uint32_t>(name.size())};
    name.insert(0, reinterpret_cast<const char*>(header.data()), sizeof header);
    // Linux merges an event with the same one just before it, if that has not been read.
    if (std::exchange(last_, name) != name || events_.is_empty()) events_.put(name);
    announce(POLLIN);
  }

  long read(Transfer& transfer) override {
    if (events_.is_empty()) return -EAGAIN;
    while (!events_.is_empty() && events_.size_of_next() <= transfer.left())
      events_.get(transfer, /*as_stream=*/false);
    return transfer.done != 0 ? static_cast<long>(transfer.done) : -EINVAL;
  }

  [[nodiscard]] unsigned events() const override { return events_.is_empty() ? 0 : POLLIN; }
  void acquire_readiness() override { events_.acquire_next(); }
  [[nodiscard]] long readable_bytes() const override { return static_cast<long>(events_.size()); }
  void close() override {
    std::erase_if(file_watches(), [this](const FileWatch& one) { return one.owner == this; });
  }

  int watches_made = 0;

 private:
  Channel events_;
  std::string last_;
};

template <class Test>
std::size_t end_watches(const Test& test) {
  return std::erase_if(file_watches(), [&](const FileWatch& one) {
    return test(one) && (one.owner->add(one.number, IN_IGNORED), true);
  });
}

void tell(const Node* watched, std::uint32_t event, std::uint32_t cookie = 0,
          const std::string& name = "") {
  end_watches([&](const FileWatch& one) {
    if (one.node != watched || (one.mask & event & IN_ALL_EVENTS) == 0) return false;
    one.owner->add(one.number, event, cookie, name);
    return (one.mask & IN_ONESHOT) != 0;
  });
}

std::uint32_t kind_flag_of(const Node& node) { return node.is_folder() ? IN_ISDIR : 0; }

long make_inotify(const Call& call) {
  const int flags = call.number == SYS_inotify_init1 ? call.get<int>(0) : 0;
  if ((flags & ~(IN_CLOEXEC | IN_NONBLOCK)) != 0) return -EINVAL;
  step_on_descriptors();
  return show_call(call, add_descriptor(make_file<Inotify>(flags), (flags & IN_CLOEXEC) != 0));
}

long add_watch(Inotify& inotify, const Call& call) {
  const auto mask = call.get<std::uint32_t>(2);
  if ((mask & IN_ALL_EVENTS) == 0) return -EINVAL;
  const Found found = find_path(AT_FDCWD, call.get<const char*>(1), (mask & IN_DONT_FOLLOW) == 0);
  if (!found.outside.empty()) refuse("a watch on /proc or /sys");
  if (const long error = found.error_if_absent()) return error;
  if ((mask & IN_ONLYDIR) != 0 && !found.node->is_folder()) return -ENOTDIR;
  if (const long error = found.node->permits(R_OK)) return error;
  for (FileWatch& one : file_watches()) {
    if (one.owner != &inotify || one.node != found.node) continue;
    if ((mask & IN_MASK_CREATE) != 0) return -EEXIST;
    one.mask = mask | ((mask & IN_MASK_ADD) != 0 ? one.mask : 0);
    return one.number;
  }
  file_watches().push_back({&inotify, found.node, ++inotify.watches_made, mask});
  return inotify.watches_made;
}

long remove_watch(Inotify& inotify, const Call& call) {
  const std::size_t ended = end_watches([&](const FileWatch& one) {
    return one.owner == &inotify && one.number == call.get<int>(1);
  });
  return ended != 0 ? 0 : -EINVAL;
}

}  // namespace

void tell_watchers(const Node& node, std::uint32_t event) {
  if (node.parent != nullptr) tell(node.parent, event | kind_flag_of(node), 0, node.name);
  tell(&node, event | kind_flag_of(node));
}

void tell_watchers_of_entry(const Found& place, const Node& node, std::uint32_t event,
                            std::uint32_t cookie) {
  tell(place.folder, event | kind_flag_of(node), cookie, place.name);
}

void tell_watchers_of_loss(const Node& node) {
  if (!node.is_folder()) tell(&node, IN_ATTRIB);
  if (node.about.st_nlink != 0) return;
  tell(&node, IN_DELETE_SELF);
  end_watches([&](const FileWatch& one) { return one.node == &node; });
}

void tell_watchers_of_move(const Found& from, const Found& to) {
  const std::uint32_t cookie = ++of_execution<FileWatches>().cookies;
  tell_watchers_of_entry(from, *from.node, IN_MOVED_FROM, cookie);
  tell_watchers_of_entry(to, *from.node, IN_MOVED_TO, cookie);
  if (to.node != nullptr) tell_watchers_of_loss(*to.node);
  tell(from.node, IN_MOVE_SELF);
}

Rules watch_rules() {
  return {that_use(Uses::named_objects,
                   {{SYS_inotify_init, make_inotify},
                    {SYS_inotify_init1, make_inotify},
                    {SYS_inotify_add_watch, on_descriptor<Inotify, add_watch>},
                    {SYS_inotify_rm_watch, on_descriptor<Inotify, remove_watch>}})};
}

}  // namespace lockstep::explore
