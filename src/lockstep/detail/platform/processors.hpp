// How many processors this process may use, which is the default size of a pool.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace lockstep::detail {

inline constexpr std::size_t no_quota = std::numeric_limits<std::size_t>::max();

/// The start of a file, or nothing if it cannot be read.
inline std::string read_system_file(const std::string& path) {
  std::string text(8192, '\0');
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return "";
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

/// From "QUOTA PERIOD", rounded up. A quota of `max` or -1 is none.
inline std::size_t processors_in_quota(const std::string& text) {
  char* rest = nullptr;
  const long long quota = std::strtoll(text.c_str(), &rest, 10);
  const long long period = std::strtoll(rest, nullptr, 10);
  return quota > 0 && period > 0 ? static_cast<std::size_t>((quota - 1) / period) + 1 : no_quota;
}

inline bool is_readable(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  return file != nullptr && std::fclose(file) == 0;
}

/// The tightest quota of the group at `path` and those above it.
inline std::size_t quota_of_group(const std::string& mount, std::string path, bool is_version_2) {
  // A container's mount may begin at its own group, and so lack the start of the path.
  std::string below = path;
  while (!below.empty() && !is_readable(mount + below)) below.erase(0, below.find('/', 1));
  if (!below.empty()) path = below;
  std::size_t tightest = no_quota;
  for (path += '/'; !path.empty();) {
    path.resize(path.rfind('/'));
    const std::string folder = mount + path;
    const std::string quota = is_version_2 ? read_system_file(folder + "/cpu.max")
                                           : read_system_file(folder + "/cpu.cfs_quota_us") +
                                                 read_system_file(folder + "/cpu.cfs_period_us");
    tightest = std::min(tightest, processors_in_quota(quota));
  }
  return tightest;
}

/// This process's quota, in either version of Linux's control groups. `root` is where /proc and
/// /sys are.
inline std::size_t processor_quota(const std::string& root = "") {
  const std::string groups = read_system_file(root + "/proc/self/cgroup");
  const std::string mounts = root + "/sys/fs/cgroup/";
  std::size_t tightest = no_quota;
  // Each line is NUMBER:CONTROLLERS:PATH. Version 2 names no controllers.
  for (std::size_t at = 0, end = 0; (end = groups.find('\n', at)) != std::string::npos;
       at = end + 1) {
    const std::size_t first = groups.find(':', at) + 1;
    const std::size_t second = groups.find(':', first);
    const std::string controllers = groups.substr(first, second - first);
    const std::string path = groups.substr(second + 1, end - second - 1);
    if (controllers.empty()) tightest = std::min(tightest, quota_of_group(mounts, path, true));
    if ((',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // Whoever mounts the controllers names the folder, and may not follow the kernel's order.
    for (const char* name : {controllers.c_str(), "cpu", "cpu,cpuacct", "cpuacct,cpu"})
      tightest = std::min(tightest, quota_of_group(mounts + name, path, false));
  }
  return tightest;
}

/// The processors that the thread which makes this may run on.
class Affinity {
#ifdef __linux__
 public:
  /// 0 if the system does not say.
  [[nodiscard]] std::size_t count() const {
    return is_known_ ? static_cast<std::size_t>(CPU_COUNT_S(sizeof allowed_, allowed_.data())) : 0;
  }
  /// Does nothing if the process has since lost all of those processors.
  void apply_to_this_thread() const {
    if (is_known_) sched_setaffinity(0, sizeof allowed_, allowed_.data());
  }

 private:
  std::array<cpu_set_t, 8> allowed_{};  // One set holds 1,024; the call fails if that is too few.
  bool is_known_ = sched_getaffinity(0, sizeof allowed_, allowed_.data()) == 0;
#else
 public:
  [[nodiscard]] std::size_t count() const { return 0; }
  void apply_to_this_thread() const {}
#endif
};

inline std::size_t usable_processors() {
  if (const std::size_t count = Affinity().count()) return std::min(count, processor_quota());
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace lockstep::detail
