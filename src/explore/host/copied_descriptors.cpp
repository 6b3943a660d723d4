#include "explore/host/copied_descriptors.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "explore/host/real_call.hpp"

namespace lockstep::explore {

long make_memory_file() { return real_call(SYS_memfd_create, "file", MFD_CLOEXEC); }

bool CopiedDescriptors::copy(const std::vector<int*>& places) {
  for (int* const place : places) {
    struct stat about{};
    real_call(SYS_fstat, *place, &about);
    const auto [found, is_new] = files_.try_emplace({about.st_dev, about.st_ino});
    File& file = found->second;
    file.descriptors.push_back({place, real_call(SYS_fcntl, *place, F_GETFL) & (O_ACCMODE | O_PATH),
                                real_call(SYS_lseek, *place, 0, SEEK_CUR)});
    if (!is_new) continue;
    file.size = about.st_size;
    const std::string path = path_of_descriptor(*place);
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(path, error);
    if (!target.starts_with("/memfd:file ")) file.real_path = target;
    if (error || (file.real_path.empty() && !copy_data(path, file))) return false;
  }
  return true;
}

bool CopiedDescriptors::copy_data(const std::string& path, File& file) {
  constexpr std::size_t most_bytes = std::size_t{16} << 20U;
  // The run's own descriptor may be only for writing.
  const long reader = real_call(SYS_open, path.c_str(), O_RDONLY | O_CLOEXEC);
  if (reader < 0) return false;
  for (long end = 0, start = 0; (start = real_call(SYS_lseek, reader, end, SEEK_DATA)) >= 0;) {
    end = real_call(SYS_lseek, reader, start, SEEK_HOLE);
    bytes_ += static_cast<std::size_t>(end - start);
    if (bytes_ > most_bytes) break;
    std::string& data = file.data[start] = std::string(static_cast<std::size_t>(end - start), '\0');
    real_call(SYS_pread64, reader, data.data(), data.size(), start);
  }
  real_call(SYS_close, reader);
  return bytes_ <= most_bytes;
}

void CopiedDescriptors::put_back() const {
  for (const auto& [identity, file] : files_) {
    if (!file.real_path.empty()) {
      open_descriptors(file.real_path, file);
      continue;
    }
    const long made = make_memory_file();
    real_call(SYS_ftruncate, made, file.size);
    for (const auto& [offset, data] : file.data)
      real_call(SYS_pwrite64, made, data.data(), data.size(), offset);
    open_descriptors(path_of_descriptor(made), file);
    real_call(SYS_close, made);
  }
}

void CopiedDescriptors::open_descriptors(const std::string& path, const File& file) {
  for (const auto [place, flags, position] : file.descriptors) {
    *place = static_cast<int>(real_call(SYS_open, path.c_str(), flags | O_CLOEXEC));
    if (position > 0) real_call(SYS_lseek, *place, position, SEEK_SET);
  }
}

}  // namespace lockstep::explore
