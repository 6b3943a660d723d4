// The program's descriptors. It sees numbers of ours, so they are the same in every run, it cannot
// reach the runtime's, and those that it leaves open can be closed.
#pragma once

#include <memory>

#include "explore/execution/story.hpp"
#include "explore/io/open_file.hpp"

namespace lockstep::explore {

/// Notes those that are open at the start. Call before the runtime opens any.
void prepare_descriptors();

/// Null if it is not open.
OpenFile* file_at(int number);
/// As `file_at`, and a race with any thread that closes it.
OpenFile* use_descriptor(int number);
/// Those of every process.
std::vector<OpenFile*> open_files();
std::vector<int> open_descriptors();

/// The file lives until the run ends, or its references come back to 0.
void keep_file(std::unique_ptr<OpenFile> file);
template <class File, class... Arguments>
File& make_file(Arguments&&... arguments) {
  auto file = std::make_unique<File>(std::forward<Arguments>(arguments)...);
  File& made = *file;
  keep_file(std::move(file));
  return made;
}
void drop_reference(OpenFile& file);

/// Gives the lowest free number from `least` on, or an error.
long add_descriptor(OpenFile& file, bool closes_on_exec, std::size_t least = 0);
/// Gives 0, and puts their numbers in `numbers`; or an error.
long add_two_descriptors(OpenFile& first, OpenFile& second, bool closes_on_exec, int* numbers);

/// The step of a call that makes a descriptor or takes a path.
void step_on_descriptors();

/// A step on a descriptor, whose file then lives until the call returns.
class Use {
 public:
  explicit Use(int number);
  Use(Use&&) = delete;
  ~Use();

  /// Adds the call to the story, and returns `result`.
  [[nodiscard]] long shown(const Call& call, long result) const;

  const int number;
  OpenFile* file = nullptr;  ///< Null if it is not open.
};

/// A handler for a call whose first argument is a descriptor. `File` is the type that it needs, and
/// `Otherwise` the error for another.
template <class File, long (*Handler)(File&, const Call&), long Otherwise = -EINVAL>
long on_descriptor(const Call& call) {
  const Use use(call.get<int>(0));
  auto* file = dynamic_cast<File*>(use.file);
  return use.shown(call, use.file == nullptr ? -EBADF
                         : file == nullptr   ? Otherwise
                                             : Handler(*file, call));
}

/// Adds a call to the story, and returns `result`.
long show_call(const Call& call, long result, const std::string& about = "");
/// Such as "descriptor 3, a pipe".
std::string describe_descriptor(int number);

/// For a file that is being closed.
void remove_from_epolls(const OpenFile& file);

/// For an `fcntl` that only a pipe has.
long control_pipe(OpenFile& file, const Call& call);

}  // namespace lockstep::explore
