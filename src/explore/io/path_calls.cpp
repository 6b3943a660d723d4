// The system calls that take a path, in terms of file_tree.hpp.
#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/real_file.hpp"
#include "explore/io/watches.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

// Each handler here takes the arguments of the call's newest form, with a folder first.

/// The file that a path names. A slash at its end asks for what a link leads to.
Found found_by(const Call& call, std::size_t at, bool follows_link) {
  const auto* path = call.get<const char*>(at + 1);
  return find_path(call.get<int>(at), path,
                   follows_link || (path != nullptr && std::string_view(path).ends_with('/')));
}

/// The entry of a folder that a path names, to make it or to remove it.
Found entry_by(const Call& call, std::size_t at) {
  return find_path(call.get<int>(at), call.get<const char*>(at + 1), /*follows_link=*/false);
}

/// For /proc/self/fd/N, which /dev/stdout and its kin lead to.
std::optional<int> descriptor_named(const std::string& outside) {
  constexpr std::string_view folder = "/proc/self/fd/";
  int number = 0;
  const char* end = outside.data() + outside.size();
  if (!outside.starts_with(folder) ||
      std::from_chars(outside.data() + folder.size(), end, number).ptr != end)
    return std::nullopt;
  return number;
}

/// For a call that takes a descriptor if its path is null or empty.
Found found_or_open(const Call& call, int flags) {
  const auto* path = call.get<const char*>(1);
  if (path != nullptr && (*path != '\0' || (flags & AT_EMPTY_PATH) == 0))
    return found_by(call, 0, (flags & AT_SYMLINK_NOFOLLOW) == 0);
  if (call.get<int>(0) == AT_FDCWD) return find_path(AT_FDCWD, ".", /*follows_link=*/true);
  if (use_descriptor(call.get<int>(0)) == nullptr) return {-EBADF};
  const auto* file = dynamic_cast<RealFile*>(file_at(call.get<int>(0)));
  return file != nullptr && file->node != nullptr ? Found{.node = file->node} : Found{-EPERM};
}

/// The real /proc/self/stat differs at each reading, so no run that read it would replay.
long open_own_status(int flags) {
  Node& node = make_node(S_IFREG | S_IRUSR);
  if (const long error = node.move_to_memory(/*keeps_contents=*/false)) return error;
  // The fields are those of proc(5): no time used, one thread, and 1,024 pages that are resident.
  std::string text = std::to_string(own_process_id()) +
                     " (explored) R 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 0 4194304 1024";
  for (int field = 25; field <= 52; ++field) text += " 0";
  text += '\n';
  real_call(SYS_pwrite64, node.contents, text.data(), text.size(), 0);
  return RealFile::open(node, flags);
}

/// The real /proc/self/fd and /proc/self/task are the runtime's.
long open_own_list(const std::string& path, int flags) {
  Node& folder = make_node(S_IFDIR | S_IRUSR | S_IXUSR);
  const long result = RealFile::open(folder, flags);
  std::vector<int> numbers;
  for (const Thread* thread : threads_of(this_process())) {
    if (!thread->has_ended && thread->is_programs) numbers.push_back(thread->system_id);
  }
  for (const int number : path.ends_with("fd") ? open_descriptors() : numbers) {
    Node& link = *(folder.entries[std::to_string(number)] = &make_node(S_IFLNK | S_IRWXU));
    link.target = path + '/' + std::to_string(number);
  }
  return result;
}

