#pragma once

#include <utility>

namespace lockstep::detail {

template <class T>
struct Links {
  T* next = nullptr;
  T* previous = nullptr;
};

/// A circular list through its members' own links. It neither allocates nor owns.
template <class T, Links<T> T::* Member = &T::links>
class LinkedList {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] T& front() const { return *first_; }
  [[nodiscard]] T& back() const { return *(first_->*Member).previous; }
  /// Null after the last.
  [[nodiscard]] T* after(const T& item) const {
    return (item.*Member).next == first_ ? nullptr : (item.*Member).next;
  }

  void push_back(T& item) {
    item.*Member = {first_ != nullptr ? first_ : &item, first_ != nullptr ? &back() : &item};
    ((item.*Member).previous->*Member).next = ((item.*Member).next->*Member).previous = &item;
    if (first_ == nullptr) first_ = &item;
  }

  T& remove(T& item) {
    const auto [next, previous] = item.*Member;
    (previous->*Member).next = next;
    (next->*Member).previous = previous;
    if (first_ == &item) first_ = next == &item ? nullptr : next;
    return item;
  }

  T& pop_front() { return remove(front()); }

  void take_all_from(LinkedList& other) {
    if (empty()) std::swap(first_, other.first_);
    while (!other.empty()) push_back(other.pop_front());
  }

 private:
  T* first_ = nullptr;
};

}  // namespace lockstep::detail
