#include "explore/io/real_file.hpp"

#include <dirent.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "explore/execution/rules.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/copied_descriptors.hpp"
#include "explore/host/input.hpp"
#include "explore/host/streams.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/waiting.hpp"
#include "explore/io/watches.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/machine.hpp"

namespace lockstep::explore {
namespace {

/// The devices of memory: null, zero, full and the two of random numbers.
bool is_harmless_device(const struct stat& about) {
  const unsigned number = minor(about.st_rdev);
  return S_ISCHR(about.st_mode) && major(about.st_rdev) == 1 &&
         (number == 3 || number == 5 || (number >= 7 && number <= 9));
}

bool is_random_device(const Node* node) {
  return node != nullptr && S_ISCHR(node->about.st_mode) && minor(node->about.st_rdev) >= 8;
}

/// It has a position of its own, even for a file in memory.
long open_real(const Node& node, int flags) {
  const std::string path = node.contents >= 0 ? path_of_descriptor(node.contents)
                           : node.is_folder() || (flags & O_PATH) != 0 ? "/"
                                                                       : node.real_path;
  return real_call(SYS_open, path.c_str(), (flags & (O_ACCMODE | O_PATH)) | O_CLOEXEC);
}

long add_real(long real, int flags, Node* node, const std::string& outside) {
  if (real < 0) return real;
  constexpr int large_file = 0100000;  // Linux always reports it, and the C library calls it 0.
  constexpr int only_for_opening = O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC;
  auto& file = make_file<RealFile>(static_cast<int>(real), (flags & ~only_for_opening) | large_file,
                                   RealFile::Owner::run);
  file.node = node;
  file.outside = outside;
  if (node == nullptr) ++real_effects.files_outside_tree;
  return add_descriptor(file, (flags & O_CLOEXEC) != 0);
}

long pass_on(RealFile& file, const Call& given) {
  Call call = given;
  call.arguments[0] = file.real();
  return real_call(call);
}

long resize(RealFile& file, const Call& call) {
  if ((file.status_flags & O_ACCMODE) != O_RDONLY) file.make_own(/*to_write=*/true);
  const long result = pass_on(file, call);
  if (result == 0 && file.node != nullptr) file.node->note_write();
  return result;
}

long seek(RealFile& file, const Call& call) {
  // Only asking for the position must not wait for standard input.
  if (call.arguments[1] != 0 || call.get<int>(2) != SEEK_CUR) file.make_own(/*to_write=*/false);
  if (file.node == nullptr || !file.node->is_folder()) return pass_on(file, call);
  if (call.get<int>(2) == SEEK_SET) file.listed = call.get<std::size_t>(1);
  return static_cast<long>(file.listed);
}

long list_folder(RealFile& file, const Call& call) {
  if (file.node == nullptr) return file.make_own(/*to_write=*/false), pass_on(file, call);
  Node& folder = *file.node;
  if (!folder.is_folder()) return -ENOTDIR;
  if (file.listed == 0 || file.listing.empty()) {
    file.listing = folder.list();
    file.listing.insert(
        file.listing.begin(),
        {{".", &folder}, {"..", folder.parent != nullptr ? folder.parent : &folder}});
    acquire(folder.changed);
  }
  std::size_t used = 0;
  for (; file.listed < file.listing.size(); ++file.listed) {
    const auto& [name, node] = file.listing[file.listed];
    const std::size_t size = (offsetof(dirent64, d_name) + name.size() + 8) / 8 * 8;
    if (used + size > call.get<unsigned>(2)) return used != 0 ? static_cast<long>(used) : -EINVAL;
    dirent64 entry{node->about.st_ino,
                   static_cast<off64_t>(file.listed + 1),
                   static_cast<unsigned short>(size),
                   static_cast<unsigned char>(IFTODT(node->about.st_mode)),
                   {}};
    name.copy(entry.d_name, name.size());
    std::memcpy(call.get<char*>(1) + std::exchange(used, used + size), &entry, size);
  }
  note_outside_reading();
  return static_cast<long>(used);
}

long lock_file(RealFile& file, const Call& call) {
  const int wanted = call.get<int>(1) & ~LOCK_NB;
  if (wanted != LOCK_SH && wanted != LOCK_EX && wanted != LOCK_UN) return -EINVAL;
  const auto is_free = [&] {
    return std::ranges::none_of(open_files(), [&](OpenFile* one) {
      const auto* other = dynamic_cast<RealFile*>(one);
      return other != nullptr && other != &file && other->node == file.node && other->lock != 0 &&
             (wanted == LOCK_EX || other->lock == LOCK_EX);
    });
  };
  if (file.node == nullptr || file.lock == wanted) return 0;
  file.unlock();
  if (wanted == LOCK_UN) return 0;
  const std::string text = "waits to lock " + describe_descriptor(call.get<int>(0));
  const Waiting waiting(text.c_str());
  while (!is_free()) {
    if ((call.get<int>(1) & LOCK_NB) != 0) return -EWOULDBLOCK;
    if (await_descriptors(is_free, kernel::never) == Woken::by_signal) return -EINTR;
  }
  acquire(file.node->changed);
  file.lock = wanted;
  return 0;
}

long get_status(OpenFile& file, const Call& call) {
  struct stat& about = *call.get<struct stat*>(1) = {};
  about.st_nlink = 1;
  about.st_blksize = 4096;
  file.describe(about);
  return 0;
}

long copy_range(RealFile& from, const Call& call) {
  auto* to = dynamic_cast<RealFile*>(use_descriptor(call.get<int>(2)));
  if (to == nullptr) return file_at(call.get<int>(2)) == nullptr ? -EBADF : -EINVAL;
  if ((to->status_flags & O_ACCMODE) == O_RDONLY || (to->status_flags & O_APPEND) != 0 ||
      (from.status_flags & O_ACCMODE) == O_WRONLY)
    return -EBADF;
  auto* const read_at = call.get<off_t*>(1);
  auto* const write_at = call.get<off_t*>(3);
  std::string bytes(std::min<std::size_t>(call.get<std::size_t>(4), 1 << 20), '\0');
  iovec buffer{bytes.data(), bytes.size()};
  const auto transfer_at = [&](const off_t* at) {
    return Transfer{{&buffer, 1}, 0, at != nullptr ? std::optional(*at) : std::nullopt};
  };
  Transfer in = transfer_at(read_at);
  const long size = from.read(in);
  if (size <= 0) return size;
  buffer.iov_len = static_cast<std::size_t>(size);
  Transfer out = transfer_at(write_at);
  const long written = to->write(out);
  for (off_t* at : {read_at, write_at}) {
    if (at != nullptr) *at += std::max(written, 0L);
  }
  return written;
}

/// Nothing outlives the run, so nothing need reach a disk.
long synchronise(RealFile& /*file*/, const Call& /*call*/) { return 0; }

}  // namespace

RealFile::~RealFile() {
  if (owner_ == Owner::process) return;
  real_call(SYS_close, real_);
  if (node == nullptr) --real_effects.files_outside_tree;
}

bool RealFile::make_own(bool to_write) {
  if (owner_ == Owner::process && real_ == STDIN_FILENO) {
    constexpr long most_bytes = 1L << 30U;
    for (long bytes = 0; bytes >= 0; bytes = read_more_input()) {
      if (bytes > most_bytes) refuse("standard input of over 1 GiB");
      end_run_if_past_limits();
    }
    ++real_effects.others;
    ++real_effects.files_outside_tree;
    real_ = open_input();
    owner_ = Owner::run;
  }
  if (owner_ == Owner::run || (owner_ == Owner::reader && !to_write)) return true;
  struct stat about{};
  real_call(SYS_fstat, real_, &about);
  if (real_ <= STDERR_FILENO || (!S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)))
    return is_harmless_device(about);
  const long reader = real_call(SYS_open, path_of_descriptor(real_).c_str(), O_RDONLY | O_CLOEXEC);
  long own = reader;
  if (to_write) {
    own = make_memory_file();
    // A log can be long, and is not read through this descriptor.
    while ((status_flags & O_ACCMODE) != O_WRONLY &&
           real_call(SYS_sendfile, own, reader, nullptr, INT_MAX) > 0) {
    }
    real_call(SYS_ftruncate, own, about.st_size);
    real_call(SYS_close, reader);
  }
  if (own < 0) return false;
  real_call(SYS_lseek, own, real_call(SYS_lseek, real_, 0, SEEK_CUR), SEEK_SET);
  if (owner_ == Owner::reader) real_call(SYS_close, real_);
  if (owner_ == Owner::process) ++real_effects.files_outside_tree;
  real_ = static_cast<int>(own);
  owner_ = to_write ? Owner::run : Owner::reader;
  return true;
}

