#include "explore/io/record_locks.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "explore/execution/process.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/real_file.hpp"
#include "explore/io/waiting.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

constexpr off_t end_of_any_file = std::numeric_limits<off_t>::max();

struct RecordLock {
  const Node* node;
  const void* owner;
  pid_t process;  ///< -1 if the owner is an open file.
  off_t start, end;
  short type;

  [[nodiscard]] bool overlaps(const RecordLock& other) const {
    return node == other.node && start < other.end && other.start < end;
  }
};

struct RecordLocks {
  std::vector<RecordLock> held;
  std::map<const void*, RecordLock> awaited;  ///< By each process that waits.

  [[nodiscard]] const RecordLock* obstacle_to(const RecordLock& wanted) const {
    const auto found = std::ranges::find_if(held, [&](const RecordLock& one) {
      return one.owner != wanted.owner && one.overlaps(wanted) && wanted.type != F_UNLCK &&
             (one.type == F_WRLCK || wanted.type == F_WRLCK);
    });
    return found != held.end() ? &*found : nullptr;
  }

  [[nodiscard]] bool would_deadlock(const RecordLock& wanted) const {
    const RecordLock* obstacle = obstacle_to(wanted);
    for (std::size_t i = 0; i < awaited.size() && obstacle != nullptr; ++i) {
      const auto next = awaited.find(obstacle->owner);
      obstacle = next != awaited.end() ? obstacle_to(next->second) : nullptr;
      if (obstacle != nullptr && obstacle->owner == wanted.owner) return true;
    }
    return false;
  }

  /// It replaces whatever its owner has of those bytes.
  void set(RealFile& file, const RecordLock& wanted) {
    bool has_changed = wanted.type != F_UNLCK;
    for (const RecordLock& one : std::exchange(held, {})) {
      const bool is_replaced = one.owner == wanted.owner && one.overlaps(wanted);
      has_changed = has_changed || is_replaced;
      if (!is_replaced || one.start < wanted.start)
        held.emplace_back(one).end = is_replaced ? wanted.start : one.end;
      if (is_replaced && one.end > wanted.end) held.emplace_back(one).start = wanted.end;
    }
    if (wanted.type != F_UNLCK) held.push_back(wanted);
    if (!has_changed) return;
    acquire(file.node->changed);
    release(file.node->changed);
    file.announce(0);
  }
};

long take_record_lock(RealFile& file, const Call& call, const RecordLock& wanted) {
  const int forbidding_access = wanted.type == F_RDLCK ? O_WRONLY : O_RDONLY;
  if (wanted.type != F_UNLCK && (file.status_flags & O_ACCMODE) == forbidding_access) return -EBADF;
  auto& locks = of_execution<RecordLocks>();
  const auto is_free = [&] { return locks.obstacle_to(wanted) == nullptr; };
  const Waiting waiting("waits to lock part of a file");
  while (!is_free()) {
    if (call.get<int>(1) == F_SETLK || call.get<int>(1) == F_OFD_SETLK) return -EAGAIN;
    if (wanted.process != -1 && locks.would_deadlock(wanted)) return -EDEADLK;
    locks.awaited.insert_or_assign(wanted.owner, wanted);
    const Woken woken = await_descriptors(is_free, kernel::never);
    locks.awaited.erase(wanted.owner);
    if (woken == Woken::by_signal) return -EINTR;
  }
  locks.set(file, wanted);
  return 0;
}

}  // namespace

long control_record_lock(OpenFile& given, const Call& call) {
  auto* const file = dynamic_cast<RealFile*>(&given);
  if (file == nullptr || file->node == nullptr) refuse("a record lock on this kind of descriptor");
  auto& request = *call.get<struct flock*>(2);
  if (request.l_type > F_UNLCK || request.l_type < 0 || request.l_whence > SEEK_END) return -EINVAL;
  const off_t from = request.l_start + (request.l_whence == SEEK_SET ? 0
                                        : request.l_whence == SEEK_END
                                            ? file->node->status().st_size
                                            : real_call(SYS_lseek, file->real(), 0, SEEK_CUR));
  const bool is_of_process = call.get<int>(1) < F_OFD_GETLK;
  const RecordLock wanted{
      file->node,
      is_of_process ? static_cast<const void*>(execution.process) : &given,
      is_of_process ? own_process_id() : -1,
      from + std::min<off_t>(request.l_len, 0),
      request.l_len == 0 ? end_of_any_file : from + std::max<off_t>(request.l_len, 0),
      request.l_type};
  if (wanted.start < 0) return -EINVAL;
  if (call.get<int>(1) != F_GETLK && call.get<int>(1) != F_OFD_GETLK)
    return take_record_lock(*file, call, wanted);
  const RecordLock* found = of_execution<RecordLocks>().obstacle_to(wanted);
  request.l_type = F_UNLCK;
  if (found != nullptr) {
    request = {found->type, SEEK_SET, found->start,
               found->end == end_of_any_file ? 0 : found->end - found->start, found->process};
  }
  return 0;
}

void drop_record_locks(OpenFile& given, const void* owner) {
  auto* const file = dynamic_cast<RealFile*>(&given);
  if (file != nullptr && file->node != nullptr)
    of_execution<RecordLocks>().set(*file, {file->node, owner, 0, 0, end_of_any_file, F_UNLCK});
}

}  // namespace lockstep::explore
