// What Linux holds behind some real descriptors, which a copy of our memory does not have.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace lockstep::explore {

/// Gives a real descriptor of an empty file that only this run has, or an error.
long make_memory_file();

class CopiedDescriptors {
 public:
  /// Each of `places` holds a descriptor, either of a memory file or of a real file that is only
  /// read. False if it cannot, as when the memory files have over 16 MiB.
  bool copy(const std::vector<int*>& places);
  /// Makes the memory files again, and gives each place a new descriptor at the same position.
  void put_back() const;

 private:
  struct Descriptor {
    int* place;
    long flags;
    long position;
  };
  struct File {
    std::string real_path;  ///< Empty for a memory file.
    off_t size = 0;
    std::map<off_t, std::string> data;  ///< By offset. The rest is holes.
    std::vector<Descriptor> descriptors;
  };

  bool copy_data(const std::string& path, File& file);
  static void open_descriptors(const std::string& path, const File& file);

  std::map<std::pair<dev_t, ino_t>, File> files_;
  std::size_t bytes_ = 0;
};

}  // namespace lockstep::explore
