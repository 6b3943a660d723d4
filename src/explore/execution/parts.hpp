#pragma once

#include <array>
#include <cstddef>
#include <utility>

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

  /// Makes one of each type that the parent has, if the type has this function too, and calls it.
  void inherit_from(const Parts& parent) {
    for (std::size_t index = 0; index < by_index_.size(); ++index) {
      const Part* const own = parent.by_index_[index];
      if (Part* const copy = own != nullptr ? own->for_child() : nullptr) keep(index, copy);
    }
  }

 private:
  struct Part {
    virtual ~Part() = default;
    [[nodiscard]] virtual Part* for_child() const = 0;
    Part* older = nullptr;
  };
  template <class T>
  struct Holder : Part {
    [[nodiscard]] Part* for_child() const override {
      if constexpr (requires(T& child) { child.inherit_from(object); }) {
        auto* const copy = new Holder();
        copy->object.inherit_from(object);
        return copy;
      }
      return nullptr;
    }
    T object{};
  };

  template <class T>
  [[gnu::noinline]] void add(std::size_t& index) {
    const InMode in_runtime;
    if (index == 0) index = ++types;
    keep(index, new Holder<T>());
  }

  void keep(std::size_t index, Part* part) {
    part->older = std::exchange(newest_, by_index_.at(index) = part);
  }

  static inline constinit std::size_t types = 0;
  std::array<Part*, 48> by_index_{};  ///< The first stays null.
  Part* newest_ = nullptr;
};

}  // namespace lockstep::explore
