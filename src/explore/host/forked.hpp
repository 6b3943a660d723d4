// Copies of this process. The jobs of a search are such, since each needs the program's memory to
// itself.
#pragma once

#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/kernel/search/driver.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::explore {

/// The search could not go on, through no fault of the user's input.
class CannotFinish : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A copy of this process that does one piece of work. It ends with this object.
class Forked {
 public:
  explicit Forked(const std::function<std::string()>& work);
  Forked(Forked&&) = delete;
  ~Forked();

  /// Waits for what `work` returned. Throws `CannotFinish` if the process ended in another way.
  std::string result();

  [[nodiscard]] int process() const { return process_; }
  /// The `process` of one whose `result` is ready.
  static int await_any();

 private:
  [[noreturn]] void end_with(std::string_view result, int status) const;

  int process_ = -1;
  int file_ = -1;
};

/// For what a fork does not inherit, such as a timer.
void call_in_each_fork(void (*restart)());

/// In memory that later forks share.
kernel::SharedCounts& make_shared_counts();

/// Plain values, and lists of them, between two copies of this process.
class Packer {
 public:
  template <class T>
  void operator()(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires(T fields) { fields.transfer(*this); }) {
      const_cast<T&>(value).transfer(*this);  // It only reads, given a `Packer`.
    } else {
      (*this)(value.size());
      for (const auto& item : value) (*this)(item);
    }
  }
  std::string bytes;
};

class Unpacker {
 public:
  template <class T>
  void operator()(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
      bytes.remove_prefix(sizeof value);
    } else if constexpr (requires { value.transfer(*this); }) {
      value.transfer(*this);
    } else {
      std::size_t size = 0;
      (*this)(size);
      value.resize(size);
      for (auto& item : value) (*this)(item);
    }
  }
  std::string_view bytes;
};

}  // namespace lockstep::explore
