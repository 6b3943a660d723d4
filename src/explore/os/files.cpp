#include "explore/os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <optional>

#include "explore/os/descriptors.hpp"
#include "explore/os/rules.hpp"

namespace lockstep::explore {
namespace {

struct Files {
  std::optional<long> first_folder;
  std::optional<long> first_mask;
  void reset() { *this = {}; }
};

long in_folder(const Call& given) {
  Call call = given;
  ++run.outside_readings;
  if (call.get<int>(0) != AT_FDCWD) call.arguments[0] = real_descriptor(call.get<int>(0));
  return real_call(call);
}

long open_in_folder(const Call& call) {
  Call opens = call;
  opens.arguments[2] |= O_NONBLOCK;
  const long real = in_folder(opens);
  struct stat about{};
  if (real >= 0 && real_call(SYS_fstat, real, &about) == 0 && S_ISFIFO(about.st_mode)) {
    real_call(SYS_close, real);
    refuse("a named pipe");
  }
  return adopt_descriptor(real);
}

long change_folder(const Call& call) {
  auto& first = for_this_run<Files>().first_folder;
  if (!first) first = real_call(SYS_open, ".", O_PATH);
  return call.number == SYS_fchdir ? in_folder(call) : real_call(call);
}

long change_mask(const Call& call) {
  const long before = real_call(call);
  auto& first = for_this_run<Files>().first_mask;
  if (!first) first = before;
  return before;
}

}  // namespace

void restore_files() {
  const auto& [folder, mask] = for_this_run<Files>();
  if (mask) real_call(SYS_umask, *mask);
  if (!folder) return;
  real_call(SYS_fchdir, *folder);
  real_call(SYS_close, *folder);
}

Rules file_rules() {
  Rules rules{{SYS_openat, open_in_folder},
              {SYS_chdir, change_folder},
              {SYS_fchdir, change_folder},
              {SYS_umask, change_mask}};
  for (const long number : {SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2,
                            SYS_readlinkat, SYS_mkdirat, SYS_unlinkat, SYS_fchmodat, SYS_utimensat})
    rules.push_back({number, in_folder});
  for (const long number :
       {SYS_getcwd, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_statfs, SYS_mkdir, SYS_rmdir,
        SYS_unlink, SYS_rename, SYS_link, SYS_symlink, SYS_chmod, SYS_truncate})
    rules.push_back({number, real_call});
  return rules;
}

}  // namespace lockstep::explore