long open_path(const Call& call) {
  const auto flags = call.get<int>(2);
  const mode_t mode = S_IFREG | (call.get<mode_t>(3) & ALLPERMS);
  const bool must_be_new = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  const Found found = found_by(call, 0, (flags & O_NOFOLLOW) == 0 && !must_be_new);
  if (const auto number = descriptor_named(found.outside))
    return file_at(*number) != nullptr ? add_descriptor(*file_at(*number), (flags & O_CLOEXEC) != 0)
                                       : -ENOENT;
  if (found.outside == "/proc/self/stat" && (flags & O_ACCMODE) == O_RDONLY)
    return open_own_status(flags);
  for (const std::string list : {"/proc/self/fd", "/proc/self/task"}) {
    if (found.outside == list || found.outside == list + '/') return open_own_list(list, flags);
  }
  if (!found.outside.empty()) return RealFile::open_outside(found.outside, flags);
  if ((flags & O_CREAT) != 0 && found.ends_in_slash) return -EISDIR;
  if ((flags & O_CREAT) != 0 && (found.node == nullptr || must_be_new)) {
    const long error = add_node(found, mode);
    return error != 0 ? error
                      : RealFile::open(*found.folder->entries[found.name], flags & ~O_TRUNC);
  }
  if (const long error = found.error_if_absent()) return error;
  if ((flags & O_DIRECTORY) != 0 && !found.node->is_folder()) return -ENOTDIR;
  if ((flags & O_TMPFILE) == O_TMPFILE) return RealFile::open(make_node(mode), flags & ~O_TMPFILE);
  const int access = flags & O_ACCMODE;
  const int wanted =
      (flags & O_PATH) != 0 ? 0 : (access != O_WRONLY ? R_OK : 0) | (access != O_RDONLY ? W_OK : 0);
  const long error = found.node->permits(wanted);
  return error != 0 ? error : RealFile::open(*found.node, flags);
}

long make_file_in_memory(const Call& call) {
  step_on_descriptors();
  return RealFile::open(make_node(S_IFREG | ACCESSPERMS),
                        O_RDWR | ((call.get<unsigned>(1) & MFD_CLOEXEC) != 0 ? O_CLOEXEC : 0));
}

long status_of_path(const Call& call) {
  const auto flags = call.get<int>(3);
  const Found found = found_or_open(call, flags);
  if (const auto number = descriptor_named(found.outside))
    return perform({SYS_fstat, {*number, call.arguments[2]}});
  if (!found.outside.empty())
    return real_call(SYS_newfstatat, AT_FDCWD, found.outside.c_str(), call.arguments[2], flags);
  if (const long error = found.error_if_absent()) return error;
  acquire(found.node->changed);
  *call.get<struct stat*>(2) = found.node->status();
  return 0;
}

long check_path(const Call& call) {
  const int flags = call.number == SYS_faccessat2 ? call.get<int>(3) : 0;
  if ((call.get<int>(2) & ~(R_OK | W_OK | X_OK)) != 0) return -EINVAL;
  const Found found = found_or_open(call, flags);
  if (!found.outside.empty())
    return real_call(SYS_access, found.outside.c_str(), call.arguments[2]);
  if (const long error = found.error_if_absent()) return error;
  acquire(found.node->changed);
  return found.node->permits(call.get<int>(2));
}

long read_link(const Call& call) {
  if (call.get<int>(3) <= 0) return -EINVAL;
  const Found found = found_by(call, 0, /*follows_link=*/false);
  const auto give = [&](const std::string& text) {
    return static_cast<long>(text.copy(call.get<char*>(2), call.get<unsigned>(3)));
  };
  if (const auto number = descriptor_named(found.outside)) {
    const auto* file = dynamic_cast<RealFile*>(file_at(*number));
    return file != nullptr && file->node != nullptr ? give(file->node->path_of_folder()) : -ENOENT;
  }
  if (!found.outside.empty())
    return real_call(SYS_readlink, found.outside.c_str(), call.arguments[2], call.arguments[3]);
  if (const long error = found.error_if_absent()) return error;
  return S_ISLNK(found.node->about.st_mode) ? give(found.node->target) : -EINVAL;
}

long make_folder(const Call& call) {
  return add_node(entry_by(call, 0), S_IFDIR | (call.get<mode_t>(2) & ALLPERMS));
}

long make_symbolic_link(const Call& call) {
  const std::string target = call.get<const char*>(0);
  const Found place = entry_by(call, 1);
  if (const long error = target.empty() ? -ENOENT : add_node(place, S_IFLNK | ACCESSPERMS))
    return error;
  Node& link = *place.folder->entries[place.name];
  link.target = target;
  link.about.st_size = std::ssize(target);
  return 0;
}

