#include "explore/io/file_tree.hpp"

#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <deque>
#include <filesystem>

#include "explore/execution/process.hpp"
#include "explore/host/copied_descriptors.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/real_file.hpp"
#include "explore/io/watches.hpp"
#include "explore/memory/mappings.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/threads.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

constinit const std::string* folder_at_start = nullptr;
constinit mode_t mask_at_start = 0;

struct FileTree {
  std::deque<Node> nodes;

  FileTree() = default;
  FileTree(FileTree&&) = delete;
  ~FileTree() {
    for (const Node& node : nodes) {
      if (node.contents >= 0) real_call(SYS_close, node.contents);
    }
  }
};
FileTree& tree() { return of_execution<FileTree>(); }

struct Folders {
  Node* working = nullptr;
  mode_t mask = mask_at_start;

  void inherit_from(const Folders& parent) { *this = parent; }
};

/// Null if there is no such file.
Node* read_real(const std::string& path) {
  struct stat about{};
  if (real_call(SYS_lstat, path.c_str(), &about) != 0) return nullptr;
  Node& node = tree().nodes.emplace_back();
  node.about = about;
  node.real_path = path;
  std::error_code unreadable;
  if (S_ISLNK(about.st_mode)) node.target = std::filesystem::read_symlink(path, unreadable);
  return &node;
}

Node& root() { return tree().nodes.empty() ? *read_real("/") : tree().nodes.front(); }

Node* entry_of(Node& folder, const std::string& name) {
  const auto [entry, is_new] = folder.entries.try_emplace(name);
  if (!is_new || folder.real_path.empty()) return entry->second;
  Node* node = read_real(folder.real_path + (&folder == &root() ? "" : "/") + name);
  if (node != nullptr) {
    node->parent = &folder;
    node->name = name;
  }
  return entry->second = node;
}

Found outside_at(std::string path) {
  const std::string own = "/proc/" + std::to_string(own_process_id());
  if (path == own || path.starts_with(own + '/')) path.replace(0, own.size(), "/proc/self");
  return {.outside = std::move(path)};
}

Found walk(Node* folder, std::string rest, bool follows_link) {
  constexpr int most_links = 40;
  for (int links = 0;;) {
    if (rest.starts_with('/')) folder = &root();
    rest.erase(0, std::min(rest.find_first_not_of('/'), rest.size()));
    if (rest.empty()) return {.folder = folder, .node = folder};
    if (const long error = folder->permits(X_OK)) return {error};
    const std::size_t slash = std::min(rest.find('/'), rest.size());
    const std::string name = rest.substr(0, slash);
    if (name.size() > NAME_MAX) return {-ENAMETOOLONG};
    if (folder == &root() && (name == "proc" || name == "sys")) return outside_at('/' + rest);
    const bool ends_in_slash = slash != rest.size();
    rest.erase(0, std::min(rest.find_first_not_of('/', slash), rest.size()));
    if (name == ".." && folder->parent != nullptr) folder = folder->parent;
    if (name == "." || name == "..") continue;
    Node* node = entry_of(*folder, name);
    if (node != nullptr && S_ISLNK(node->about.st_mode) && (follows_link || !rest.empty())) {
      if (++links > most_links) return {-ELOOP};
      rest.insert(0, node->target + (ends_in_slash ? "/" : ""));
    } else if (node != nullptr && !rest.empty() && !node->is_folder()) {
      return {-ENOTDIR};
    } else if (rest.empty()) {
      return {0, folder, name, node, ends_in_slash};
    } else if (node == nullptr) {
      return {-ENOENT};
    } else {
      folder = node;
    }
  }
}

}  // namespace

long Node::permits(int wanted) const {
  static const uid_t user = geteuid();
  const auto bits = static_cast<mode_t>(wanted);
  if (user == 0)
    return (wanted & X_OK) == 0 || is_folder() || (about.st_mode & 0111U) != 0 ? 0 : -EACCES;
  if (about.st_uid == user) return (about.st_mode >> 6U & bits) == bits ? 0 : -EACCES;
  // Linux knows the user's groups. A file system that is read-only is no matter here.
  return real_call(SYS_access, real_path.c_str(), wanted) == -EACCES ? -EACCES : 0;
}

struct stat Node::status() const {
  struct stat now = about;
  if (struct stat in_memory{}; contents >= 0 && real_call(SYS_fstat, contents, &in_memory) == 0) {
    now.st_size = in_memory.st_size;
    now.st_blocks = in_memory.st_blocks;
  }
  return now;
}

std::string Node::path_of_folder() const {
  return parent == nullptr
             ? "/"
             : (parent->parent != nullptr ? parent->path_of_folder() : "") + '/' + name;
}

std::vector<std::pair<std::string, Node*>> Node::list() {
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(real_path, unreadable))
    entry_of(*this, entry.path().filename());
  std::vector<std::pair<std::string, Node*>> present(entries.begin(), entries.end());
  std::erase_if(present, [](const auto& entry) { return entry.second == nullptr; });
  return present;
}

