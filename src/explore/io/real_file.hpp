// An open file that Linux has: a real one to be read, one in memory, a folder or a harmless device.
#pragma once

#include "explore/io/file_tree.hpp"
#include "explore/io/open_file.hpp"

namespace lockstep::explore {

class RealFile final : public OpenFile {
 public:
  /// A file from before the run is the real process's. A `reader` has a position of its own in
  /// that.
  enum class Owner : std::uint8_t { run, reader, process };

  RealFile(int descriptor, int flags, Owner owner)
      : OpenFile("a file", flags), real_(descriptor), owner_(owner) {}
  RealFile(RealFile&&) = delete;
  ~RealFile() override;

  /// Gives a descriptor of the program's, or an error. `flags` are those of `open`.
  static long open(Node& node, int flags);
  static long open_outside(const std::string& path, int flags);
  /// For a file that has moved to memory.
  void reopen();
  /// Sees to it that using a file from before the run changes nothing real. False if it cannot.
  bool make_own(bool to_write);
  /// The real descriptor for `mmap`.
  int to_map();
  void unlock();

  long read(Transfer& transfer) override;
  long write(Transfer& transfer) override;
  [[nodiscard]] unsigned events() const override { return POLLIN | POLLOUT; }
  [[nodiscard]] long readable_bytes() const override;
  void describe(struct stat& about) const override;
  [[nodiscard]] int real() const override { return real_; }
  void close() override;

  Node* node = nullptr;
  std::string outside;  ///< Its path, if it is in /proc or /sys.
  int lock = 0;         ///< As `flock` takes it.
  std::vector<std::pair<std::string, Node*>>
      listing;  ///< Of a folder, as it was at the first read.
  std::size_t listed = 0;

 private:
  friend std::vector<int*> real_descriptors_in_tree();

  int real_;
  Owner owner_;
};

/// Where the run keeps those of its files that are in the tree, whether they are open or in memory.
std::vector<int*> real_descriptors_in_tree();

}  // namespace lockstep::explore