/// 0 if the entry can be made or removed.
long check_place(const Found& place) {
  return !place.outside.empty() ? -EACCES
         : place.error != 0     ? place.error
                                : place.folder->permits(W_OK);
}

long make_link(const Call& call) {
  const bool follows_link = (call.get<int>(4) & AT_SYMLINK_FOLLOW) != 0;
  Found from = found_or_open(call, call.get<int>(4) | (follows_link ? 0 : AT_SYMLINK_NOFOLLOW));
  if (const auto number = descriptor_named(from.outside); number && follows_link)
    from = found_or_open({0, {*number}}, 0);
  const Found to = entry_by(call, 2);
  if (const long error = from.error_if_absent()) return error;
  if (to.node != nullptr) return -EEXIST;
  if (const long error = to.ends_in_slash ? -ENOENT : check_place(to)) return error;
  if (from.node->is_folder()) return -EPERM;
  set_entry(to, from.node);
  tell_watchers_of_entry(to, *from.node, IN_CREATE);
  return 0;
}

long remove_path(const Call& call) {
  const bool wants_folder = (call.get<int>(2) & AT_REMOVEDIR) != 0;
  const Found found = entry_by(call, 0);
  if (const long error = found.outside.empty() ? found.error_if_absent() : -EACCES) return error;
  if (found.name.empty()) return wants_folder ? -EINVAL : -EISDIR;
  if (const long error = check_place(found)) return error;
  if (found.node->is_folder() != wants_folder) return wants_folder ? -ENOTDIR : -EISDIR;
  if (wants_folder && !found.node->list().empty()) return -ENOTEMPTY;
  set_entry(found, nullptr);
  tell_watchers_of_loss(*found.node);
  tell_watchers_of_entry(found, *found.node, IN_DELETE);
  return 0;
}

bool is_within(const Node* inner, const Node* outer) {
  while (inner != nullptr && inner != outer) inner = inner->parent;
  return inner != nullptr;
}

long rename_path(const Call& call) {
  const unsigned flags = call.number == SYS_renameat2 ? call.get<unsigned>(4) : 0;
  if ((flags & ~unsigned{RENAME_NOREPLACE}) != 0) return -EINVAL;
  const Found from = entry_by(call, 0);
  const Found to = entry_by(call, 2);
  for (const long error : {check_place(from), check_place(to), from.error_if_absent()}) {
    if (error != 0) return error;
  }
  if (from.name.empty() || to.name.empty()) return -EBUSY;
  if (to.node != nullptr && flags != 0) return -EEXIST;
  if (is_within(to.folder, from.node)) return -EINVAL;
  if (to.node != nullptr && is_within(from.folder, to.node)) return -ENOTEMPTY;
  if (to.ends_in_slash && !from.node->is_folder()) return -ENOTDIR;
  if (to.node == from.node) return 0;
  if (to.node != nullptr && to.node->is_folder() != from.node->is_folder())
    return to.node->is_folder() ? -EISDIR : -ENOTDIR;
  if (to.node != nullptr && to.node->is_folder() && !to.node->list().empty()) return -ENOTEMPTY;
  set_entry(to, from.node);
  set_entry(from, nullptr);
  tell_watchers_of_move(from, to);
  return 0;
}

template <class Change>
long change_status(const Call& call, int flags, Change change) {
  const Found found = found_or_open(call, flags);
  if (const long error = found.outside.empty() ? found.error_if_absent() : -EPERM) return error;
  struct stat& about = found.node->about;
  if (geteuid() != 0 && about.st_uid != geteuid()) return -EPERM;
  change(about);
  about.st_ctim = time_of_day();
  tell_watchers(*found.node, IN_ATTRIB);
  return 0;
}

long change_mode(const Call& call) {
  return change_status(call, 0, [&](struct stat& about) {
    about.st_mode = (about.st_mode & S_IFMT) | (call.get<mode_t>(2) & ALLPERMS);
  });
}