int RealFile::to_map() {
  make_own((status_flags & O_ACCMODE) != O_RDONLY);
  return real_;
}

long RealFile::open(Node& node, int flags) {
  const mode_t type = node.about.st_mode & S_IFMT;
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
  if ((flags & O_PATH) == 0) {
    if (type == S_IFLNK) return -ELOOP;
    if (type == S_IFDIR && (writes || (flags & O_CREAT) != 0)) return -EISDIR;
    if (type == S_IFIFO) refuse("a named pipe");
    if (type != S_IFREG && type != S_IFDIR && !is_harmless_device(node.about)) return -ENXIO;
    if (const long error =
            type == S_IFREG && writes ? node.move_to_memory((flags & O_TRUNC) == 0) : 0)
      return error;
    tell_watchers(node, IN_OPEN);
    if (type == S_IFREG && (flags & O_TRUNC) != 0) {
      real_call(SYS_ftruncate, node.contents, 0);
      node.note_write();
    }
  }
  acquire(node.changed);
  return add_real(open_real(node, flags), flags, &node, "");
}

long RealFile::open_outside(const std::string& path, int flags) {
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY) return -EACCES;
  return add_real(real_call(SYS_open, path.c_str(), flags | O_NONBLOCK), flags, nullptr, path);
}

