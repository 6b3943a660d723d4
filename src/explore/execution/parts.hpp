#pragma once

#include <array>
#include <cstddef>

#include "explore/host/mode.hpp"

namespace lockstep::explore {

/// At most one object of each type, made at its first use. So a file can keep state in its owner,
/// and the owner need not know the file's types.
class Parts {
 public:
  constexpr Parts() = default;
  Parts(Parts&&) = delete;
  /// The newest goes first.
  ~Parts() {
    while (const Part* part = newest_) {
      newest_ = part->older;
      delete part;
    }
  }

  template <class T>
  T& get() {
    static constinit std::size_t index = 0;
    if (by_index_[index] == nullptr) [[unlikely]]
      add<T>(index);
    return static_cast<Holder<T>*>(by_index_[index])->object;
  }

 private:
  struct Part {
    virtual ~Part() = default;
    Part* older = nullptr;
  };
  template <class T>
  struct Holder : Part {
    T object{};
  };

  template <class T>
  [[gnu::noinline]] void add(std::size_t& index) {
    const InMode in_runtime;
    if (index == 0) index = ++types;
    Part* const part = by_index_.at(index) = new Holder<T>();
    part->older = newest_;
    newest_ = part;
  }

  static inline constinit std::size_t types = 0;
  std::array<Part*, 40> by_index_{};  ///< The first stays null.
  Part* newest_ = nullptr;
};

}  // namespace lockstep::explore