long change_owner(const Call& call) {
  if (geteuid() != 0 && call.get<int>(2) != -1 && call.get<uid_t>(2) != geteuid()) return -EPERM;
  return change_status(call, call.get<int>(4), [&](struct stat& about) {
    if (call.get<int>(2) != -1) about.st_uid = call.get<uid_t>(2);
    if (call.get<int>(3) != -1) about.st_gid = call.get<gid_t>(3);
  });
}

long change_times(const Call& call) {
  return change_status(
      call, call.get<int>(3), [given = call.get<const timespec*>(2)](struct stat& about) mutable {
        for (timespec* time : {&about.st_atim, &about.st_mtim}) {
          const timespec wanted = given != nullptr ? *given++ : timespec{0, UTIME_NOW};
          if (wanted.tv_nsec != UTIME_OMIT)
            *time = wanted.tv_nsec == UTIME_NOW ? time_of_day() : wanted;
        }
      });
}

long cut_file(const Call& call) {
  const Found found = found_by(call, 0, /*follows_link=*/true);
  if (const long error = call.arguments[2] < 0 ? -EINVAL : found.error_if_absent()) return error;
  if (!S_ISREG(found.node->about.st_mode)) return found.node->is_folder() ? -EISDIR : -EINVAL;
  if (const long error = found.node->permits(W_OK)) return error;
  if (const long error = found.node->move_to_memory(/*keeps_contents=*/true)) return error;
  found.node->note_write();
  return real_call(SYS_ftruncate, found.node->contents, call.arguments[2]);
}

long change_folder(const Call& call) {
  const Found found = found_or_open(call, 0);
  if (!found.outside.empty()) refuse("a working folder in /proc or /sys");
  if (const long error = found.error_if_absent()) return error;
  if (const long error = found.node->is_folder() ? found.node->permits(X_OK) : -ENOTDIR)
    return error;
  working_folder() = found.node;
  return 0;
}

long get_folder(const Call& call) {
  if (working_folder() == nullptr || working_folder()->about.st_nlink == 0) return -ENOENT;
  const std::string path = working_folder()->path_of_folder() + '\0';
  return path.size() > call.get<std::size_t>(1)
             ? -ERANGE
             : static_cast<long>(path.copy(call.get<char*>(0), path.size()));
}

long status_of_file_system(const Call& call) {
  const Found found = found_by(call, 0, /*follows_link=*/true);
  if (const long error = found.outside.empty() ? found.error_if_absent() : 0) return error;
  const Node* real = found.node;
  while (real != nullptr && real->real_path.empty()) real = real->parent;
  return real_call(SYS_statfs, (real != nullptr ? real->real_path : found.outside).c_str(),
                   call.arguments[2]);
}

using Arguments6 = std::array<long, 6>;
constexpr long here = AT_FDCWD;

/// `Path` is where the path that the report shows comes, in `arguments`.
template <long (*Handler)(const Call&), std::size_t Path = 1>
long on_path(const Call& call, const Arguments6& arguments) {
  step_on_descriptors();
  const long result = Handler({call.number, arguments});
  const auto* path = reinterpret_cast<const char*>(arguments[Path]);
  return execution.story != nullptr ? show_call(call, result, path != nullptr ? path : "") : result;
}

template <long (*Handler)(const Call&), std::size_t Path = 1>
long as_given(const Call& call) {
  return on_path<Handler, Path>(call, call.arguments);
}

/// For an older call that takes a path and two more arguments. `Flags` comes after them.
template <long (*Handler)(const Call&), std::size_t At = 5, long Flags = 0>
long in_working_folder(const Call& call) {
  Arguments6 arguments{here, call.arguments[0], call.arguments[1], call.arguments[2]};
  arguments[At] = Flags;
  return on_path<Handler>(call, arguments);
}

template <long (*Handler)(const Call&)>
long on_open_file(const Call& call) {
  return on_path<Handler>(call, {call.arguments[0], 0, call.arguments[1], call.arguments[2]});
}

