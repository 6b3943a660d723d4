// The files as one run sees them. It reads the real ones, and what it changes is kept in memory and
// dropped at its end. So each run finds them as they were, and jobs do not see each other's.
#pragma once

#include <sys/stat.h>

#include <map>
#include <string>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

struct Node {
  struct stat about{};    ///< The size of a file that has been written is that of `contents`.
  std::string real_path;  ///< Of the real file that it began as, if any.
  int contents = -1;      ///< A real descriptor of a file in memory, once it has been written.
  std::string target;     ///< Of a symbolic link.
  View changed;           ///< Orders each change before whoever sees it.

  // Of a folder.
  std::map<std::string, Node*> entries;  ///< Null for a name that is known to be absent.
  Node* parent = nullptr;
  std::string name;

  [[nodiscard]] bool is_folder() const { return S_ISDIR(about.st_mode); }
  /// `wanted` is as for `access`. Gives 0 or an error.
  [[nodiscard]] long permits(int wanted) const;
  [[nodiscard]] struct stat status() const;
  [[nodiscard]] std::string path_of_folder() const;
  /// Only those that exist, in order of name.
  std::vector<std::pair<std::string, Node*>> list();
  /// Call before writing. Gives 0 or an error.
  long move_to_memory(bool keeps_contents);
  void note_change();
  /// For a change to a file's contents.
  void note_write();
};

/// Where a path leads.
struct Found {
  long error = 0;
  Node* folder = nullptr;
  std::string name{};    ///< Empty for a path that ends in the root, `.` or `..`.
  Node* node = nullptr;  ///< Null if `folder` has no such name.
  bool ends_in_slash = false;
  /// Instead, a path in /proc or /sys, which are Linux's own and can only be read.
  std::string outside{};

  /// For a call that needs the file to be there.
  [[nodiscard]] long error_if_absent() const {
    if (error != 0 || node == nullptr) return error != 0 ? error : -ENOENT;
    return ends_in_slash && !node->is_folder() ? -ENOTDIR : 0;
  }
};

/// As the calls whose names end in "at" take them.
Found find_path(int folder, const char* path, bool follows_link);

/// `mode` has the type. Each gives 0 or an error.
long add_node(const Found& place, mode_t mode);
/// Gives `place` another node, or none.
void set_entry(const Found& place, Node* node);
Node& make_node(mode_t mode);

/// Each `Node::contents` that is in use.
std::vector<int*> descriptors_of_contents();

Node*& working_folder();
mode_t& creation_mask();

/// Call before the first run.
void prepare_files();

}  // namespace lockstep::explore
