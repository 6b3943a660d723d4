// Files and folders, under the working folder. The test fills that in first.
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <utility>

#include "calls.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): one thread at a time makes calls
namespace calls {
namespace {

std::array<int, 3> opened{-1, -1, -1};

const char* any_path(Choices& choose) {
  return choose.of({"file", "file", "new", "new", "folder", "folder/inner", "folder/new", "new/new",
                    "link", "folder/../file", "file/x", "folder/", ""});
}

long open_one(Choices& choose) {
  int& one = opened[choose.below(opened.size())];
  const char* path = any_path(choose);
  const int flags =
      choose.of({O_RDONLY, O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_EXCL, O_RDWR | O_TRUNC,
                 O_RDWR | O_APPEND, O_RDONLY | O_DIRECTORY, O_RDONLY | O_NOFOLLOW});
  close(one);
  return checked(one = open(path, flags, 0666)) < 0 ? -errno : 0;
}

long summary_of(int result, const struct stat& about) {
  if (result != 0) return -errno;
  return S_ISDIR(about.st_mode)
             ? about.st_mode
             : (1'000'000 * ((100 * about.st_size) + static_cast<long>(about.st_nlink))) +
                   about.st_mode;
}

long on_two_paths(Choices& choose, int (*call)(const char*, const char*)) {
  const char* from = any_path(choose);
  return checked(call(from, any_path(choose)));
}

long list(Choices& choose) {
  DIR* folder = opendir(choose.of({".", "folder", "new"}));
  if (folder == nullptr) return -errno;
  long sum = 0;
  while (const dirent* entry = readdir(folder)) sum += 1000 + entry->d_name[0] + entry->d_type;
  return sum + closedir(folder);
}

/// Folders have sizes and positions that depend on the file system.
int any_file(Choices& choose) {
  const int one = opened[choose.below(opened.size())];
  struct stat about{};
  return fstat(one, &about) == 0 && S_ISDIR(about.st_mode) ? -1 : one;
}

}  // namespace

std::vector<Call> file_calls() {
  return {{"open", open_one},
          {"open", open_one},
          {"write", [](Choices& choose) { return checked(write(any_file(choose), "abc", 3)); }},
          {"read",
           [](Choices& choose) {
             std::array<char, 4> bytes{};
             const long size = checked(read(any_file(choose), bytes.data(), bytes.size()));
             return size + (10L * (bytes[0] + bytes[3]));
           }},
          {"lseek",
           [](Choices& choose) {
             const int one = any_file(choose);
             const int from = choose.of({SEEK_SET, SEEK_CUR, SEEK_END});
             return checked(lseek(one, choose.of({0, 2, -1}), from));
           }},
          {"truncate",
           [](Choices& choose) {
             return checked(choose.below(2) == 0 ? ftruncate(any_file(choose), 2)
                                                 : truncate(any_path(choose), 5));
           }},
          {"flock",
           [](Choices& choose) {
             const int one = any_file(choose);
             return checked(flock(one, choose.of({LOCK_SH, LOCK_EX, LOCK_UN}) | LOCK_NB));
           }},
          {"stat",
           [](Choices& choose) {
             struct stat about{};
             const auto call = choose.of({stat, lstat});
             return summary_of(call(any_path(choose), &about), about);
           }},
          {"fstat",
           [](Choices& choose) {
             struct stat about{};
             return summary_of(fstat(any_file(choose), &about), about);
           }},
          {"mkdir", [](Choices& choose) { return checked(mkdir(any_path(choose), 0777)); }},
          {"rmdir", [](Choices& choose) { return checked(rmdir(any_path(choose))); }},
          {"unlink", [](Choices& choose) { return checked(unlink(any_path(choose))); }},
          {"rename", [](Choices& choose) { return on_two_paths(choose, std::rename); }},
          {"link", [](Choices& choose) { return on_two_paths(choose, link); }},
          {"symlink", [](Choices& choose) { return checked(symlink("file", any_path(choose))); }},
          {"chmod", [](Choices& choose) { return checked(chmod(any_path(choose), 0750)); }},
          {"access", [](Choices& choose) { return checked(access(any_path(choose), X_OK)); }},
          {"list", list}};
}

}  // namespace calls
// NOLINTEND(concurrency-mt-unsafe)