template <long (*Handler)(const Call&)>
long on_two_paths(const Call& call) {
  return on_path<Handler>(call, {here, call.arguments[0], here, call.arguments[1]});
}

long status_at(const Call& call) {
  const auto* path = call.get<const char*>(1);
  const bool is_of_descriptor = call.get<int>(0) != AT_FDCWD &&
                                (call.get<int>(3) & AT_EMPTY_PATH) != 0 &&
                                (path == nullptr || *path == '\0');
  return is_of_descriptor ? perform({SYS_fstat, {call.arguments[0], call.arguments[2]}})
                          : as_given<status_of_path>(call);
}

}  // namespace

Rules path_rules() {
  return {that_use(Uses::named_objects,
                   {{SYS_openat, as_given<open_path>},
                    {SYS_open, in_working_folder<open_path>},
                    {SYS_creat,
                     [](const Call& call) {
                       return on_path<open_path>(
                           call, {here, call.arguments[0], O_CREAT | O_WRONLY | O_TRUNC,
                                  call.arguments[1]});
                     }},
                    {SYS_memfd_create, make_file_in_memory},
                    {SYS_newfstatat, status_at},
                    {SYS_stat, in_working_folder<status_of_path, 3, 0>},
                    {SYS_lstat, in_working_folder<status_of_path, 3, AT_SYMLINK_NOFOLLOW>},
                    {SYS_statfs, in_working_folder<status_of_file_system>},
                    {SYS_faccessat, as_given<check_path>},
                    {SYS_faccessat2, as_given<check_path>},
                    {SYS_access, in_working_folder<check_path>},
                    {SYS_readlinkat, as_given<read_link>},
                    {SYS_readlink, in_working_folder<read_link>},
                    {SYS_mkdirat, as_given<make_folder>},
                    {SYS_mkdir, in_working_folder<make_folder>},
                    {SYS_symlinkat, as_given<make_symbolic_link, 2>},
                    {SYS_symlink,
                     [](const Call& call) {
                       return on_path<make_symbolic_link, 2>(
                           call, {call.arguments[0], here, call.arguments[1]});
                     }},
                    {SYS_linkat, as_given<make_link>},
                    {SYS_link, on_two_paths<make_link>},
                    {SYS_unlinkat, as_given<remove_path>},
                    {SYS_unlink, in_working_folder<remove_path, 2, 0>},
                    {SYS_rmdir, in_working_folder<remove_path, 2, AT_REMOVEDIR>},
                    {SYS_renameat, as_given<rename_path>},
                    {SYS_renameat2, as_given<rename_path>},
                    {SYS_rename, on_two_paths<rename_path>},
                    {SYS_fchmodat, as_given<change_mode>},
                    {SYS_chmod, in_working_folder<change_mode>},
                    {SYS_fchmod, on_open_file<change_mode>},
                    {SYS_fchownat, as_given<change_owner>},
                    {SYS_chown, in_working_folder<change_owner>},
                    {SYS_lchown, in_working_folder<change_owner, 4, AT_SYMLINK_NOFOLLOW>},
                    {SYS_fchown, on_open_file<change_owner>},
                    {SYS_utimensat, as_given<change_times>},
                    {SYS_truncate, in_working_folder<cut_file>},
                    {SYS_chdir, in_working_folder<change_folder>},
                    {SYS_fchdir, on_open_file<change_folder>}}),
          that_use(Uses::settings, {{SYS_getcwd, get_folder},
                                    {SYS_umask,
                                     [](const Call& call) -> long {
                                       return std::exchange(creation_mask(),
                                                            call.get<mode_t>(0) & ACCESSPERMS);
                                     }}}),
          // Libraries do without these on an older Linux, or on another file system.
          that_use(Uses::nothing_shared, {SYS_statx, SYS_openat2, SYS_splice}, always<-ENOSYS>),
          that_use(Uses::nothing_shared,
                   {SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr,
                    SYS_flistxattr},
                   always<-EOPNOTSUPP>)};
}

}  // namespace lockstep::explore