void RealFile::reopen() {
  const long fresh = open_real(*node, status_flags);
  if (fresh < 0) return;
  real_call(SYS_lseek, fresh, real_call(SYS_lseek, real_, 0, SEEK_CUR), SEEK_SET);
  real_call(SYS_close, std::exchange(real_, static_cast<int>(fresh)));
}

long RealFile::read(Transfer& transfer) {
  note_outside_reading();
  if (is_random_device(node))
    return static_cast<long>(
        transfer.fill(random_bytes(std::min<std::size_t>(transfer.left(), 1 << 20))));
  if (node != nullptr) acquire(node->changed);
  // What one run took from a pipe or a socket, the next would not find.
  if (!make_own(/*to_write=*/false)) refuse("reading a pipe or socket from before the run");
  if (node != nullptr) tell_watchers(*node, IN_ACCESS);
  return real_call(SYS_preadv2, real_, transfer.buffers.data(), transfer.buffers.size(),
                   transfer.offset.value_or(-1), 0, 0);
}

long RealFile::write(Transfer& transfer) {
  const bool is_output = real_ == STDOUT_FILENO || real_ == STDERR_FILENO;
  if (is_output ? !keeps_output() : is_random_device(node) || !make_own(/*to_write=*/true))
    return static_cast<long>(transfer.left());
  if (is_output && execution.story != nullptr) note_output(Transfer(transfer).take(SIZE_MAX));
  const bool is_regular = node == nullptr || S_ISREG(node->about.st_mode);
  if (node != nullptr && is_regular) node->note_write();
  const bool appends = is_regular && (status_flags & O_APPEND) != 0;
  return real_call(SYS_pwritev2, real_, transfer.buffers.data(), transfer.buffers.size(),
                   transfer.offset.value_or(-1), 0, appends ? RWF_APPEND : 0);
}

long RealFile::readable_bytes() const {
  int bytes = 0;
  const long error = real_call(SYS_ioctl, real_, FIONREAD, &bytes);
  return error != 0 ? error : bytes;
}

void RealFile::describe(struct stat& about) const {
  real_call(SYS_fstat, real_, &about);
  if (node == nullptr) return;
  const struct stat real = std::exchange(about, node->about);
  if (!S_ISREG(about.st_mode) || (status_flags & O_PATH) != 0) return;
  about.st_size = real.st_size;
  about.st_blocks = real.st_blocks;
}

void RealFile::close() {
  unlock();
  if (node != nullptr)
    tell_watchers(*node,
                  (status_flags & O_ACCMODE) == O_RDONLY ? IN_CLOSE_NOWRITE : IN_CLOSE_WRITE);
}

void RealFile::unlock() {
  if (std::exchange(lock, 0) == 0) return;
  release(node->changed);
  announce(0);
}

std::vector<int*> real_descriptors_in_tree() {
  std::vector<int*> places = descriptors_of_contents();
  for (OpenFile* one : open_files()) {
    if (auto* file = dynamic_cast<RealFile*>(one); file != nullptr && file->node != nullptr)
      places.push_back(&file->real_);
  }
  return places;
}

Rules real_file_rules() {
  return {that_use(Uses::named_objects,
                   {{SYS_fstat, on_descriptor<OpenFile, get_status>},
                    {SYS_lseek, on_descriptor<RealFile, seek, -ESPIPE>},
                    {SYS_getdents64, on_descriptor<RealFile, list_folder, -ENOTDIR>},
                    {SYS_flock, on_descriptor<RealFile, lock_file, 0>},
                    {SYS_copy_file_range, on_descriptor<RealFile, copy_range>},
                    {SYS_ftruncate, on_descriptor<RealFile, resize>},
                    {SYS_fallocate, on_descriptor<RealFile, resize, -ESPIPE>},
                    {SYS_fstatfs, on_descriptor<RealFile, pass_on>},
                    {SYS_fsync, on_descriptor<RealFile, synchronise>},
                    {SYS_fdatasync, on_descriptor<RealFile, synchronise>},
                    {SYS_sync_file_range, on_descriptor<RealFile, synchronise, -ESPIPE>},
                    {SYS_fadvise64, on_descriptor<RealFile, synchronise, -ESPIPE>},
                    {SYS_readahead, on_descriptor<RealFile, synchronise>}})};
}

}  // namespace lockstep::explore