long Node::move_to_memory(bool keeps_contents) {
  if (contents >= 0) return 0;
  const long made = make_memory_file();
  if (made < 0) return made;
  contents = static_cast<int>(made);
  if (const long from = real_path.empty() ? -1 : real_call(SYS_open, real_path.c_str(), O_RDONLY);
      from >= 0) {
    while (keeps_contents && real_call(SYS_sendfile, contents, from, nullptr, INT_MAX) > 0) {
    }
    move_mappings(static_cast<int>(from), contents);
    real_call(SYS_close, from);
  }
  // Whoever has the real file open must see what is written from now on.
  for (OpenFile* file : real_path.empty() ? std::vector<OpenFile*>() : open_files()) {
    if (auto* reader = dynamic_cast<RealFile*>(file); reader != nullptr && reader->node == this)
      reader->reopen();
  }
  return 0;
}

void Node::note_change() {
  about.st_mtim = about.st_ctim = time_of_day();
  release(changed);
  note(Change::write);
}

void Node::note_write() {
  note_change();
  tell_watchers(*this, IN_MODIFY);
}

Found find_path(int folder, const char* path, bool follows_link) {
  if (path == nullptr) return {-EFAULT};
  const std::string text = path;
  if (text.empty() || text.size() >= PATH_MAX) return {text.empty() ? -ENOENT : -ENAMETOOLONG};
  Node* start = text.starts_with('/') ? &root() : folder == AT_FDCWD ? working_folder() : nullptr;
  if (start == nullptr && folder == AT_FDCWD) return {-ENOENT};
  if (start == nullptr) {
    if (use_descriptor(folder) == nullptr) return {-EBADF};
    const auto* file = dynamic_cast<RealFile*>(file_at(folder));
    if (file != nullptr && !file->outside.empty()) return outside_at(file->outside + '/' + text);
    if (file == nullptr || file->node == nullptr || !file->node->is_folder()) return {-ENOTDIR};
    start = file->node;
  }
  note_outside_reading();
  return walk(start, text, follows_link);
}

Node& make_node(mode_t mode) {
  root();
  Node& node = tree().nodes.emplace_back();
  node.about.st_mode = mode;
  node.about.st_ino = (ino_t{1} << 40U) + tree().nodes.size();
  node.about.st_nlink = S_ISDIR(mode) ? 1 : 0;
  node.about.st_uid = geteuid();
  node.about.st_gid = getegid();
  node.about.st_blksize = 4096;
  node.about.st_atim = time_of_day();
  node.note_change();
  return node;
}

long add_node(const Found& place, mode_t mode) {
  if (!place.outside.empty()) return -EACCES;
  if (place.error != 0 || place.node != nullptr) return place.error != 0 ? place.error : -EEXIST;
  if (place.folder->about.st_nlink == 0 || (place.ends_in_slash && !S_ISDIR(mode))) return -ENOENT;
  if (const long error = place.folder->permits(W_OK)) return error;
  Node& node = make_node(S_ISLNK(mode) ? mode : mode & ~creation_mask());
  node.about.st_dev = place.folder->about.st_dev;
  if (const long error = S_ISREG(mode) ? node.move_to_memory(/*keeps_contents=*/false) : 0)
    return error;
  set_entry(place, &node);
  tell_watchers_of_entry(place, node, IN_CREATE);
  return 0;
}

void set_entry(const Found& place, Node* node) {
  if (node != nullptr) {
    ++node->about.st_nlink;
    node->parent = place.folder;
    node->name = place.name;
    release(node->changed);
  }
  Node* before = std::exchange(place.folder->entries[place.name], node);
  place.folder->note_change();
  if (before == nullptr) return;
  // A folder that was moved has its new place by now.
  const bool is_gone =
      before->is_folder() && before->parent == place.folder && before->name == place.name;
  before->about.st_nlink = is_gone ? 0 : before->about.st_nlink - 1;
  if (before->about.st_nlink == 0 && before->contents >= 0)
    real_call(SYS_close, std::exchange(before->contents, -1));
}

std::vector<int*> descriptors_of_contents() {
  std::vector<int*> places;
  for (Node& node : tree().nodes) {
    if (node.contents >= 0) places.push_back(&node.contents);
  }
  return places;
}

Node*& working_folder() {
  Node*& working = of_process<Folders>().working;
  if (working == nullptr) working = walk(&root(), *folder_at_start, /*follows_link=*/true).node;
  return working;
}

mode_t& creation_mask() { return of_process<Folders>().mask; }

void prepare_files() {
  std::error_code gone;
  folder_at_start = new std::string(std::filesystem::current_path(gone));
  umask(mask_at_start = umask(0));
}

}  // namespace lockstep::explore
